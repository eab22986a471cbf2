#include "capture/flows/log.h"

#include "capture/flows/room.h"
#include "core/base/numbers.h"

/* No timer resends so soon; and where IP ids tell copies from resends, a mirror may take longer. */
#define COPY_NS (20 * LH_NS_PER_US)
#define COPY_BY_ID_NS LH_NS_PER_MS
enum { SETUP_PACKETS_MAX = 256 };
enum { IDS_PER_PACKET_MAX = 16, OVERTAKEN_IDS_MAX = 4096 };

void lh_flow_begin(struct lh_flow *flow, const struct lh_packet *packet, uint32_t first_psn)
{
    flow->first_psn = first_psn;
    flow->first_ns = flow->sent_ns = packet->time_ns;
    /* Programs exchange a few messages on one QP before they start the transfer on another. */
    struct lh_route *route = flow->route;
    bool only_setup = route->packets < SETUP_PACKETS_MAX && route->first_answer_ns &&
                      packet->time_ns - route->last_ns > route->first_answer_ns - route->first_ns + LH_NS_PER_MS;
    if (!route->first_ns || only_setup) {
        route->first_ns = packet->time_ns;
        route->first_answer_ns = 0;
    }
    flow->vantage = lh_vantage(packet);
    flow->ip_id = packet->ip_id;
    flow->framing = packet->framing;
    flow->ttl = packet->ttl;
    flow->direction = packet->direction;
}

/* How many packets its host sent between this one and the flow's latest; negative if this one left later. */
static int id_age(const struct lh_flow *flow, const struct lh_packet *packet)
{
    return (int16_t)(flow->ip_id - packet->ip_id);
}

static bool was_just_seen(const struct lh_flow *flow, int64_t position)
{
    int64_t behind = flow->cursor - position;
    if (flow->transport == LH_OVER_IWARP)
        return behind > 0 && position >= flow->hole_end;
    return behind > 0 && behind <= LH_RECENT_BITS && flow->recent >> (behind - 1) & 1;
}

bool lh_flow_is_copy(const struct lh_flow *flow, const struct lh_packet *packet, int64_t position)
{
    if (lh_vantage(packet) != flow->vantage)
        return true;
    if (flow->nak == position + 1 || !was_just_seen(flow, position))
        return false;
    int64_t since_ns = packet->time_ns - flow->sent_ns;
    if (!flow->ids_vary)
        return since_ns <= COPY_NS;
    int age = id_age(flow, packet);
    return since_ns <= COPY_BY_ID_NS && age >= 0 && age <= IDS_PER_PACKET_MAX * (flow->cursor - 1 - position);
}

static struct lh_step *add_step(struct lh_tracker *tracker, struct lh_flow *flow, const struct lh_packet *packet,
                                enum lh_step_kind kind, int64_t position)
{
    if (flow->step_count == flow->step_capacity && !lh_log_make_room(tracker, flow))
        return NULL;
    struct lh_step *step = &flow->steps[flow->step_count++];
    *step = (struct lh_step){.start_ns = packet->time_ns,
                             .position = position,
                             .kind = (uint8_t)kind,
                             .first_frame = packet->frame,
                             .last_frame = packet->frame};
    return step;
}

static bool is_about(double value, double wanted)
{
    return fabs(value - wanted) <= wanted / 8;
}

/* A pause frame names no flow. It counts where its spell covers the gap; or, since the gap reaches a far tap later,
 * where the two are equally long. The flow's pace stands for the link's rate. */
static bool was_paused(const struct lh_pause_state *pause, const struct lh_flow *flow, int64_t now_ns,
                       uint32_t wire_bytes)
{
    if (!pause->since_ns || now_ns - pause->latest_ns > LH_NS_PER_S / 2)
        return false;
    int64_t gap_ns = now_ns - flow->sent_ns;
    double lasts_ns = pause->quanta * (LH_PAUSE_QUANTUM_BITS / 8.0) * (double)flow->pace_ns / wire_bytes;
    double idle_ns = (double)(gap_ns - flow->pace_ns);
    if (pause->since_ns <= flow->sent_ns + gap_ns / 2 &&
        (double)(now_ns - pause->latest_ns) <= lasts_ns + (double)gap_ns / 4)
        return true;
    return idle_ns > 0 && (is_about(idle_ns, (double)pause->spell_ns) || is_about(idle_ns, lasts_ns));
}

