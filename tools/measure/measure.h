/* The commands that make one measurement. */
#pragma once

#include "core/engine/run.h"
#include "tools/cli/command.h"

extern const struct lh_command lh_command_bw, lh_command_lat;
extern const struct lh_view lh_bw_view, lh_lat_view;
extern const struct lh_field lh_counter_fields[];

/* What -a measures: every power of two in this range. */
enum { LH_ALL_SIZES_FIRST = 2, LH_ALL_SIZES_LAST = 8 << 20 };

/* Fills a struct lh_run_settings: --time, --iters, --mtu. */
extern const struct lh_option lh_length_options[];

/* For what those options cannot check one by one. */
bool lh_check_length(const struct lh_call *call, const struct lh_run_settings *settings, struct lh_error *err);

/* Plots of a result's `intervals`. */
extern const struct lh_series lh_interval_rate_series[], lh_interval_rtt_series[];
