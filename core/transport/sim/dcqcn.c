#include "core/transport/sim/dcqcn.h"

#include "core/base/numbers.h"

/* The mlxconfig defaults RPG_TIME_RESET, RPG_AI_RATE, RPG_HAI_RATE and RPG_MIN_RATE. */
#define RAISE_EVERY_PS INT64_C(300000000)
#define SMALL_STEP_BPS 5e6
#define LARGE_STEP_BPS 50e6
#define LEAST_RATE_BPS 1e6

#define ALPHA_GAIN (1.0 / 32)
#define RECOVERED 0.999

/* After a cut, so many raises only approach the old rate, and as many more take the small step. */
enum { STAGE_RAISES = 5 };

void lh_dcqcn_on_cnp(struct lh_dcqcn *dcqcn, double port_bps, int64_t now_ps)
{
    if (lh_dcqcn_rate_bps(dcqcn, port_bps, now_ps) == 0)
        *dcqcn = (struct lh_dcqcn){.rate_bps = port_bps, .alpha = 1};
    else if (now_ps - dcqcn->cut_ps < LH_DCQCN_CNP_GAP_PS)
        return;
    dcqcn->target_bps = dcqcn->rate_bps;
    dcqcn->rate_bps = fmax(dcqcn->rate_bps * (1 - dcqcn->alpha / 2), fmin(LEAST_RATE_BPS, port_bps));
    dcqcn->alpha += (1 - dcqcn->alpha) * ALPHA_GAIN;
    dcqcn->cut_ps = dcqcn->raised_ps = now_ps;
    dcqcn->raises = 0;
}

double lh_dcqcn_rate_bps(struct lh_dcqcn *dcqcn, double port_bps, int64_t now_ps)
{
    while (dcqcn->rate_bps != 0 && now_ps - dcqcn->raised_ps >= RAISE_EVERY_PS) {
        dcqcn->raised_ps += RAISE_EVERY_PS;
        dcqcn->alpha *= 1 - ALPHA_GAIN;
        if (++dcqcn->raises > STAGE_RAISES)
            dcqcn->target_bps += dcqcn->raises > 2 * STAGE_RAISES ? LARGE_STEP_BPS : SMALL_STEP_BPS;
        dcqcn->target_bps = fmin(dcqcn->target_bps, port_bps);
        dcqcn->rate_bps = (dcqcn->rate_bps + dcqcn->target_bps) / 2;
        if (dcqcn->rate_bps >= RECOVERED * port_bps)
            dcqcn->rate_bps = 0;
    }
    return dcqcn->rate_bps;
}
