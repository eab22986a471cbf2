/*
 * Finds how fast fragments may be sent, and over how many lanes. It paces them at the rate that the link has shown.
 * Once in each round trip it sends faster for a short while, and sees at what rate those fragments arrive. So a
 * probe that finds the link full has queued a small part of a round trip, where a doubled window would queue a whole
 * one.
 *
 * Rates are of payload, in bytes per nanosecond.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { LH_LANES_FIRST = 16, LH_LANES_MAX = 4096 };

/* When a fragment was posted, and how much had been posted up to and with it. */
struct lh_departure {
    int64_t ns;
    uint64_t bytes;
};

struct lh_throttle_sample {
    struct lh_departure departure;
    int64_t latency_ns; /* 0 if there is no sample */
};

struct lh_throttle {
    double rate, most_rate;
    uint64_t window_bytes; /* what one lane is taken to carry in a round trip */
    int64_t rtt_ns;        /* the shortest that a fragment took; until one has, what was given */
    bool timed;
    uint32_t lanes; /* that are wanted */

    int64_t next_ns; /* when the next fragment is due */
    uint64_t sent_bytes, done_bytes;

    double gain;           /* of the probe's rate over `rate` */
    double full_rate;      /* the highest at which a probe found the link, or the lanes, full */
    uint32_t clear_probes; /* in a row, that met no queue */
    struct {
        uint64_t start_bytes, bytes;           /* it has not begun while `bytes` is 0 */
        struct lh_throttle_sample first, last; /* the quickest fragments of its first and last quarters */
    } probe;
};

/* `most_bps` is a limit on the payload's rate, or 0. */
void lh_throttle_start(struct lh_throttle *throttle, int64_t rtt_ns, uint64_t window_bytes, double most_bps);

/* When the next fragment may go; INT64_MAX if not before another has completed. */
int64_t lh_throttle_due_ns(const struct lh_throttle *throttle);

struct lh_departure lh_throttle_send(struct lh_throttle *throttle, uint32_t bytes, int64_t now_ns);
void lh_throttle_complete(struct lh_throttle *throttle, struct lh_departure departure, uint32_t bytes, int64_t now_ns);
