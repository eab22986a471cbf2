/* Finds which earlier requests a body must wait for, and which lanes carry it. */
#pragma once

#include "preload/stripe/stripe.h"

enum lh_plan_result { LH_PLAN_STRIPE, LH_PLAN_PASS, LH_PLAN_LATER /* when the kind of a key is known */ };

/* For request number `cutting`. It sets `plan` and `map` only for LH_PLAN_STRIPE. */
enum lh_plan_result lh_plan_make(const struct lh_stripe *stripe, struct lh_stripe_plan *plan, struct lh_lane_map *map);

/* Spreads a body over all the lanes that there are now. `reuses` is as in the plan. */
struct lh_lane_map lh_plan_map(const struct lh_stripe *stripe, uint32_t body_bytes, bool reuses);
