#include "core/wire/dcqcn.h"

#include "core/base/numbers.h"

#define NS_PER_US 1e3
#define BPS_PER_MBPS 1e6
#define ALPHA_ONE 1024.0
#define BLOCK_BYTES 64.0

/* A raise halves the way to the target and so never ends. The NIC keeps whole Mb/s, which does end it. */
#define RATE_STEP_BPS BPS_PER_MBPS

const struct lh_dcqcn_settings lh_dcqcn_defaults = {
    .clamp_tgt_rate_after_time_inc = 1,
    .rpg_time_reset = 300,
    .rpg_byte_reset = 32767,
    .rpg_threshold = 1,
    .rpg_ai_rate = 5,
    .rpg_hai_rate = 50,
    .rpg_gd = 11,
    .rpg_min_dec_fac = 50,
    .rpg_min_rate = 1,
    .dce_tcp_g = 1019,
    .dce_tcp_rtt = 1,
    .rate_reduce_monitor_period = 4,
    .initial_alpha_value = 1023,
    .min_time_between_cnps = 4,
};

/* The first stage only goes back toward the target. The second and the third move the target too. */
static void raise_rate(struct lh_dcqcn *qp, struct lh_dcqcn_nic nic)
{
    const struct lh_dcqcn_settings *settings = nic.settings;
    uint32_t stage = qp->raises++ / settings->rpg_threshold;
    double step_mbps = stage == 0 ? 0 : stage == 1 ? settings->rpg_ai_rate : settings->rpg_hai_rate;
    qp->target_bps = fmin(qp->target_bps + step_mbps * BPS_PER_MBPS, nic.port_bps);
    qp->rate_bps = (qp->rate_bps + qp->target_bps) / 2;
    if (qp->rate_bps > nic.port_bps - RATE_STEP_BPS)
        qp->rate_bps = 0;
}

void lh_dcqcn_advance(struct lh_dcqcn *qp, struct lh_dcqcn_nic nic, double now_ns)
{
    while (qp->rate_bps != 0 && now_ns >= qp->raise_due_ns) {
        qp->raise_due_ns += nic.settings->rpg_time_reset * NS_PER_US;
        qp->clamps |= nic.settings->clamp_tgt_rate_after_time_inc != 0;
        raise_rate(qp, nic);
    }
}

void lh_dcqcn_on_sent(struct lh_dcqcn *qp, struct lh_dcqcn_nic nic, double bytes)
{
    double due_bytes = nic.settings->rpg_byte_reset * BLOCK_BYTES;
    qp->sent_bytes += bytes;
    while (qp->rate_bps != 0 && qp->sent_bytes >= due_bytes) {
        qp->sent_bytes -= due_bytes;
        qp->clamps = true;
        raise_rate(qp, nic);
    }
}

/* Alpha has decayed in every period since the last CNP, and gains in this one. */
static void update_alpha(struct lh_dcqcn *qp, const struct lh_dcqcn_settings *settings, double now_ns)
{
    double period_ns = settings->dce_tcp_rtt * NS_PER_US;
    double periods = floor(now_ns / period_ns) - floor(qp->cnp_ns / period_ns);
    if (periods > 0)
        qp->alpha = qp->alpha * pow(settings->dce_tcp_g / ALPHA_ONE, periods) + (ALPHA_ONE - settings->dce_tcp_g);
    qp->cnp_ns = now_ns;
}

void lh_dcqcn_on_cnp(struct lh_dcqcn *qp, struct lh_dcqcn_nic nic, double now_ns)
{
    const struct lh_dcqcn_settings *settings = nic.settings;
    if (qp->rate_bps == 0) {
        double first_bps = fmin(lh_unless_zero(settings->rate_to_set_on_first_cnp * BPS_PER_MBPS), nic.port_bps);
        *qp = (struct lh_dcqcn){
            .rate_bps = first_bps, .target_bps = first_bps, .alpha = settings->initial_alpha_value, .cnp_ns = now_ns};
    } else {
        update_alpha(qp, settings, now_ns);
        if (now_ns - qp->cut_ns < settings->rate_reduce_monitor_period * NS_PER_US)
            return;
    }
    if (qp->clamps || settings->clamp_tgt_rate)
        qp->target_bps = qp->rate_bps;
    double kept = fmax(1 - ldexp(qp->alpha, -(int)settings->rpg_gd), settings->rpg_min_dec_fac / 100.0);
    qp->rate_bps = fmax(qp->rate_bps * kept, fmin(settings->rpg_min_rate * BPS_PER_MBPS, nic.port_bps));
    qp->cut_ns = now_ns;
    qp->raise_due_ns = now_ns + settings->rpg_time_reset * NS_PER_US;
    qp->sent_bytes = 0;
    qp->raises = 0;
    qp->clamps = false;
}
