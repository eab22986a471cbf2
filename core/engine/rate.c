#include "core/engine/rate.h"

#include "core/base/numbers.h"
#include "core/wire/timers.h"

/* Two round trips to settle, and at least three to measure. */
enum { SETTLING_ROUND_TRIPS = 2, STEADY_ROUND_TRIPS = 5 };

enum { MESSAGES_PER_PART = 2 };

struct lh_qp_totals lh_qp_totals_of(const struct lh_workers *workers, uint32_t worker_count, int64_t end_ns)
{
    struct lh_qp_totals totals = {.all_lasted_ns = INT64_MAX, .end_ns = end_ns, .worker_count = worker_count};
    for (uint32_t i = 0; i < worker_count; i++) {
        const struct lh_worker *worker = lh_worker_at(workers, i);
        totals.all_began_ns = LH_MAX(totals.all_began_ns, worker->all_began_ns);
        totals.busy_ns = LH_MAX(totals.busy_ns, worker->busy_ns);
        totals.longest_wait_ns = LH_MAX(totals.longest_wait_ns, worker->longest_wait_ns);
        for (const struct lh_worker_qp *qp = worker->qps; qp < worker->qps + worker->layout.qps; qp++) {
            totals.posted += qp->posted;
            totals.completed += qp->completed;
            totals.last_ns = LH_MAX(totals.last_ns, qp->completed_ns);
            if (qp->posted > qp->completed)
                totals.open_wait_ns = LH_MAX(totals.open_wait_ns, end_ns - qp->completed_ns);
            if (qp->completed > 0)
                totals.all_lasted_ns = LH_MIN(totals.all_lasted_ns, qp->completed_ns);
        }
    }
    return totals;
}

double lh_losses_counted(const struct lh_counters *rises, enum lh_op op)
{
    double losses = 0;
    for (const struct lh_counter *counter = rises->items; counter < rises->items + rises->count; counter++) {
        enum lh_counted counted = lh_counter_meaning(counter->name)->counted;
        /* Soft-RoCE has no other sign of a lost READ response, but its timer also goes back when nothing was lost. */
        if (counted == LH_COUNTED_SEQUENCE_NAK || counted == LH_COUNTED_READ_GAP ||
            (counted == LH_COUNTED_GO_BACK && op == LH_OP_READ))
            losses += (double)counter->value;
    }
    return losses;
}

bool lh_counters_show_loss(const struct lh_counters *rises, enum lh_op op)
{
    bool timed_out = false;
    for (const struct lh_counter *counter = rises->items; counter < rises->items + rises->count; counter++)
        timed_out |= counter->value > 0 && lh_counter_meaning(counter->name)->counted == LH_COUNTED_ACK_TIMEOUT;
    return timed_out || lh_losses_counted(rises, op) > 0;
}

static bool is_over_tcp(const struct lh_workers *workers)
{
    return lh_worker_at(workers, 0)->group->port->facts.framing == LH_FRAMING_IWARP;
}

/*
 * The span in which every QP's progress is known: from its first completion to its last. If that is little of the run,
 * as with a few huge messages or a QP that starved, it is the whole run; what was still in flight at its end then goes
 * uncounted, so the rate errs on the low side.
 */
static struct lh_run_span steady_span(const struct lh_workers *workers, const struct lh_qp_totals *totals,
                                      bool path_died)
{
    int64_t rtt_ns = workers->plan.rtt_ns;
    bool all_known = totals->all_lasted_ns >= totals->last_ns / 2 &&
                     totals->all_began_ns <= totals->all_lasted_ns / 3 * 2 &&
                     totals->all_lasted_ns >= STEADY_ROUND_TRIPS * rtt_ns;
    struct lh_run_span span = {.from_ns = SETTLING_ROUND_TRIPS * rtt_ns,
                               .to_ns = all_known ? totals->all_lasted_ns : totals->last_ns};
    if (all_known) {
        int64_t warm_ns = span.to_ns / (is_over_tcp(workers) ? 2 : 10); /* TCP starts slowly */
        span.from_ns = LH_MAX(span.from_ns, LH_MAX(totals->all_began_ns, warm_ns));
    }
    int64_t usual_wait_ns = totals->longest_wait_ns + rtt_ns;
    if (totals->open_wait_ns > 2 * usual_wait_ns && !path_died && !workers->plan.settings.iterations)
        span.to_ns = LH_MAX(span.to_ns, totals->end_ns - usual_wait_ns);
    struct lh_run_span counted = workers->plan.settings.counted;
    if (counted.to_ns == 0)
        return span;
    if (totals->lost_packets) /* one pair gains while another's QPs stall, so their rates add up only over the same time
                               */
        return (struct lh_run_span){counted.from_ns, LH_MIN(totals->end_ns, counted.to_ns)};
    return (struct lh_run_span){LH_MAX(span.from_ns, counted.from_ns), LH_MIN(span.to_ns, counted.to_ns)};
}

