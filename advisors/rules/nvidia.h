/* Remedies in the firmware settings of NVIDIA's NICs. Each adds nothing if the device is known to be another. */
#pragma once

#include "advisors/findings/evidence.h"
#include "advisors/findings/finding.h"
#include "bdp/recommend.h"

/* Raises the caps of evidence->path to those of the plan. */
void lh_nvidia_advise_window(const struct lh_evidence *evidence, const struct lh_plan *plan,
                             struct lh_finding *finding);

void lh_nvidia_advise_selective_repeat(const struct lh_evidence *evidence, struct lh_finding *finding);

/* Against resends by the firmware's own timer, which ignores the QP's ACK timeout. */
void lh_nvidia_advise_adaptive_timer(const struct lh_evidence *evidence, struct lh_finding *finding);

void lh_nvidia_advise_congestion_control(const struct lh_evidence *evidence, struct lh_finding *finding);
