#include "capture/inference/resends.h"

#include "core/base/numbers.h"

/* The first packet of a row of resends, and what else the log holds on it. */
struct resend {
    const struct lh_step *step;
    const struct lh_step *nak;       /* that asked for it, or NULL */
    const struct lh_log_ack *mended; /* the first that acknowledges it, or NULL */
    bool in_hole;                    /* its first copy was not seen */
    int64_t age_ns;                  /* since that copy passed the tap, or would have */
};

/* NAKs that wait for their resend. Selective repeat can have several. */
enum { NAKS_KEPT = 32 };

struct judge {
    struct lh_log_index *log;
    const struct lh_loops *loops;
    struct lh_flow_stats *stats;
    int64_t until_ns, rtt_ns;
    const struct lh_step *naks[NAKS_KEPT];
    size_t nak_count;
    const struct lh_recovery_span *repair; /* the latest that was needed, */
    const struct lh_step *repair_nak;      /* and its NAK, or NULL */
    uint64_t late_after_nak;               /* first copies that passed the tap after their NAK */
    int64_t early_wait_ns;                 /* before the latest early resend */
};

static bool is_due(const struct judge *judge, const struct lh_step *step)
{
    return step->start_ns >= judge->stats->read_until_ns && step->start_ns < judge->until_ns;
}

/* The NAK that asks for `position`. An RNR NAK outranks the sequence NAKs that follow it. */
static const struct lh_step *find_nak(const struct judge *judge, int64_t position)
{
    const struct lh_step *found = NULL;
    for (size_t i = 0; i < LH_MIN(judge->nak_count, NAKS_KEPT); i++) {
        const struct lh_step *nak = judge->naks[i];
        if (nak && nak->position == position && (!found || nak->kind == LH_STEP_RNR_NAK))
            found = nak;
    }
    return found;
}

static void forget_naks(struct judge *judge, int64_t position)
{
    for (size_t i = 0; i < LH_MIN(judge->nak_count, NAKS_KEPT); i++)
        if (judge->naks[i] && judge->naks[i]->position == position)
            judge->naks[i] = NULL;
}

/* Whether the responder has just got past an earlier NAK that no resend has answered. Then its packet came late. */
static bool follows_a_late_packet(const struct judge *judge, const struct lh_step *nak)
{
    for (size_t i = 0; i < LH_MIN(judge->nak_count, NAKS_KEPT); i++) {
        const struct lh_step *earlier = judge->naks[i];
        if (earlier && earlier->kind == LH_STEP_NAK && earlier->position == nak->position - 1 &&
            nak->start_ns - earlier->start_ns < judge->rtt_ns / 2)
            return true;
    }
    return false;
}

/* If the missing packet is acknowledged before its resend could be, the first copy did arrive. */
static enum lh_wait cause_by_nak(const struct judge *judge, const struct resend *resend)
{
    const struct lh_step *step = resend->step, *nak = resend->nak;
    const struct lh_log_ack *mended = resend->mended;
    if (nak->kind == LH_STEP_RNR_NAK)
        return LH_WAIT_RNR;
    bool too_soon = mended && nak->kind == LH_STEP_NAK && mended->time_ns - nak->start_ns < judge->rtt_ns / 4 * 3 &&
                    mended->time_ns - step->start_ns < judge->loops->downstream_ns / 4 * 3;
    return too_soon || follows_a_late_packet(judge, nak) ? LH_WAIT_LATE_PACKET : LH_WAIT_LOST_PACKET;
}

/* The least that a resend's ACK can take. If the packets sent after `mended` all find a queue, so did the resend. */
static double least_answer_ns(const struct judge *judge, const struct lh_log_ack *mended)
{
    enum { LATER_ACKS = 3, LOOKED_AT_MAX = 64 };
    const struct lh_log_ack *end = judge->log->acks + judge->log->ack_count;
    double later_ns = LH_UNKNOWN;
    int found = 0;
    for (const struct lh_log_ack *ack = mended; ack < end && ack - mended < LOOKED_AT_MAX && found < LATER_ACKS; ack++)
        if (ack->sample_ns >= 0 && ack->time_ns - ack->sample_ns >= mended->time_ns) {
            later_ns = fmin(later_ns, (double)ack->sample_ns);
            found++;
        }
    bool clean = found == LATER_ACKS && !judge->repair;
    return fmax(0.98 * (double)judge->loops->downstream_ns, clean ? 0.6 * later_ns : 0);
}

