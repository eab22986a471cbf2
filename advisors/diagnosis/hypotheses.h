/* The table of hypotheses: each asks the path model whether one limit would give what was observed. */
#pragma once

#include "advisors/diagnosis/bounds.h"

enum lh_fit {
    LH_FIT_REFUTED,
    LH_FIT_POSSIBLE,  /* with some value of what is not known */
    LH_FIT_USUAL,     /* with a value that real NICs, links and programs often have */
    LH_FIT_PREDICTED, /* by what is known */
    LH_FIT_CERTAIN,   /* whatever else fits too */
};

/* One observation, and all that is known of its path. */
struct lh_question {
    const struct lh_observation *observation;
    struct lh_path_bounds path;
    const struct lh_observation *others; /* it may be among them */
    size_t other_count;
};

struct lh_fits {
    enum lh_fit of[LH_LIMIT_COUNT];
    double time_share[LH_LIMIT_COUNT]; /* the likeliest cost of each delay */
    bool by_max_requests;              /* `send-queue` stands for the NIC's cap on requests */
};

struct lh_fits lh_hypotheses_try(const struct lh_question *question);

/* The window that real NICs have and that would give the observed goodput, or 0. */
uint32_t lh_usual_window_that_fits(const struct lh_question *question);
