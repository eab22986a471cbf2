#include "advisors/diagnosis/candidates.h"

#include "advisors/diagnosis/delays.h"
#include "core/wire/usual.h"

/* The delays that are likely to have cost little. */
static uint32_t slight_delays(const struct lh_fits *fits)
{
    uint32_t slight = 0;
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++)
        if (!(fits->time_share[limit] > 2 * (1 - LH_FULL_SHARE)))
            slight |= lh_limit_bit(limit);
    return slight & lh_delay_limits();
}

uint32_t lh_likeliest_three(uint32_t survivors, enum lh_limit leader, const struct lh_observation *seen,
                            const struct lh_fits *fits)
{
    static const enum lh_limit rarest_first[] = {
        LH_LIMIT_TCP_WINDOW,
        LH_LIMIT_NIC_WINDOW,
        LH_LIMIT_SEND_QUEUE,
        LH_LIMIT_READ_DEPTH,
        LH_LIMIT_REORDERING,
        LH_LIMIT_EARLY_RESEND,
        LH_LIMIT_RECEIVER_NOT_READY,
        LH_LIMIT_PAUSE,
        LH_LIMIT_CONGESTION,
        LH_LIMIT_LOSS,
        LH_LIMIT_SENDER,
        LH_LIMIT_LINK,
    };
    uint32_t window = lh_limit_bit(LH_LIMIT_NIC_WINDOW), queue = lh_limit_bit(LH_LIMIT_SEND_QUEUE);
    uint32_t caps = window | queue | lh_limit_bit(LH_LIMIT_READ_DEPTH), sender = lh_limit_bit(LH_LIMIT_SENDER);
    uint32_t slight = slight_delays(fits), faults = survivors & lh_delay_limits() & ~sender;
    uint32_t read_queue = seen->evidence.workload.op == LH_OP_READ ? queue : 0;
    bool no_stops = seen->stops == LH_STOPS_UNKNOWN;
    bool tiny =
        seen->in_flight_packets.high <= LH_USUAL_WINDOW_LEAST_PACKETS / (seen->in_flight_messages.low > 1 ? 4.0 : 16.0);
    const uint32_t unlikely[] = {
        faults ? slight & sender : 0, /* a fault, and a sender that keeps a timer too */
        faults & lh_limit_bit(leader) && fits->of[leader] >= LH_FIT_PREDICTED ? caps : 0, /* beside a costly fault */
        no_stops ? read_queue : 0,
        no_stops ? caps : 0, /* that the sender was not seen to meet */
        slight & ~sender,
        lh_limit_bit(LH_LIMIT_LINK), /* that is full though the sender stops */
        tiny ? window : 0,           /* far smaller than NICs come with */
        read_queue,                  /* that is shallower than the read depth */
        faults,
        caps,
    };
    for (size_t i = 0; i < LH_COUNT_OF(unlikely); i++)
        for (size_t j = 0; j < LH_COUNT_OF(rarest_first) && __builtin_popcount(survivors) > 3; j++)
            survivors &= ~(unlikely[i] & lh_limit_bit(rarest_first[j]) & ~lh_limit_bit(leader));
    return survivors;
}