/* Whether the ACK that mended a resend was one for its first copy, and so on its way when the timer fired. */
static bool was_on_its_way(const struct judge *judge, const struct resend *resend)
{
    double after_ns = (double)(resend->mended->time_ns - resend->step->start_ns);
    if (after_ns <= 0) /* it passed the tap first, but may not have reached the sender */
        return -after_ns < (double)judge->loops->upstream_ns * (resend->step->flags & LH_STEP_READ ? 0.9 : 1.05);
    /* Until something is repaired, the ACK before shows the round trip under load. */
    if (!judge->repair && (double)resend->age_ns + after_ns < 1.25 * (double)resend->mended[-1].sample_ns)
        return true;
    return after_ns < least_answer_ns(judge, resend->mended);
}

static enum lh_wait cause_by_timer(const struct judge *judge, const struct resend *resend)
{
    const struct lh_step *step = resend->step;
    if (lh_index_is_mid_read(judge->log, step)) /* the data before it came, and restarted the timer */
        return LH_WAIT_LOST_PACKET;
    const struct lh_step *nak = judge->nak_count ? judge->naks[(judge->nak_count - 1) % NAKS_KEPT] : NULL;
    if (nak && nak->kind == LH_STEP_NAK && nak->position < step->position &&
        lh_index_ack_at(judge->log, step->start_ns)->position == nak->position)
        return LH_WAIT_LOST_PACKET; /* the first resends that the NAK brought were lost too */
    if (judge->log->ack_count < 2)
        return LH_WAIT_UNKNOWN;
    /* An ACK that passed the tap first was lost or slow on its way to the sender. That way must be known, and a TTL
     * that says there is none was wrong. But once READ data is missing, what came after it is asked for again. */
    bool asks_again = step->flags & LH_STEP_READ && judge->repair;
    bool way_unknown = !judge->loops->upstream_known || (judge->loops->upstream_ns == 0 && !asks_again);
    if (resend->mended && resend->mended->time_ns <= step->start_ns && way_unknown)
        return LH_WAIT_UNKNOWN;
    /* A packet that asked for no ACK waits for a later one's, which hides how early the timer was. */
    bool young = !(step->flags & LH_STEP_READ) && !resend->in_hole && resend->age_ns < judge->rtt_ns / 10 * 9;
    bool early = resend->mended ? young || was_on_its_way(judge, resend) : resend->age_ns < judge->rtt_ns;
    return early ? LH_WAIT_EARLY_TIMER : LH_WAIT_LOST_PACKET;
}

/* A requester needs no NAK to ask again for the rest of a READ: the data that follows the hole tells it. And one
 * that ignores a NAK, as Soft-RoCE does during a recovery, resends only when its timer runs out. */
static enum lh_wait_end trigger_of(const struct judge *judge, const struct resend *resend)
{
    const struct lh_step *nak = resend->nak;
    if (nak && nak->kind == LH_STEP_RNR_NAK)
        return LH_ENDED_BY_RNR_TIMER;
    if (nak) {
        bool ignored = judge->loops->upstream_known &&
                       (resend->step->start_ns - nak->start_ns) / 4 > LH_MAX(judge->rtt_ns, LH_NS_PER_MS);
        return ignored ? LH_ENDED_BY_TIMEOUT : LH_ENDED_BY_NAK;
    }
    return lh_index_is_mid_read(judge->log, resend->step) ? LH_ENDED_BY_NAK : LH_ENDED_BY_TIMEOUT;
}

/* Also notes how soon the timer first fires, and by how much its waits grow when it fires again for one packet. */
static void count_early_resend(struct judge *judge, const struct lh_recovery_span *span, int64_t age_ns)
{
    struct lh_flow_stats *stats = judge->stats;
    const struct lh_recovery_span *before = span > judge->log->recoveries ? span - 1 : NULL;
    stats->early_resends++;
    if (before && before->step->position == span->step->position && judge->early_wait_ns > 0) {
        int64_t wait_ns = span->step->start_ns - before->step->start_ns;
        stats->resend_growth = (double)wait_ns / (double)judge->early_wait_ns;
        judge->early_wait_ns = wait_ns;
    } else {
        judge->early_wait_ns = age_ns;
        stats->resend_after_ns = stats->resend_after_ns ? LH_MIN(stats->resend_after_ns, age_ns) : age_ns;
    }
}

