/* What one end knows when a run is over, and how the two ends' knowledge makes a result. */
#pragma once

#include "core/engine/monitor.h"
#include "core/engine/reservations.h"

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
    struct lh_sharing sharing;                                /* only the server knows it */
    bool unreachable, retries_exceeded, needs_longer_timeout; /* as its monitor has them */
};

/* With every figure unknown. */
void lh_end_result_clear(struct lh_end_result *end_result);

/* Stops the monitor. Release with lh_transfer_free(), even if it fails. */
bool lh_end_result_take(struct lh_monitor *monitor, struct lh_end_result *end_result, struct lh_error *err);

/* For the server's result: notes the sharing, and forgets the figures that other clients had a part in. */
void lh_end_result_share(struct lh_end_result *end_result, struct lh_sharing sharing);

/* Takes over the ends' transfers. */
void lh_end_results_combine(struct lh_end_result end_results[LH_END_COUNT], struct lh_run_result *result);
