/* What random loss and RNR NAKs cost, where no queue overflows. docs/model.md derives the formulas. */
#pragma once

#include "bdp/load.h"

struct lh_recovery_cost {
    double pace_ns;       /* the steady time between delivered packets, over all QPs */
    double stalled_share; /* of a QP's time, in which it waits for the ACK timeout */
};

struct lh_recovery_cost lh_recovery_of(const struct lh_path *path, const struct lh_load *load);

/* The share of losses that no NAK mends, and that wait for the ACK timeout. */
double lh_timeout_share(const struct lh_path *path, const struct lh_load *load);

/* The share of the link that goes to copies of packets that were never lost. */
double lh_needless_resend_share(const struct lh_path *path, const struct lh_load *load);
