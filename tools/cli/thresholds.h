/* --min-rate and --fail-on, which turn a result into an exit status for scripts. */
#pragma once

#include "tools/cli/command.h"

/* Refuses a word of --fail-on that could never match, since that alarm would never ring. */
bool lh_thresholds_check(const struct lh_output_settings *output, struct lh_error *err);

/* False, with the reason, if the finished document crosses one. A rate that is unknown does not meet --min-rate. */
bool lh_thresholds_hold(const struct lh_output_settings *output, const json_t *document, const struct lh_view *view,
                        struct lh_error *err);
