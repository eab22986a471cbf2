/* The tracker's inside: its routes and flows, and what its parts ask of one another. */
#pragma once

#include "capture/flows/map.h"
#include "capture/flows/tracker.h"
#include "capture/inference/trace.h"

/* What a number in a route's key is. */
enum lh_key_kind { LH_KEY_REQUESTS, LH_KEY_ANSWERS, LH_KEY_UNRELIABLE, LH_KEY_CM, LH_KEY_TCP, LH_KEY_STREAM };

struct lh_pause_state {
    int64_t since_ns, latest_ns; /* the first and the last frame of the latest spell; 0 if there was none */
    int64_t spell_ns;            /* of the latest that a frame ended */
    uint32_t quanta;             /* of the last */
};

struct lh_tracker {
    struct lh_map routes, keys;
    struct lh_route *route; /* the latest that was looked up */
    struct lh_flow **flows;
    size_t flow_count, flow_capacity;
    struct lh_pool *pool;
    size_t memos; /* handshakes that are remembered */
    size_t log_bytes;
    uint32_t overhead_bytes[LH_FRAMING_IWARP + 1];
    struct lh_pause_state pause;
    struct lh_notes notes;
    struct lh_trace trace;
    const struct lh_observer *observer;
    enum { LH_TRACKING, LH_OUT_OF_MEMORY, LH_TOO_MANY_FLOWS } state;
};

static inline uint64_t lh_key(const struct lh_route *route, enum lh_key_kind kind, uint32_t number)
{
    return (uint64_t)route->id << 35 | (uint64_t)kind << 32 | number;
}

static inline uint64_t lh_vantage(const struct lh_packet *packet)
{
    return packet->tap | (uint64_t)packet->direction << 16 | (uint64_t)packet->ttl << 24 | (uint64_t)packet->file << 32;
}

/* table.c. Each that can fail gives NULL or false, and sets the tracker's state. */

/* Zeroed memory that lasts as long as the tracker. */
void *lh_table_allocate(struct lh_tracker *tracker, size_t size_bytes);

/* The same for a handshake. Past a bound it gives NULL, which is no failure: the flows are paired without it. */
void *lh_table_memo(struct lh_tracker *tracker, uint64_t key, size_t size_bytes);

/* Without `create`, NULL if there is none. */
struct lh_route *lh_table_route(struct lh_tracker *tracker, const struct lh_address *source,
                                const struct lh_address *destination, bool create);

bool lh_table_put(struct lh_tracker *tracker, uint64_t key, void *value);

/* Retires the flow that `key` led to. */
struct lh_flow *lh_table_add_flow(struct lh_tracker *tracker, struct lh_route *route, uint64_t key,
                                  enum lh_transport_kind transport);

void lh_table_free(struct lh_tracker *tracker);

/* tracker.c: makes room for one more step, by growing the log or by settling its older part. */
bool lh_log_make_room(struct lh_tracker *tracker, struct lh_flow *flow);

/* flow.c: the bookkeeping that RC and iWARP share. */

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

void lh_route_note_loop(struct lh_route *route, int64_t loop_ns);

/* Whether a packet after `gap_ns` still belongs to the run. The floor is the tick of a microsecond clock. */
static inline bool lh_keeps_pace(int64_t pace_ns, int64_t gap_ns)
{
    return gap_ns <= 4 * pace_ns + LH_NS_PER_US;
}

static inline int64_t lh_pace_after(int64_t pace_ns, int64_t gap_ns)
{
    return (3 * pace_ns + gap_ns) >> 2;
}

/* Adds `count` positions to the open run. `packet` has the last. */
static inline void lh_flow_extend(struct lh_flow *flow, const struct lh_packet *packet, uint32_t count)
{
    struct lh_step *run = flow->run;
    run->length_ns = (uint32_t)(packet->time_ns - run->start_ns);
    run->span_bytes = (uint32_t)(flow->route->carried_bytes - run->route_bytes);
    run->count += count;
    run->last_frame = packet->frame;
}

/* Notes that `count` positions from `position` on have passed. `packet` has the last. */
static inline void lh_flow_move_cursor(struct lh_flow *flow, const struct lh_packet *packet, int64_t position,
                                       uint32_t count)
{
    int64_t moved = position + count - flow->cursor;
    flow->recent = moved > 0 && moved < LH_RECENT_BITS ? flow->recent << moved : 0;
    flow->recent |= count < LH_RECENT_BITS ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
    flow->cursor = position + count;
    flow->sent_ns = packet->time_ns;
    flow->ids_vary |= packet->ip_id != flow->ip_id;
    flow->ip_id = packet->ip_id;
}

/* pairing.c */

void lh_pairing_wait(struct lh_flow *flow);

/* The flow whose requests an answer with `psn`, sent along `route` to `qpn`, belongs to; or NULL. */
struct lh_flow *lh_pairing_find(struct lh_tracker *tracker, struct lh_route *route, uint32_t qpn, uint32_t psn);

/* rc.c: takes the leading packets that only extend a run, as nearly all do, and gives their number. */
size_t lh_track_runs(struct lh_tracker *tracker, const struct lh_packet *packets, size_t count);

/* Each takes the packets of one kind: rc.c, iwarp.c and control.c. */
void lh_track_rdma(struct lh_tracker *tracker, const struct lh_packet *packet);
void lh_track_tcp(struct lh_tracker *tracker, const struct lh_packet *packet);
void lh_track_cm(struct lh_tracker *tracker, const struct lh_packet *packet);
void lh_track_pause(struct lh_tracker *tracker, const struct lh_packet *packet);
void lh_track_too_big(struct lh_tracker *tracker, const struct lh_packet *packet);

static inline struct lh_route *lh_route_of(struct lh_tracker *tracker, const struct lh_packet *packet, bool create)
{
    struct lh_route *route = tracker->route;
    for (int turn = 0; route && turn < 2; turn++, route = route->reverse)
        if (lh_address_equal(&route->source, &packet->source) &&
            lh_address_equal(&route->destination, &packet->destination))
            return route;
    return lh_table_route(tracker, &packet->source, &packet->destination, create);
}
