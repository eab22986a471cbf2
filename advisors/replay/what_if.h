/* Simulates a fitted capture as it was, and then with something changed. */
#pragma once

#include "advisors/findings/finding.h"
#include "advisors/replay/fit.h"
#include "core/base/progress.h"

/* A zero changes nothing, but for the loss, which is then unknown. */
struct lh_changes {
    struct lh_workload workload; /* but for its operation */
    struct lh_path path;         /* its rate, round trip, MTU, window and loss */
};

struct lh_outcome {
    struct lh_scenario scenario;
    double goodput_bps;       /* simulated */
    double model_goodput_bps; /* for comparison; it knows nothing of reordering or adaptive timers */
    double in_flight_packets; /* the most, on one QP */
    enum lh_limit limit;
    bool corrected; /* the goodput was lowered by as much as the fit is too high */
};

struct lh_what_if {
    double observed_bps;
    struct lh_error refusal; /* if its cause is set, there is no prediction */
    struct lh_fit fit;       /* of no scenarios, if the capture was too thin */
    struct lh_outcome unchanged;
    size_t count; /* of predictions: two if they differ by what the capture could not tell; the one to go by first */
    struct lh_outcome predicted[2];
    bool undecided; /* the capture favours neither, and the first is the lower */
};

/* False only if the simulator failed. A capture that cannot be fitted leaves a refusal. */
bool lh_what_if(const struct lh_evidence *evidence, const struct lh_verdict *verdict, double burst_bps,
                const struct lh_changes *changes, const struct lh_progress *progress, struct lh_what_if *what_if,
                struct lh_error *err);

/* A prediction from a fit that is further off than this is a warning. */
#define LH_POOR_FIT 0.10

/* The unchanged fit's rate over the observed one, less 1. */
static inline double lh_fit_error(const struct lh_what_if *what_if)
{
    return what_if->unchanged.goodput_bps / what_if->observed_bps - 1;
}

/* Whether the prediction rests on a guess at this setting, which no change has replaced. */
bool lh_assumption_stands(const struct lh_what_if *what_if, const struct lh_changes *changes, enum lh_setting setting);

/* `prediction` and the finding of its limit, or `no-prediction`. */
void lh_what_if_findings(const struct lh_what_if *what_if, const struct lh_changes *changes,
                         struct lh_findings *findings);
