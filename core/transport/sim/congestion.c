#include "core/transport/sim/congestion.h"

#include "core/base/numbers.h"
#include "core/transport/sim/network.h"

#define PS_PER_S 1e12

static struct lh_dcqcn_nic nic_of(const struct lh_sim_qp *qp)
{
    const struct lh_path *path = &qp->nic->network->path.path;
    return (struct lh_dcqcn_nic){lh_path_dcqcn(path), path->port_bps};
}

static double now_ns(const struct lh_sim_qp *qp)
{
    return (double)qp->nic->network->now_ps / LH_SIM_PS_PER_NS;
}

/* Pays for the last packet at the rate that has held since, and then lets the timer change that rate. */
static void catch_up(struct lh_sim_qp *qp)
{
    struct lh_sim_congestion *state = &qp->congestion;
    int64_t now_ps = qp->nic->network->now_ps;
    double paid_bits = state->dcqcn.rate_bps * (double)(now_ps - state->owed_ps) / PS_PER_S;
    lh_dcqcn_advance(&state->dcqcn, nic_of(qp), now_ns(qp));
    state->slowed = state->dcqcn.rate_bps != 0;
    state->owed_bits = state->slowed ? fmax(state->owed_bits - paid_bits, 0) : 0;
    state->owed_ps = now_ps;
}

static void dcqcn_on_cnp(struct lh_sim_qp *qp)
{
    catch_up(qp);
    lh_dcqcn_on_cnp(&qp->congestion.dcqcn, nic_of(qp), now_ns(qp));
    qp->congestion.slowed = true;
}

static void dcqcn_on_sent(struct lh_sim_qp *qp, uint32_t wire_bytes)
{
    qp->congestion.owed_bits = 8.0 * wire_bytes;
    lh_dcqcn_on_sent(&qp->congestion.dcqcn, nic_of(qp), wire_bytes);
}

static int64_t dcqcn_ready_ps(struct lh_sim_qp *qp)
{
    catch_up(qp);
    const struct lh_sim_congestion *state = &qp->congestion;
    if (state->owed_bits < 1)
        return state->owed_ps;
    double raise_ps = (state->dcqcn.raise_due_ns - now_ns(qp)) * LH_SIM_PS_PER_NS;
    return state->owed_ps + (int64_t)ceil(fmin(state->owed_bits / state->dcqcn.rate_bps * PS_PER_S, raise_ps));
}

static void ignore_cnp(struct lh_sim_qp *qp)
{
    (void)qp;
}

const struct lh_sim_congestion_ops *lh_sim_congestion_ops(enum lh_congestion_control kind)
{
    static const struct lh_sim_congestion_ops algorithms[] = {
        [LH_CONGESTION_DCQCN] = {dcqcn_on_cnp, dcqcn_on_sent, dcqcn_ready_ps},
        [LH_CONGESTION_NONE] = {ignore_cnp},
    };
    return &algorithms[kind];
}
