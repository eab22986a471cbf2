/* `longhaul accept`: its steps, and its result. */
#pragma once

#include "advisors/accept/checks.h"
#include "tools/accept/link.h"

extern const struct lh_command lh_command_accept;
extern const struct lh_view lh_accept_view;

/*
 * Makes every measurement, with `start` as the first trial's settings, and chooses the soak's length if `criteria` has
 * none. A step that fails leaves its cause with its run. It ends early after Ctrl-C, or if the link is lost. It fails
 * only if no pair could even connect.
 */
bool lh_accept_measure(struct lh_accept_link *link, const struct lh_run_settings *start,
                       struct lh_accept_criteria *criteria, struct lh_error *err);

/* The keys that one pair and a mesh share; see docs/schema/accept.json. A new reference, or NULL. */
json_t *lh_json_accept(const struct lh_accept_criteria *criteria, const struct lh_accept_measured *measured,
                       const struct lh_checks *checks, bool interrupted);
