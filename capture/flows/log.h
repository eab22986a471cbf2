/* Writes packets and answers into a flow's log: the bookkeeping that RC and iWARP share. */
#pragma once

#include "capture/flows/table.h"

/* Where a packet was captured, as far as it shows. Only compare it. */
static inline uint64_t lh_vantage(const struct lh_packet *packet)
{
    return packet->tap | (uint64_t)packet->direction << 16 | (uint64_t)packet->ttl << 24 | (uint64_t)packet->file << 32;
}

static inline bool lh_is_marked(const struct lh_packet *packet)
{
    return (packet->traffic_class & LH_ECN_MASK) == LH_ECN_CONGESTED ||
           (packet->kind == LH_PACKET_RDMA && packet->bth.flags & LH_BTH_FECN);
}

static inline void lh_route_count(struct lh_route *route, const struct lh_packet *packet, uint32_t copies)
{
    route->packets += copies;
    route->marks += lh_is_marked(packet) ? copies : 0;
}

enum { LH_RECENT_BITS = 64 };

/* One packet, as the positions that it takes. */
struct lh_sending {
    int64_t position;
    uint32_t count, wire_bytes;
    uint8_t flags; /* LH_STEP_* */
};

/* Notes what the flow's first packet shows. */
void lh_flow_begin(struct lh_flow *flow, const struct lh_packet *packet, uint32_t first_psn);

/* Whether a packet that is not new is the capture's second copy of one that it already has. */
bool lh_flow_is_copy(const struct lh_flow *flow, const struct lh_packet *packet, int64_t position);

/* Logs a packet at or past `next`. `missed_messages` ended in the hole before it. */
void lh_flow_send(struct lh_tracker *tracker, struct lh_flow *flow, const struct lh_packet *packet,
                  const struct lh_sending *sending, uint16_t missed_messages);

void lh_flow_resend(struct lh_tracker *tracker, struct lh_flow *flow, const struct lh_packet *packet,
                    const struct lh_sending *sending);

/* Logs an ACK or a NAK of all before `position`. */
void lh_flow_answer(struct lh_tracker *tracker, struct lh_flow *flow, const struct lh_packet *packet,
                    enum lh_step_kind kind, int64_t position, uint8_t flags);

/* Keeps the least of the times from a packet to its answer. */
static inline void lh_note_loop(int64_t *least_ns, int64_t loop_ns)
{
    if (!*least_ns || loop_ns < *least_ns)
        *least_ns = loop_ns > 0 ? loop_ns : 1;
}

/* Whether a packet after `gap_ns` still belongs to the run. The floor is the tick of a microsecond clock. */
static inline bool lh_keeps_pace(int64_t pace_ns, int64_t gap_ns)
{
    return gap_ns <= 4 * pace_ns + LH_NS_PER_US;
}

static inline int64_t lh_pace_after(int64_t pace_ns, int64_t gap_ns)
{
    return (3 * pace_ns + gap_ns) >> 2;
}

/* Adds `count` positions to the open run. `last` has the last. */
static inline void lh_flow_extend(struct lh_flow *flow, const struct lh_passage *last, uint32_t count)
{
    struct lh_step *run = flow->run;
    run->length_ns = (uint32_t)(last->time_ns - run->start_ns);
    run->span_bytes = (uint32_t)(flow->route->carried_bytes - run->route_bytes);
    run->count += count;
    run->last_frame = last->frame;
}

/* Notes that `count` positions from `position` on have passed. `last` has the last. */
static inline void lh_flow_move_cursor(struct lh_flow *flow, const struct lh_passage *last, int64_t position,
                                       uint32_t count)
{
    int64_t moved = position + count - flow->cursor;
    flow->recent = moved > 0 && moved < LH_RECENT_BITS ? flow->recent << moved : 0;
    flow->recent |= count < LH_RECENT_BITS ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
    flow->cursor = position + count;
    flow->sent_ns = last->time_ns;
    flow->ids_vary |= last->ip_id != flow->ip_id;
    flow->ip_id = last->ip_id;
}