static double goodput_bps(const struct lh_workers *workers, uint32_t worker_count, struct lh_run_span span)
{
    int64_t rtt_ns = workers->plan.rtt_ns;
    int64_t ramp_ns = is_over_tcp(workers) ? lh_meter_long_ramp_ns(span.to_ns - span.from_ns, rtt_ns) : rtt_ns;
    double messages_per_s = 0;
    for (uint32_t i = 0; i < worker_count; i++)
        messages_per_s += lh_meter_rate(&lh_worker_at(workers, i)->meter, span.from_ns, span.to_ns, ramp_ns);
    return messages_per_s * 8 * (double)workers->plan.settings.workload.size_bytes;
}

/* The method of batch means: equal parts of the span count as independent samples. Unknown if they are too short. */
static double standard_error_bps(const struct lh_workers *workers, uint32_t worker_count, struct lh_run_span span,
                                 int parts)
{
    int64_t part_ns = (span.to_ns - span.from_ns) / parts;
    double mean_bps = 0, squares = 0;
    for (int i = 0; i < parts; i++) {
        struct lh_run_span part = {span.from_ns + i * part_ns, span.from_ns + (i + 1) * part_ns};
        double distance_bps = goodput_bps(workers, worker_count, part) - mean_bps;
        mean_bps += distance_bps / (i + 1);
        squares += distance_bps * distance_bps * i / (i + 1);
    }
    return sqrt(squares / (parts - 1) / parts);
}

/*
 * When a NAK or the resend after it is lost too, the QP stalls for a whole ACK timeout. That is rare and costly, so a
 * run that happens to meet none looks steady and is too fast. This is the share of the rate that the chance of such
 * stalls leaves in doubt: two deviations of their count, of which the parts of the span show all but the first.
 */
static double doubt_from_stalls(const struct lh_workers *workers, const struct lh_qp_totals *totals,
                                struct lh_run_span span)
{
    const struct lh_run_settings *settings = &workers->plan.settings;
    double packets =
        (double)totals->completed * (double)lh_message_packets(settings->workload.size_bytes, settings->mtu);
    double expected_stalls = 2 * totals->losses * totals->losses / packets;
    double qp_time_ns =
        (double)(span.to_ns - span.from_ns) * settings->workload.qps * totals->worker_count / workers->count;
    return fmin(2 * sqrt(fmin(expected_stalls, 1)) * (double)lh_ack_timeout_ns(settings->ack_timeout) / qp_time_ns, 1);
}

struct lh_rate lh_steady_rate(const struct lh_workers *workers, const struct lh_qp_totals *totals, bool path_died)
{
    /* Student's t for 95%, with one degree of freedom fewer than there are parts. */
    static const struct {
        int parts;
        double t;
    } splits[] = {{8, 2.365}, {4, 3.182}};

    struct lh_rate rate = {LH_UNKNOWN, LH_UNKNOWN};
    if (totals->completed == 0)
        return rate;
    struct lh_run_span span = steady_span(workers, totals, path_died);
    if (span.to_ns < STEADY_ROUND_TRIPS * workers->plan.rtt_ns)
        return rate;
    rate.goodput_bps = goodput_bps(workers, totals->worker_count, span);
    /* The meter spreads a recovery over its message, so parts that lie within one message would all look alike. */
    uint64_t most_parts = totals->losses > 0 ? totals->completed / MESSAGES_PER_PART : UINT64_MAX;
    for (size_t i = 0; i < LH_COUNT_OF(splits) && !lh_known(rate.margin_bps); i++)
        if ((uint64_t)splits[i].parts <= most_parts)
            rate.margin_bps = splits[i].t * standard_error_bps(workers, totals->worker_count, span, splits[i].parts);
    rate.margin_bps = hypot(rate.margin_bps, doubt_from_stalls(workers, totals, span) * rate.goodput_bps);
    return rate;
}
