/* A sender's congestion control. Another algorithm is one more row of the table in congestion.c. */
#pragma once

#include "core/wire/path.h"

struct lh_sim_qp;

/* What one QP's algorithm keeps. Zero it to start. */
struct lh_sim_congestion {
    bool slowed; /* `on_sent` and `ready_ps` are called only while an algorithm has set this */
    struct lh_dcqcn dcqcn;
    double owed_bits; /* of the last packet, which the rate has not yet paid for, */
    int64_t owed_ps;  /* at this time */
};

struct lh_sim_congestion_ops {
    void (*on_cnp)(struct lh_sim_qp *qp);
    void (*on_sent)(struct lh_sim_qp *qp, uint32_t wire_bytes);
    /* The present time if the QP may send, and otherwise the time at which to ask again. */
    int64_t (*ready_ps)(struct lh_sim_qp *qp);
};

const struct lh_sim_congestion_ops *lh_sim_congestion_ops(enum lh_congestion_control kind);
