/* Inside advisors/rules: remedies that put more in flight, each with the rate that the model expects of it. */
#pragma once

#include "advisors/rules/rule.h"
#include "bdp/ways.h"

/* Completes the evidence so that the model can work on it. False if too much is unknown. */
bool lh_fill_complete(const struct lh_case *c, struct lh_evidence *complete);

/* Adds a remedy for each way that helps; or only for those that give no QP more in flight, such as more QPs. */
void lh_fill_advise(const struct lh_case *c, struct lh_finding *finding);
void lh_fill_advise_more_qps(const struct lh_case *c, struct lh_finding *finding);

/* Adds the remedy of raising the read depth to what most NICs allow. */
void lh_fill_advise_read_depth(const struct lh_case *c, struct lh_finding *finding);

/* For a workload that the model says fills the link: the recommended one, which may keep less in flight. */
void lh_fill_advise_full_link(const struct lh_evidence *evidence, struct lh_finding *finding);
