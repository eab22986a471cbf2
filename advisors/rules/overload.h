/* Inside advisors/rules: limits that the model foresees, where the other rules speak of events that were counted. */
#pragma once

#include "advisors/rules/rule.h"

/* Adds the verdict's finding. False, with nothing added, if the prediction's limit is not one of these. */
bool lh_rule_overload(const struct lh_case *c, const struct lh_prediction *prediction);

/* Warns of an ACK timeout below the round trip, where the resends that it causes are not the limit. */
void lh_rule_short_timeout(const struct lh_case *c, const struct lh_prediction *prediction);