/* Whether a resend is only the latest recovery going on. The responder drops what overtook a late packet and asks
 * for that too; and a recovery may resend more than was asked for, or ask again for READ data. */
static bool is_aftermath(const struct judge *judge, const struct lh_recovery_span *span, const struct lh_step *nak)
{
    const struct lh_recovery_span *before = judge->repair;
    if (nak)
        return span->cause == LH_WAIT_LOST_PACKET && before->cause == LH_WAIT_LATE_PACKET && judge->repair_nak &&
               nak->start_ns - judge->repair_nak->start_ns < judge->rtt_ns;
    bool reads = span->step->flags & LH_STEP_READ;
    return span->cause == LH_WAIT_EARLY_TIMER && (reads || judge->repair_nak) &&
           span->step->start_ns - before->end_ns < judge->rtt_ns + (reads ? judge->rtt_ns / 4 : 0);
}

/* The first copy, if it fills a hole sooner than a resend could. */
static bool came_late(const struct judge *judge, const struct resend *resend)
{
    bool too_soon = resend->nak ? resend->step->start_ns - resend->nak->start_ns < judge->loops->upstream_ns / 2
                                : resend->age_ns < judge->rtt_ns / 2;
    return resend->step->flags & LH_STEP_LATE ||
           ((resend->in_hole || (resend->nak && resend->step->count == 1)) && too_soon);
}

static void count_span(struct judge *judge, const struct lh_recovery_span *span, int64_t age_ns)
{
    if (!is_due(judge, span->step))
        return;
    judge->stats->losses += span->cause == LH_WAIT_LOST_PACKET;
    judge->stats->reorderings += span->cause == LH_WAIT_LATE_PACKET;
    if (span->cause == LH_WAIT_EARLY_TIMER)
        count_early_resend(judge, span, age_ns);
}

static struct resend resend_of(const struct judge *judge, const struct lh_step *step)
{
    struct resend resend = {
        .step = step, .nak = find_nak(judge, step->position), .mended = lh_index_ack_of(judge->log, step->position)};
    const struct lh_log_burst *first = lh_index_burst_of(judge->log, step->position);
    if (first) {
        resend.in_hole = first->step->position > step->position;
        resend.age_ns = step->start_ns - lh_step_time_of(first->step, LH_MAX(step->position, first->step->position));
    }
    return resend;
}

static void judge_span(struct judge *judge, struct lh_recovery_span *span)
{
    const struct lh_step *step = span->step;
    struct resend resend = resend_of(judge, step);
    span->mended_ns = resend.mended ? resend.mended->time_ns : INT64_MAX;
    if (came_late(judge, &resend)) {
        span->cause = LH_WAIT_NONE;
        judge->late_after_nak += resend.nak != NULL;
        return;
    }

    forget_naks(judge, step->position);
    span->cause = resend.nak ? cause_by_nak(judge, &resend) : cause_by_timer(judge, &resend);
    span->trigger = trigger_of(judge, &resend);
    /* READ data that comes again is not logged, so the recovery is taken to last until all of it can have come. */
    if (step->flags & LH_STEP_READ && span->cause == LH_WAIT_LOST_PACKET)
        span->mended_ns = LH_MAX(span->mended_ns, step->start_ns + judge->loops->downstream_ns + judge->rtt_ns);
    if (judge->repair && is_aftermath(judge, span, resend.nak)) {
        span->cause = judge->repair->cause;
        span->trigger = judge->repair->trigger;
        return;
    }
    if (span->cause != LH_WAIT_EARLY_TIMER && span->cause != LH_WAIT_UNKNOWN) {
        judge->repair = span;
        judge->repair_nak = resend.nak;
    }
    count_span(judge, span, resend.age_ns);
}

