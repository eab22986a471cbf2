/* In which gaps between a flow's bursts the tap, and the slowest link, had nothing to carry. */
#pragma once

#include "capture/inference/rates.h"

/* Sets each burst's `quiet_ns`, `idle_ns`, `drained` and `repairing`. The times are those of lh_rates_measure(). */
void lh_gaps_mark(struct lh_log_index *log, const struct lh_path_rates *rates, double least_ack_ns, double noise_ns);
