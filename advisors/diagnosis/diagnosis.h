/* The one place that names a limit. docs/findings.md describes the method. */
#pragma once

#include <stddef.h>

#include "advisors/diagnosis/bounds.h"

struct lh_diagnosis {
    struct lh_verdict verdict;
    /* That of the observation, with what the verdict adds: the window, the depth or the link's rate where that is the
     * limit or was measured, what was in flight, and the shares of time. It is ready for lh_rules_apply(). */
    struct lh_evidence evidence;
    struct lh_path_bounds path; /* what all the observations together say of the path */
};

/*
 * Names the limit of `observations[subject]`. The others are other workloads on the same path, and narrow down its
 * window, its cap on requests and its rate. The QPs of all of them must have been connected in the same way.
 */
struct lh_diagnosis lh_diagnose_among(const struct lh_observation *observations, size_t count, size_t subject);

/* The same, for judging many in turn: `path` is lh_path_bounds_of() the same observations. */
struct lh_diagnosis lh_diagnose_on(const struct lh_path_bounds *path, const struct lh_observation *observations,
                                   size_t count, size_t subject);

static inline struct lh_diagnosis lh_diagnose(const struct lh_observation *observation)
{
    return lh_diagnose_among(observation, 1, 0);
}
