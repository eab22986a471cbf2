#include "truth.h"

#include "check.h"
#include "core/base/append.h"
#include "core/base/numbers.h"
#include "core/wire/overhead.h"

#define FULL_SHARE 0.94
#define LEAST_GAIN 1.05

enum { LONG_ACK_TIMEOUT = 22 };

/* A run that fails has the rate that it had until then. */
static double goodput_of(const struct lh_simulation *simulation)
{
    struct lh_port *client, *server;
    struct lh_error err;
    struct lh_session *session = NULL;
    if (lh_sim_open(&simulation->path, NULL, &client, &server, &err))
        session = lh_session_open_pair(client, server, &err);
    if (!session)
        fail_msg("%s", err.cause);
    struct lh_run_result result;
    lh_session_run(session, &simulation->settings, &(struct lh_run_observer){0}, &result, &err);
    double goodput_bps = fmax(lh_run_goodput_bps(&result), 1);
    lh_run_result_free(&result);
    lh_session_close(session);
    return goodput_bps;
}

static bool clear(double *fault)
{
    bool present = *fault > 0;
    *fault = 0;
    return present;
}

/* A queue that holds whatever is sent, with a timer that waits for it. */
static bool deepen_queue(struct lh_simulation *simulation)
{
    struct lh_path *path = &simulation->path.path;
    if (path->port_bps <= path->rate_bps || path->pfc_bytes || path->queue_bytes >= UINT64_C(1) << 30)
        return false;
    path->queue_bytes = UINT64_C(1) << 30;
    if (path->loss == 0) /* a loss that only the timer finds would cost all of a long one */
        simulation->settings.ack_timeout = LONG_ACK_TIMEOUT;
    return true;
}

/* False if the simulation has no such cause. */
static bool lift(struct lh_simulation *simulation, enum lh_limit limit)
{
    struct lh_sim_path *sim = &simulation->path;
    struct lh_path *path = &sim->path;
    struct lh_workload *workload = &simulation->settings.workload;
    switch (limit) {
    case LH_LIMIT_NIC_WINDOW:
        if (!path->window_packets)
            return false;
        /* A READ is answered whole, so a window that is smaller counts as one message. */
        if (workload->op == LH_OP_READ)
            path->window_packets =
                LH_MAX(path->window_packets, (uint32_t)lh_message_packets(workload->size_bytes, path->mtu));
        sim->cm_window *= 2;
        path->window_packets *= 2;
        return true;
    case LH_LIMIT_SEND_QUEUE:
        path->max_requests *= 2;
        workload->depth *= 2;
        return true;
    case LH_LIMIT_READ_DEPTH:
        sim->max_read_depth *= 2;
        if (workload->depth >= workload->read_depth) /* each outstanding READ takes a place in the send queue */
            workload->depth = LH_MAX(workload->depth, 2 * workload->read_depth);
        workload->read_depth *= 2;
        return workload->op == LH_OP_READ;
    case LH_LIMIT_SENDER:
        simulation->settings.rate_limit_bps *= 2;
        return simulation->settings.rate_limit_bps > 0;
    case LH_LIMIT_LOSS: {
        bool lossy = path->loss > 0 || sim->ack_loss > 0;
        path->loss = sim->ack_loss = 0;
        return deepen_queue(simulation) || lossy;
    }
    case LH_LIMIT_REORDERING:
        return clear(&sim->reorder);
    case LH_LIMIT_EARLY_RESEND: {
        bool timed = sim->adaptive_ns > 0 || simulation->settings.ack_timeout > 0;
        sim->adaptive_ns = 0;
        simulation->settings.ack_timeout = timed ? LONG_ACK_TIMEOUT : 0;
        return timed;
    }
    case LH_LIMIT_RECEIVER_NOT_READY:
        return clear(&path->rnr);
    case LH_LIMIT_CONGESTION:
        sim->path.congestion_control = LH_CONGESTION_NONE;
        return path->marks > 0 || path->ecn.min_bytes > 0;
    case LH_LIMIT_PAUSE:
        return clear(&path->pause);
    default:
        return false;
    }
}

/* `one` and `other` may be the same. */
static double gain_of(const struct lh_simulation *simulation, enum lh_limit one, enum lh_limit other,
                      double goodput_bps)
{
    struct lh_simulation lifted = *simulation;
    if (!lift(&lifted, one) || (other != one && !lift(&lifted, other)))
        return 0;
    return goodput_of(&lifted) / goodput_bps;
}

struct truth truth_of(const struct lh_simulation *simulation)
{
    const struct lh_workload *workload = &simulation->settings.workload;
    struct truth truth = {.goodput_bps = goodput_of(simulation)};
    struct lh_path path = simulation->path.path;
    path.mtu = simulation->settings.mtu ? simulation->settings.mtu : path.mtu;
    path.rate_bps -= path.other_bps;
    double share = truth.goodput_bps / lh_line_goodput_bps(&path, workload->op, workload->size_bytes);
    /* A rate is measured to 1%, so one that near the threshold is on both sides of it. */
    if (share >= FULL_SHARE - 0.01)
        truth.limits = lh_limit_bit(LH_LIMIT_LINK);
    if (share >= FULL_SHARE + 0.01)
        return truth;

    /* A queue that does no harm now should not hide what a higher cap gains. */
    struct lh_simulation roomy = *simulation;
    if (deepen_queue(&roomy) && goodput_of(&roomy) < LEAST_GAIN * truth.goodput_bps)
        simulation = &roomy;
    double gains[LH_LIMIT_COUNT], best = 0;
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++) {
        gains[limit] = gain_of(simulation, limit, limit, truth.goodput_bps);
        best = fmax(best, gains[limit]);
    }
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++) {
        if (gains[limit] >= fmax(LEAST_GAIN, sqrt(best)))
            truth.limits |= lh_limit_bit(limit);
        for (enum lh_limit other = 0; best < LEAST_GAIN && other < limit; other++)
            if (gain_of(simulation, limit, other, truth.goodput_bps) >= LEAST_GAIN)
                truth.limits |= lh_limit_bit(limit) | lh_limit_bit(other);
    }
    return truth;
}

struct limit_list limit_list_of(uint32_t limits)
{
    struct limit_list list = {""};
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++)
        if (limits & lh_limit_bit(limit))
            lh_append(list.text, sizeof list.text, "%s%s", list.text[0] ? "," : "", lh_limit_name(limit));
    return list;
}
