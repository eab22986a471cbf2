/* What random loss costs. docs/model.md derives the formulas and gives their error. */
#pragma once

#include "bdp/pace.h"
#include "core/wire/path.h"

/* The steady time between delivered packets, over all `qps`, each of which is shaped as `qp` and has this lh_pace_ns().
 */
double lh_pace_with_loss_ns(const struct lh_path *path, const struct lh_qp_shape *qp, double lossless_ns, uint32_t qps);
