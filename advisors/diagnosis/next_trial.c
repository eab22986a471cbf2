/*
 * A single message that fits in the window takes one round trip and its time on the wire, which gives the link's rate.
 * With one packet more it takes two round trips, which gives the window. The quickest of a few such messages escapes
 * loss and congestion control. What is still in doubt after that is settled by steady runs. Larger messages pass a cap
 * on requests, but no window. Twice the QPs double what any cap on a QP allows, and gain nothing on a full link.
 */
#include "advisors/diagnosis/next_trial.h"

#include "advisors/diagnosis/delays.h"
#include "advisors/diagnosis/hypotheses.h"
#include "core/wire/usual.h"

/* Sparse ACKs can waste half of a window, and a delay is the limit if the window allows twice the rate. */
#define AMPLE_WINDOW 4.5

/* Once a window is known to within this factor, the search tries the roundest number that is left. */
#define WINDOW_PRECISION 1.06

enum { CONVINCING_TRIALS = 4 };

static double packets_of(const struct lh_observation *observation)
{
    return (double)lh_message_packets(observation->evidence.workload.size_bytes, observation->evidence.path.mtu);
}

/* The fewest packets above `packets` that a timed message had; infinite if none had more. */
static double least_timed_above(const struct lh_observation *observations, size_t count, double packets)
{
    double least = INFINITY;
    for (size_t i = 0; i < count; i++)
        if (observations[i].one_message && packets_of(&observations[i]) > packets)
            least = fmin(least, packets_of(&observations[i]));
    return least;
}

static bool was_timed(const struct lh_observation *observations, size_t count, double packets)
{
    return least_timed_above(observations, count, packets - 1) == packets;
}

/* The packets of the next message in the search for the window, or 0 if the search is over. */
static double window_trial_packets(const struct lh_diagnosis *diagnosis, const struct lh_observation *observations,
                                   size_t count)
{
    const struct lh_evidence *evidence = &diagnosis->evidence;
    double passed = diagnosis->path.window_packets.low;
    double failed = fmin(least_timed_above(observations, count, passed), diagnosis->path.window_packets.high + 1);
    /* A window that holds all that the link carries in a round trip limits nothing, and cannot be seen. */
    double link_packets = diagnosis->path.link_bps.low / 8e9 * (double)evidence->path.rtt_ns / evidence->path.mtu;
    double ample = floor(fmin(fmin(link_packets, AMPLE_WINDOW * evidence->in_flight.packets), LH_WINDOW_MAX));
    ample = fmin(ample, floor((double)LH_SIZE_MAX_BYTES / evidence->path.mtu));
    if (passed >= LH_FULL_SHARE * ample || failed <= passed + 1)
        return 0;
    bool is_limit = diagnosis->verdict.limit == LH_LIMIT_NIC_WINDOW;
    if (!is_limit && failed > ample)
        return ample;
    double most = fmin(failed, ample);
    if (most > 2 * AMPLE_WINDOW * passed) /* READs that are larger than the window leave so wide a range */
        return exp2(round(log2(passed * most) / 2));
    double usual = evidence->nic == LH_NIC_SOFT_ROCE && passed <= LH_SOFT_ROCE_WINDOW_PACKETS
                       ? LH_SOFT_ROCE_WINDOW_PACKETS
                       : exp2(ceil(log2(passed)));
    if (usual < most)
        return usual > passed ? usual : usual + 1;
    if (failed > WINDOW_PRECISION * passed)
        return floor(fmin(sqrt(passed * failed) + 0.5, ample));
    double step = exp2(floor(log2(failed)));
    while (ceil(passed / step) * step >= failed)
        step /= 2;
    return is_limit || diagnosis->verdict.candidates & lh_limit_bit(LH_LIMIT_NIC_WINDOW)
               ? fmax(ceil(passed / step) * step, passed + 1)
               : 0;
}

/* A lost NAK makes one trial look like reordering, but hardly so many in a row. */
static bool needs_more_gaps(const struct lh_verdict *verdict, const struct lh_observation *observations, size_t count)
{
    size_t late = 0;
    for (size_t i = 0; i < count; i++)
        late += observations[i].evidence.events.reorderings > 0;
    return verdict->limit == LH_LIMIT_REORDERING && verdict->candidates & lh_limit_bit(LH_LIMIT_LOSS) &&
           late < CONVINCING_TRIALS;
}

