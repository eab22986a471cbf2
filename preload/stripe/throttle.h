/*
 * Finds how fast fragments may be sent, and over how many lanes. It paces them at the rate that the link has shown.
 * About once in each round trip it sends faster for a while, and sees at what rate those fragments arrive.
 *
 * Such a probe is never more ahead of the pace than the least queue that can be measured: a few fragments, or a few
 * times as long as the thread wakes late. So it is short and steep while the rate climbs, and long, gentle and precise
 * once the link is full.
 *
 * Rates are of payload, in bytes per nanosecond.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { LH_LANES_FIRST = 16, LH_LANES_MAX = 4096 };

/* On the simulator, a queue that holds both of these does not overflow, though the thread wakes up to 0.1 ms late. */
enum { LH_LEAST_QUEUE_BYTES = 100000, LH_LEAST_QUEUE_NS = 400000 };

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
    uint32_t lanes, open_lanes; /* that are wanted; that work */
    bool lanes_are_final;       /* no more will open */
    double shown_window_bytes;  /* the most that each lane has had in flight without a queue */

    int64_t next_ns;    /* when the next fragment is due */
    bool awaited;       /* a fragment is waiting for that time */
    double lateness_ns; /* the mean by which such a fragment missed it */
    uint64_t sent_bytes, done_bytes;
    uint32_t fragment_bytes; /* the largest since the last probe began */

    double step;      /* by which share the next probe exceeds `rate` */
    double full_rate; /* the latest at which a probe found the link, or the lanes, full */
    struct lh_probe {
        double rate, queue_ns;                 /* the second is what it builds if the link is full */
        uint64_t start_bytes, bytes;           /* it has not begun while `bytes` is 0 */
        uint64_t sent_bytes, done_bytes;       /* of its own fragments */
        uint32_t lanes;                        /* that worked when it began */
        uint64_t in_flight_bytes;              /* at that time */
        int64_t end_ns;                        /* when the latest of them left */
        struct lh_throttle_sample first, last; /* the quickest fragments of its first and last quarters */
    } probe;
};

/* `most_bps` is a limit on the payload's rate, or 0. */
void lh_throttle_start(struct lh_throttle *throttle, int64_t rtt_ns, uint64_t window_bytes, double most_bps);

/* When the fragment that is waiting may go; INT64_MAX if not before another has completed. */
int64_t lh_throttle_due_ns(struct lh_throttle *throttle, int64_t now_ns);

struct lh_departure lh_throttle_send(struct lh_throttle *throttle, uint32_t bytes, int64_t now_ns);
void lh_throttle_complete(struct lh_throttle *throttle, struct lh_departure departure, uint32_t bytes, int64_t now_ns);
