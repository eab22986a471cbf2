/* The steady rate of a run, and how well it is known, from what its workers have counted. */
#pragma once

#include "core/engine/workers.h"

/* Over the QPs of some workers. Times are since the start of the run. */
struct lh_qp_totals {
    uint64_t posted, completed;
    int64_t all_began_ns;  /* the latest of the first completions */
    int64_t all_lasted_ns; /* the earliest of the last completions */
    int64_t last_ns;
    int64_t busy_ns;
    int64_t longest_wait_ns; /* between two completions of a QP */
    int64_t open_wait_ns;    /* the longest of the waits that were still going on at `end_ns` */
    int64_t end_ns;
    uint32_t worker_count;
    double losses;     /* this and the next are for the caller to fill in */
    bool lost_packets; /* also if only the ACK timer showed it */
};

/* Of the first `worker_count` workers. While the other threads run, only worker 0 may be read. */
struct lh_qp_totals lh_qp_totals_of(const struct lh_workers *workers, uint32_t worker_count, int64_t end_ns);

/* How often a sender went back for a lost packet, by the rises of its port's counters; 0 if they do not tell. */
double lh_losses_counted(const struct lh_counters *rises, enum lh_op op);

/* The last packet of a burst leaves no gap when it is lost, so this takes in the ACK timer too. */
bool lh_counters_show_loss(const struct lh_counters *rises, enum lh_op op);

/* Either may be unknown, if the run was too short. */
struct lh_rate {
    double goodput_bps;
    double margin_bps; /* half the width of a 95% confidence interval */
};

/* If `path_died`, the rate is that before the last stall. Otherwise that stall counts like any other. */
struct lh_rate lh_steady_rate(const struct lh_workers *workers, const struct lh_qp_totals *totals, bool path_died);
