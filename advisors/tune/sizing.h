/* The least settings that should reach a rate, by what the trials have shown of one QP. */
#pragma once

#include "advisors/tune/reading.h"

/* Rates are on the wire. */
struct lh_aim {
    double rate_bps;     /* the QPs must be able to carry this, */
    double offer_bps;    /* and their send queues to offer this */
    uint32_t least_qps;  /* may be 0 */
    double most_packets; /* in flight on a QP, as far as the bound on QPs allows; 0 is any number */
};

/* It keeps what the task holds and stays within its bounds, so the result may fall short. */
struct lh_workload lh_size_for(const struct lh_reading *reading, const struct lh_aim *aim);

/* Lets each QP have so many messages outstanding, or as many as it may. */
void lh_set_outstanding(const struct lh_tune_task *task, struct lh_workload *workload, double messages);