struct lh_next_trial lh_next_trial(const struct lh_diagnosis *diagnosis, const struct lh_observation *observations,
                                   size_t count, bool may_time_messages)
{
    const struct lh_evidence *evidence = &observations[0].evidence;
    const struct lh_verdict *verdict = &diagnosis->verdict;
    uint32_t fitting = verdict->candidates | lh_limit_bit(verdict->limit);
    bool in_doubt = verdict->confidence != LH_CONFIDENCE_HIGH, tried_more_qps = false, tried_larger = false,
         tried_write = false;
    for (const struct lh_observation *made = observations + 1; made < observations + count; made++) {
        tried_more_qps |= !made->one_message && made->evidence.workload.qps > evidence->workload.qps;
        tried_write |= !made->one_message && made->evidence.workload.op == LH_OP_WRITE;
        tried_larger |= !made->one_message && made->evidence.workload.size_bytes > evidence->workload.size_bytes;
    }
    if (observations[0].obstacle || observations[0].unanswered)
        return (struct lh_next_trial){LH_TRIAL_NONE};

    /* Only the receiver of WRITEs counts a late packet and a lost one differently. */
    struct lh_next_trial trial = {LH_TRIAL_STEADY, evidence->workload};
    if (evidence->workload.op == LH_OP_READ && !tried_write && fitting & lh_limit_bit(LH_LIMIT_REORDERING)) {
        trial.workload.op = LH_OP_WRITE;
        trial.workload.depth = LH_MIN(trial.workload.depth, trial.workload.read_depth);
        return trial;
    }

    double packets = 0;
    double surely_fits =
        fmin(diagnosis->path.window_packets.low, floor((double)LH_SIZE_MAX_BYTES / evidence->path.mtu));
    enum lh_op op = evidence->workload.op == LH_OP_READ ? LH_OP_READ : LH_OP_WRITE;
    if (in_doubt && !lh_known(least_timed_above(observations, count, 0)))
        packets = surely_fits;
    else if (in_doubt && (evidence->events.pause_frames > 0 || evidence->events.losses > 0) &&
             fitting & lh_limit_bit(LH_LIMIT_LINK) && !was_timed(observations, count, LH_FEW_PACKETS))
        packets = LH_FEW_PACKETS;
    else if (in_doubt || verdict->limit == LH_LIMIT_NIC_WINDOW) {
        packets = window_trial_packets(diagnosis, observations, count);
        op = LH_OP_WRITE; /* a READ is answered whole, whatever the window */
    }
    if (was_timed(observations, count, packets))
        packets = 0;
    if (packets == 0 && needs_more_gaps(verdict, observations, count)) {
        double between_gaps = evidence->events.data_packets / diagnosis->evidence.events.reorderings;
        packets = ceil(fmin(between_gaps / 2, surely_fits));
        op = LH_OP_WRITE;
    }
    if (packets > 0 && may_time_messages)

        return (struct lh_next_trial){
            LH_TRIAL_ONE_MESSAGE,
            {.op = op, .size_bytes = (uint64_t)packets * evidence->path.mtu, .depth = 1, .qps = 1}};

    bool counts_messages = fitting & (lh_limit_bit(LH_LIMIT_SEND_QUEUE) | lh_limit_bit(LH_LIMIT_READ_DEPTH));
    uint64_t larger_bytes = 2 * LH_MAX(trial.workload.size_bytes, evidence->path.mtu);
    if (in_doubt && counts_messages && !tried_larger && larger_bytes <= LH_SIZE_MAX_BYTES) {
        trial.workload.size_bytes = larger_bytes;
        return trial;
    }

    /* Single messages take one member of a bond, and a slow host can pass for a queue, so a full link is put to the
     * test. */
    bool link_unproven = verdict->limit == LH_LIMIT_LINK && count > 1;
    if (tried_more_qps || 2.0 * evidence->workload.qps > lh_unless_zero(evidence->bounds.max_qps) ||
        trial.workload.qps >= LH_QPS_MAX || !(in_doubt || link_unproven))
        return (struct lh_next_trial){LH_TRIAL_NONE};
    trial.workload.qps = LH_MIN(2 * trial.workload.qps, LH_QPS_MAX);
    return trial;
}