/* Go-back-N runs on through packets that were just acknowledged, or that the capture or the network dropped. */
static bool continues(const struct judge *judge, const struct lh_recovery_span *span, const struct lh_step *step)
{
    bool late = step->flags & LH_STEP_LATE;
    if (late != (span->cause == LH_WAIT_NONE) || step->position < span->end || find_nak(judge, step->position))
        return false;
    return step->start_ns - span->end_ns < judge->rtt_ns / 2 ||
           (step->position == span->end && span->end_ns >= span->mended_ns);
}

static void add_resend(struct judge *judge, const struct lh_step *step)
{
    struct lh_log_index *log = judge->log;
    if (!log->recovery_count || !continues(judge, &log->recoveries[log->recovery_count - 1], step)) {
        log->recoveries[log->recovery_count++] = (struct lh_recovery_span){.step = step};
        judge_span(judge, &log->recoveries[log->recovery_count - 1]);
    }
    struct lh_recovery_span *span = &log->recoveries[log->recovery_count - 1];
    span->end = lh_step_end(step);
    span->end_ns = lh_step_end_ns(step);
    if (span->cause == LH_WAIT_NONE && !(step->flags & LH_STEP_LATE) && is_due(judge, step))
        judge->stats->late += step->count;
}

/* A packet that overtakes others is dropped by the responder, and must be resent as if it had been lost. So where
 * the tap has seen many packets come after their NAK, the rest of the recoveries are of the same kind. */
static void blame_reordering(struct judge *judge, const struct lh_flow_stats *before)
{
    struct lh_flow_stats *stats = judge->stats;
    uint64_t losses = stats->losses - before->losses;
    if (judge->late_after_nak < 2 || judge->late_after_nak < losses / 4)
        return;
    for (size_t i = 0; i < judge->log->recovery_count; i++) {
        struct lh_recovery_span *span = &judge->log->recoveries[i];
        if (span->cause == LH_WAIT_LOST_PACKET || span->cause == LH_WAIT_EARLY_TIMER)
            span->cause = LH_WAIT_LATE_PACKET;
    }
    stats->reorderings += losses;
    stats->losses = before->losses;
    stats->early_resends = before->early_resends;
}

/* Upstream of a loss, READ data seems to have come, and a queue blurs how long ago. A timer that is too short fires in
 * every round, so a few early READs among more losses are losses too. */
static void blame_lost_reads(struct judge *judge, const struct lh_flow_stats *before)
{
    struct lh_flow_stats *stats = judge->stats;
    uint64_t early = stats->early_resends - before->early_resends;
    if (lh_flow_op(judge->log->flow) != LH_OP_READ || !early || early > stats->losses - before->losses)
        return;
    for (size_t i = 0; i < judge->log->recovery_count; i++)
        if (judge->log->recoveries[i].cause == LH_WAIT_EARLY_TIMER)
            judge->log->recoveries[i].cause = LH_WAIT_LOST_PACKET;
    stats->losses += early;
    stats->early_resends = before->early_resends;
    stats->resend_after_ns = before->resend_after_ns;
    stats->resend_growth = before->resend_growth;
}

void lh_resends_judge(struct lh_log_index *log, const struct lh_loops *loops, int64_t until_ns,
                      struct lh_flow_stats *stats)
{
    const struct lh_flow *flow = log->flow;
    const struct lh_flow_stats before = *stats;
    struct judge judge = {.log = log,
                          .loops = loops,
                          .stats = stats,
                          .until_ns = until_ns,
                          .rtt_ns = loops->downstream_ns + loops->upstream_ns};
    for (const struct lh_step *step = flow->steps; step < flow->steps + flow->step_count; step++) {
        if (step->kind == LH_STEP_AGAIN)
            add_resend(&judge, step);
        else if (step->kind > LH_STEP_ACK)
            judge.naks[judge.nak_count++ % NAKS_KEPT] = step;
    }
    for (size_t i = 0; i < log->recovery_count; i++) {
        const struct lh_recovery_span *span = &log->recoveries[i];
        stats->selective_resends +=
            span->trigger == LH_ENDED_BY_NAK && span->end == span->step->position + 1 && is_due(&judge, span->step);
    }
    blame_reordering(&judge, &before);
    blame_lost_reads(&judge, &before);
}
