#include "advisors/tune/sizing.h"

#include "core/base/numbers.h"

/* Up to the next number with four significant bits: 1,664 rather than 1,601. */
static uint32_t round_up(double count)
{
    uint32_t whole = LH_MAX(LH_MIN(lh_to_u32(ceil(count)), LH_DEPTH_MAX), 1);
    uint32_t step = UINT32_C(1) << (LH_MAX(lh_log2_up(whole), 4) - 4);
    return (uint32_t)lh_divide_up(whole, step) * step;
}

static uint32_t most_outstanding(const struct lh_tune_task *task)
{
    return lh_outstanding_messages(&(struct lh_workload){
        .op = task->start.op,
        .depth = task->hold.depth ? task->start.depth : task->max_depth,
        .read_depth = task->hold.read_depth ? task->start.read_depth : task->max_read_depth,
    });
}

void lh_set_outstanding(const struct lh_tune_task *task, struct lh_workload *workload, double messages)
{
    uint32_t count = LH_MIN(round_up(messages), most_outstanding(task));
    workload->depth = task->hold.depth ? task->start.depth : count;
    if (workload->op == LH_OP_READ)
        workload->read_depth = task->hold.read_depth ? task->start.read_depth : count;
}

static double messages_for(const struct lh_reading *reading, const struct lh_workload *workload, double rate_bps)
{
    return rate_bps / lh_reading_one_message_bps(reading, workload);
}

static uint32_t within_bound(const struct lh_tune_task *task, const struct lh_aim *aim, double qps)
{
    return LH_MIN(LH_MAX(lh_to_u32(ceil(qps)), LH_MAX(aim->least_qps, task->start.qps)), task->max_qps);
}

static struct lh_workload multiply(const struct lh_reading *reading, const struct lh_aim *aim)
{
    const struct lh_point *unit = reading->unit;
    struct lh_workload workload = unit->trial->asked.workload;
    double qp_bps = unit->rate_bps / unit->workload->qps;
    workload.qps = within_bound(reading->task, aim, aim->rate_bps / qp_bps);

    /* Twice what the window holds keeps it full. Where whole QPs overshoot, the depth must hold them back. */
    double messages = exp2(ceil(log2(fmax(1.9 * unit->messages, 2))));
    if (unit->state == LH_STATE_HINDERED || messages > lh_outstanding_messages(&workload))
        messages = lh_outstanding_messages(&workload);
    if (workload.qps * qp_bps > 1.15 * aim->offer_bps)
        messages = fmin(messages, messages_for(reading, &workload, aim->offer_bps));
    lh_set_outstanding(reading->task, &workload, messages);
    return workload;
}

/* As the model advises: a deeper queue first, then larger messages, then more QPs. */
static struct lh_workload deepen(const struct lh_reading *reading, const struct lh_aim *aim)
{
    const struct lh_tune_task *task = reading->task;
    struct lh_workload workload = task->start;
    workload.qps = within_bound(task, aim, 1);
    uint64_t max_size_bytes = reading->burst_bytes ? reading->burst_bytes : task->max_size_bytes;
    if (!task->hold.size)
        workload.size_bytes = LH_MIN(workload.size_bytes, max_size_bytes);
    double most = fmin(most_outstanding(task), lh_unless_zero(reading->caps.max_requests));
    while (!task->hold.size && messages_for(reading, &workload, aim->offer_bps) > most &&
           2 * workload.size_bytes <= max_size_bytes)
        workload.size_bytes *= 2;
    if (messages_for(reading, &workload, aim->offer_bps) > most)
        workload.qps = within_bound(task, aim, workload.qps * messages_for(reading, &workload, aim->rate_bps) / most);
    lh_set_outstanding(task, &workload, fmin(messages_for(reading, &workload, aim->offer_bps), most));
    return workload;
}

static struct lh_workload spread_thin(const struct lh_reading *reading, const struct lh_aim *aim)
{
    const struct lh_tune_task *task = reading->task;
    struct lh_workload workload = task->start;
    while (!task->hold.size && workload.size_bytes >= 2 * (uint64_t)task->path.mtu &&
           4 * (double)lh_message_packets(workload.size_bytes, task->path.mtu) > aim->most_packets)
        workload.size_bytes /= 2;
    double packets = (double)lh_message_packets(workload.size_bytes, task->path.mtu);
    lh_set_outstanding(task, &workload,
                       fmin(floor(aim->most_packets / packets), lh_unless_zero(reading->caps.max_requests)));
    double qps = workload.qps * messages_for(reading, &workload, aim->offer_bps) / lh_outstanding_messages(&workload);
    workload.qps = within_bound(task, aim, qps);
    if (qps > workload.qps)
        lh_set_outstanding(task, &workload, messages_for(reading, &workload, aim->offer_bps));
    return workload;
}

struct lh_workload lh_size_for(const struct lh_reading *reading, const struct lh_aim *aim)
{
    if (aim->most_packets > 0)
        return spread_thin(reading, aim);
    return reading->unit ? multiply(reading, aim) : deepen(reading, aim);
}
