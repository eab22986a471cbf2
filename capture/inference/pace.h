/* How fast the two hosts' packets go when they go, against which a gap is idle or only another QP's turn. */
#pragma once

#include "capture/inference/downstream.h"

/* A wire that carries this much of what it can is not idle. */
#define LH_FULL 0.95

/* Rates are wire bytes per ns, of the whole route; 0 is not known. */
struct lh_pace {
    double burst_rate;    /* past the tap, within bursts */
    double peak_rate;     /* the fastest that lasts */
    double delivery_rate; /* as ACKs that follow closely show it: the bottleneck's */
    bool unbroken;        /* that rate was kept over the whole log, so that a gap a little below it is jitter */
    bool saturated;       /* the ACKs show a bottleneck ahead that hardly ever idled */
    struct lh_downstream downstream;
};

/* Also marks the bursts whose gap is busy, paused or holds a repair. */
struct lh_pace lh_pace_measure(struct lh_trace *trace);

/* Sets what the ACKs show of the bottleneck. `upstream_ns` is 0 if it is not known. */
void lh_pace_measure_delivery(struct lh_pace *pace, const struct lh_trace *trace, int64_t upstream_ns);

/* What was delivered from the first ACK to the last, over that time; or unknown. */
double lh_pace_mean_rate(const struct lh_trace *trace);

/* The fraction of the bottleneck's rate that was delivered from one ACK to a later one; or unknown. */
double lh_pace_use(const struct lh_pace *pace, const struct lh_ack *from, const struct lh_ack *to);

/* Whether a queue ahead, however shallow, kept the bottleneck busy through the gap before a burst. `ack` is the first
 * for that burst, or NULL. */
bool lh_pace_bridges(const struct lh_pace *pace, const struct lh_trace *trace, const struct lh_ack *ack,
                     int64_t gap_ns);

/* In an opening log, the first ACK's half-loop without the time that its packet stood behind its own burst; 0 if that
 * cannot be told. */
int64_t lh_pace_bare_downstream_ns(const struct lh_pace *pace, const struct lh_trace *trace);

/* Whether a wire rate is that of Ethernet or InfiniBand. */
bool lh_is_link_rate(double rate_bps);