static void log_packet(struct lh_tracker *tracker, struct lh_flow *flow, const struct lh_packet *packet,
                       const struct lh_sending *sending, enum lh_step_kind kind)
{
    const uint8_t ends = LH_STEP_CLOSES | LH_STEP_ASKS;
    int64_t gap_ns = packet->time_ns - flow->sent_ns;
    struct lh_step *run = flow->run;
    flow->route->carried_bytes += sending->wire_bytes;
    if (run && run->kind == kind && run->position + run->count == sending->position && run->count < INT32_MAX &&
        !((run->flags ^ sending->flags) & (LH_STEP_LATE | LH_STEP_READ)) && lh_keeps_pace(flow->pace_ns, gap_ns) &&
        packet->time_ns - run->start_ns <= UINT32_MAX) {
        flow->pace_ns = lh_pace_after(flow->pace_ns, gap_ns);
        struct lh_passage passage = lh_passage_of(packet);
        lh_flow_extend(flow, &passage, sending->count);
        run->flags |= sending->flags & ends;
    } else {
        bool paused = was_paused(&tracker->pause, flow, packet->time_ns, sending->wire_bytes);
        if (run && run->count == 1) /* the pace may have fallen for good */
            flow->pace_ns = LH_MIN(LH_MIN(gap_ns, LH_NS_PER_S), 2 * flow->pace_ns + LH_NS_PER_US);
        run = add_step(tracker, flow, packet, kind, sending->position);
        if (!run)
            return;
        run->count = sending->count;
        run->route_bytes = flow->route->carried_bytes;
        flow->route->last_ns = packet->time_ns;
        run->asked_bytes = flow->route->asked_bytes;
        run->flags = sending->flags | (paused ? LH_STEP_PAUSED : 0) |
                     (tracker->pause.latest_ns > flow->sent_ns ? LH_STEP_NEAR_PAUSE : 0);
    }
    run->messages = (uint16_t)(run->messages + (kind == LH_STEP_NEW && sending->flags & LH_STEP_CLOSES));
    flow->run = sending->flags & ends ? NULL : run;
}

void lh_flow_send(struct lh_tracker *tracker, struct lh_flow *flow, const struct lh_packet *packet,
                  const struct lh_sending *sending, uint16_t missed_messages)
{
    if (sending->position > flow->next)
        flow->hole_end = sending->position;
    log_packet(tracker, flow, packet, sending, LH_STEP_NEW);
    if (missed_messages && tracker->state == LH_TRACKING) /* after a hole, the packet has a step of its own */
        flow->steps[flow->step_count - 1].messages += missed_messages;
    struct lh_passage passage = lh_passage_of(packet);
    lh_flow_move_cursor(flow, &passage, sending->position, sending->count);
    flow->next = flow->cursor;
    flow->vantage = lh_vantage(packet);
    flow->packets++;
    flow->resends_in_vain = 0;
    flow->wire_bytes += sending->wire_bytes;
    if (sending->flags & LH_STEP_ASKS && !flow->first_ask)
        flow->first_ask = sending->flags & LH_STEP_READ ? sending->position + 1 : flow->next;
}

/* In a flow with holes, a packet was overtaken if it left before the latest one, or fills a hole close behind it. */
static bool is_late(const struct lh_flow *flow, const struct lh_packet *packet, int64_t position)
{
    if (!flow->hole_end && position >= 0)
        return false;
    if (flow->ids_vary && id_age(flow, packet) > 0 && id_age(flow, packet) < OVERTAKEN_IDS_MAX)
        return true;
    return position < flow->hole_end && !flow->nak && flow->cursor == flow->next &&
           packet->time_ns - flow->sent_ns <= COPY_NS && flow->cursor - position <= LH_RECENT_BITS;
}

void lh_flow_resend(struct lh_tracker *tracker, struct lh_flow *flow, const struct lh_packet *packet,
                    const struct lh_sending *sending)
{
    struct lh_sending again = *sending;
    bool late = is_late(flow, packet, sending->position);
    again.flags = (uint8_t)((sending->flags & LH_STEP_READ) | (late ? LH_STEP_LATE : 0));
    log_packet(tracker, flow, packet, &again, LH_STEP_AGAIN);
    if (late) {
        flow->sent_ns = packet->time_ns;
        return;
    }
    struct lh_passage passage = lh_passage_of(packet);
    lh_flow_move_cursor(flow, &passage, sending->position, sending->count);
    flow->resent_packets += flow->transport == LH_OVER_IWARP ? 1 : sending->count;
    flow->route->resent_packets++;
    flow->resends_in_vain += sending->position == 0;
    if (flow->nak == sending->position + 1)
        flow->nak = 0;
}

void lh_flow_answer(struct lh_tracker *tracker, struct lh_flow *flow, const struct lh_packet *packet,
                    enum lh_step_kind kind, int64_t position, uint8_t flags)
{
    bool advances = !flow->answers || position > flow->acked;
    if (!advances && kind == LH_STEP_ACK)
        return;
    if (!flow->answers) {
        flow->loop_ns = packet->time_ns - flow->first_ns;
        if (!flow->route->first_answer_ns)
            flow->route->first_answer_ns = packet->time_ns;
    }
    if (advances) {
        flow->route->joined_late |= position < 0 || (position == 0 && kind == LH_STEP_ACK);
        flow->acked = position;
        flow->acked_ns = packet->time_ns;
        flow->answer_vantage = lh_vantage(packet);
        flow->answer_ttl = packet->ttl;
    }
    flow->answers++;
    flow->answered = position;
    if (kind != LH_STEP_ACK) {
        flow->naks++;
        flow->nak = position + 1;
        flow->run = NULL;
    }
    struct lh_step *step = add_step(tracker, flow, packet, kind, position);
    if (step) {
        step->route_bytes = flow->route->reverse->carried_bytes;
        step->flags = flags;
    }
}
