#include "advisors/tune/sizing.h"

#include "core/base/numbers.h"

/* The share of the link that go-back-N's resends may take. Behind a shallow queue they also need room to drain. */
#define RESEND_SHARE 0.03
#define PACED_RESEND_SHARE 0.01

/* What a paced sender leaves of the link, so that a burst drains from the queue. */
#define PACING_SLACK 0.01

/* With fewer messages in flight, a loss often has no packet behind it to draw a NAK, and waits for the ACK timeout. */
enum { LEAST_MESSAGES = 4 };

static uint32_t most_outstanding(const struct lh_tune_task *task)
{
    return lh_outstanding_messages(&(struct lh_workload){
        .op = task->start.op,
        .depth = task->hold.depth ? task->start.depth : task->max_depth,
        .read_depth = task->hold.read_depth ? task->start.read_depth : task->max_read_depth,
    });
}

static void set_outstanding(const struct lh_tune_task *task, struct lh_workload *workload, double messages)
{
    uint32_t count = LH_MIN(LH_MAX(lh_to_u32(ceil(messages)), 1), most_outstanding(task));
    workload->depth = task->hold.depth ? task->start.depth : count;
    if (workload->op == LH_OP_READ)
        workload->read_depth = task->hold.read_depth ? task->start.read_depth : count;
}

static void set_qps(const struct lh_estimate *estimate, struct lh_workload *workload, double qps)
{
    const struct lh_tune_task *task = estimate->task;
    double members = ceil(estimate->aim_bps / LH_HEADROOM / estimate->results.items[0].seen->member_rate_bps);
    qps = members > 1 ? fmax(qps, LH_QPS_PER_BOND_MEMBER * members) : qps;
    workload->qps = LH_MIN(LH_MAX(lh_to_u32(ceil(qps)), task->start.qps), task->max_qps);
}

/* Over all QPs. */
static double messages_needed(const struct lh_estimate *estimate, const struct lh_workload *workload)
{
    return LH_HEADROOM * estimate->aim_bps / lh_one_message_bps(&estimate->path, workload);
}

/* More QPs like those of a trial whose QPs carried all that they can. */
static struct lh_workload multiply(const struct lh_estimate *estimate, const struct lh_trial_result *result)
{
    const struct lh_tune_task *task = estimate->task;
    struct lh_workload workload = *result->workload;
    double messages = lh_estimate_messages(estimate, result), needed = messages_needed(estimate, &workload);
    /* At the port's rate, no queue has to show that the link is full. */
    bool to_port = estimate->aim_bps >= result->seen->port_rate_bps && estimate->path.loss == 0;
    set_qps(estimate, &workload, needed / messages / (to_port ? LH_HEADROOM : 1));
    if (workload.qps == result->workload->qps)
        return workload;

    /* A little more than the QP carries keeps its window full. Where whole QPs overshoot, the depth holds them back. */
    bool overshoots = messages > 1 && workload.qps * messages > LH_HEADROOM * needed;
    double depth = overshoots ? needed / workload.qps : ceil(LH_HEADROOM * messages) + 1;
    set_outstanding(task, &workload, fmin(depth, lh_outstanding_messages(&workload)));
    return workload;
}

/* A deeper send queue first, then larger messages, then more QPs; with at most `qp_bytes` on each if that can be. */
static struct lh_workload deepen(const struct lh_estimate *estimate, double qp_bytes)
{
    const struct lh_tune_task *task = estimate->task;
    struct lh_workload workload = task->start;
    double most = fmin(most_outstanding(task), floor(estimate->caps.max_requests.high));
    double most_bytes = fmin(fmin((double)task->max_size_bytes, estimate->burst_bytes / 2), qp_bytes / LEAST_MESSAGES);
    while (!task->hold.size && (double)workload.size_bytes > most_bytes && workload.size_bytes / 2 >= task->path.mtu)
        workload.size_bytes /= 2;
    while (!task->hold.size && messages_needed(estimate, &workload) > most * workload.qps &&
           2 * (double)workload.size_bytes <= most_bytes)
        workload.size_bytes *= 2;

    double needed = messages_needed(estimate, &workload), size_bytes = (double)workload.size_bytes;
    most = fmax(fmin(most, floor(estimate->most_qp_bytes / size_bytes)), 1);
    set_qps(estimate, &workload, needed / fmin(most, fmax(floor(qp_bytes / size_bytes), 1)));
    set_outstanding(task, &workload, fmin(needed / workload.qps, most));
    return workload;
}

/* A READ that starts within the window is answered whole, so a large one gets past the window. */
static struct lh_workload enlarge_reads(const struct lh_estimate *estimate, struct lh_workload workload)
{
    const struct lh_tune_task *task = estimate->task;
    double most_bytes = fmin((double)task->max_size_bytes, estimate->burst_bytes / 2);
    while (messages_needed(estimate, &workload) > workload.qps && 2 * (double)workload.size_bytes <= most_bytes)
        workload.size_bytes *= 2;
    set_outstanding(task, &workload, 2);
    return workload;
}

double lh_size_pacing_bps(const struct lh_estimate *estimate, const struct lh_workload *workload)
{
    double qp_packets =
        fmin(lh_outstanding_bytes(workload) / workload->qps / estimate->path.mtu, estimate->caps.window_packets.high);
    double resent = fmin(estimate->path.loss * qp_packets, 2 * RESEND_SHARE);
    double share = 1 - PACING_SLACK - (estimate->path.loss > 0 ? fmax(resent, PACED_RESEND_SHARE) : 0);
    double pace_bps = share * estimate->aim_bps / lh_wire_factor(&estimate->path, workload);
    double limit_bps = lh_unless_zero(estimate->task->rate_limit_bps);
    /* Three digits, so that the command line is the trial. */
    double step_bps = pow(10, floor(log10(pace_bps)) - 2);
    return pace_bps > (1 - LH_SAME_RATE) * limit_bps * share ? 0 : fmax(floor(pace_bps / step_bps) * step_bps, 1);
}

struct lh_workload lh_size_workload(const struct lh_estimate *estimate)
{
    const struct lh_tune_task *task = estimate->task;
    const struct lh_trial_result *at_most = estimate->qp_at_most;
    /* After a loss, go-back-N sends all that the QP had in flight again. So many small QPs waste less than a few. */
    double share = estimate->needs_pacing ? PACED_RESEND_SHARE : RESEND_SHARE;
    double qp_packets = fmax(share / estimate->path.loss, LEAST_MESSAGES);
    double qp_bytes = fmin(qp_packets * task->path.mtu, estimate->most_qp_bytes);

    struct lh_workload workload;
    if (!at_most || lh_estimate_messages(estimate, at_most) * (double)at_most->workload->size_bytes > qp_bytes) {
        workload = deepen(estimate, qp_bytes);
    } else {
        workload = multiply(estimate, at_most);
        if (workload.op == LH_OP_READ && !task->hold.size && at_most->workload->qps == task->max_qps)
            workload = enlarge_reads(estimate, workload);
    }
    workload.pacing_bps = estimate->needs_pacing ? lh_size_pacing_bps(estimate, &workload) : 0;
    return workload;
}
