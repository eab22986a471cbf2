/* Counts the packets of one half of a QP from readings of its PSN, which wraps, and which a resend steps back. */
#pragma once

#include "core/base/numbers.h"
#include "core/host/qps.h"
#include "core/host/traffic.h"

/* What a whole port has carried, and how far the PSNs of all its QPs have risen. */
struct lh_port_totals {
    struct lh_traffic traffic;
    double psns[LH_QP_HALVES];
};

struct lh_port_totals lh_port_totals_between(const struct lh_port_totals *from, const struct lh_port_totals *to);

/*
 * Raises `*highest` to `psn`, and gives how far. A PSN that is a little behind is a resend, and gives 0. Between two
 * readings a QP can send seven eighths of all PSNs.
 */
uint32_t lh_psn_advance(uint32_t *highest, uint32_t psn);

/* One reading that found a QP to have moved. */
struct lh_track_mark {
    int64_t at_ns;
    double packets;
    struct lh_port_totals port;
};

/*
 * Zero it to start. A QP starts and stops between two readings, so the first move does not count, nor does the last
 * once the QP has stopped. That also leaves out a first move during which the PSN went all the way round.
 */
struct lh_psn_track {
    int64_t read_ns;
    uint64_t moves;
    bool moving;             /* at the last reading */
    double latest_rate;      /* packets a second, from the reading before the last move to that move */
    double largest_move;     /* in packets, but for the first */
    int64_t longest_wait_ns; /* the most that it can have stood still between two moves */
    int64_t still_from_ns;   /* the reading before the last move */
    struct lh_track_mark first, recent, before_last, last;
};

/* Takes a reading at which the QP had sent `packets` more than at the one before. */
void lh_psn_track_add(struct lh_psn_track *track, int64_t now_ns, double packets, const struct lh_port_totals *port);

/* Starts the recent span anew, from the last move. */
void lh_psn_track_restart_recent(struct lh_psn_track *track);

struct lh_track_span {
    int64_t start_ns, end_ns;
    double packets; /* 0 if the QP was not busy */
    double longest_wait_ns;
    double error; /* the fraction by which bursts may have put the rate off */
    struct lh_port_totals port;
};

/* From the first move, or else from lh_psn_track_restart_recent(). */
struct lh_track_span lh_psn_track_span(const struct lh_psn_track *track, bool recent);

static inline double lh_span_packets_per_second(const struct lh_track_span *span)
{
    return span->packets > 0 ? 1e9 * span->packets / (double)(span->end_ns - span->start_ns) : 0;
}
