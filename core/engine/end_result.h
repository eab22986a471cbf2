/* What one end knows when a run is over, and how the two ends' knowledge makes a result. */
#pragma once

#include "core/engine/monitor.h"

/* The data that came to this end. Unknown where it cannot tell. */
struct lh_receipts {
    double messages;
    double goodput_bps; /* from the first arrival to the last */
    double checked_messages, corrupt_messages;
};

struct lh_end_result {
    struct lh_transfer transfer; /* of this end's requests, without intervals */
    struct lh_receipts receipts;
    struct lh_counters counters; /* how far each rose */
    struct lh_ece ece;
    bool unreachable;
};

/* With every figure unknown. */
void lh_end_result_clear(struct lh_end_result *end_result);

/* Stops the monitor. `before` is the counters at its start. Release with lh_transfer_free(), even if it fails. */
bool lh_end_result_take(struct lh_monitor *monitor, const struct lh_counters *before, struct lh_end_result *end_result,
                        struct lh_error *err);

/* Reads the port's counters again, and keeps how far each has risen. */
void lh_port_counter_rises(struct lh_port *port, const struct lh_counters *before, struct lh_counters *rises);

/* Takes over the ends' transfers. */
void lh_end_results_combine(struct lh_end_result end_results[LH_END_COUNT], struct lh_run_result *result);
