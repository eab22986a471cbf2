/* Turns what a capture showed into a path and a workload that can be simulated, and says what it had to assume. */
#pragma once

#include <stddef.h>

#include "advisors/findings/evidence.h"
#include "core/transport/sim/sim_path.h"

/* The bounds of the chance of a mark, or of an RNR NAK, that a fit may have. */
#define LH_LEAST_CHANCE 1e-6
#define LH_MOST_CHANCE 0.9

/* One explanation of a capture. */
struct lh_scenario {
    struct lh_sim_path path;
    struct lh_workload workload;
    double offered_bps;    /* all that the application has to send; 0 if it always has more */
    enum lh_limit ceiling; /* what it takes the most in flight for; unknown if no ceiling was met */
};

/* What the capture may not show. A change of the same setting makes the assumption matter only to the fit. */
enum lh_setting {
    LH_SETTING_RATE,
    LH_SETTING_RTT,
    LH_SETTING_WINDOW,
    LH_SETTING_DEPTH,
    LH_SETTING_READ_DEPTH,
    LH_SETTING_ACK_EVERY,
    LH_SETTING_MTU,
    LH_SETTING_LOSS,
    LH_SETTING_OFFERED,
    LH_SETTING_ADAPTIVE,
    LH_SETTING_MARKS,
    LH_SETTING_RNR,
    LH_SETTING_COUNT,
};

/* The names of the values above, in order. */
extern const char *const lh_setting_names[LH_SETTING_COUNT];

struct lh_fit {
    size_t count; /* two if the window and the workload's own depth would give the same packets; the likelier first */
    struct lh_scenario scenarios[2];
    char assumed[LH_SETTING_COUNT][200]; /* a sentence for each setting that is a guess; otherwise empty */
};

/* `burst_bps` is the wire rate within messages, or unknown. The error says why the evidence is too thin. */
bool lh_fit(const struct lh_evidence *seen, const struct lh_verdict *verdict, double burst_bps, struct lh_fit *fit,
            struct lh_error *err);
