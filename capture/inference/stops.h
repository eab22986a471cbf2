/*
 * What a sender had outstanding when it stopped, and whether an ACK let it go on.
 *
 * That depends on the upstream half-loop: the time from an ACK passing the tap to the data that it releases passing it.
 * A sender that waits for ACKs stops for as long as they do, with the same amount outstanding each time. So each ACK
 * that ends a silence suggests a half-loop, and the shortest that explains most of the stops is the true one.
 */
#pragma once

#include "capture/inference/index.h"

struct lh_stop {
    int64_t packets, messages; /* outstanding; a message that is partly sent counts */
    bool mid_message;
    bool after_ack;     /* some ACK reached the sender as it went on */
    bool by_ack;        /* the first ACK after the stop reached the sender as it went on */
    bool by_completion; /* the first completion did */
    bool by_batch;      /* a later completion did */
    int64_t lag_ns;     /* from that ACK or first completion to the burst */
};

/* The stop before `burst`, which is not the first. The sender may have gone on up to `early_ns` sooner than the
 * half-loop lets it, or up to `late_ns` later. */
struct lh_stop lh_stop_before(const struct lh_log_index *log, const struct lh_log_burst *burst, int64_t upstream_ns,
                              int64_t early_ns, int64_t late_ns);

struct lh_stop_pattern {
    bool found;
    bool mid_message;          /* an application cannot stop there, so these stops surely waited for ACKs */
    bool link_idled;           /* in them, so the lag holds no queueing */
    bool passed;               /* the sender then has more outstanding, so no cap stopped it */
    int64_t packets, messages; /* outstanding */
    int64_t lag_ns, gap_ns;
    int64_t quiet_ns; /* of the gap, without the turns of other QPs */
};

struct lh_stop_pattern lh_stops_find_pattern(const struct lh_log_index *log);

/* Whether the flow's first bursts follow one another at a steady pace before any ACK can have reached the sender. */
bool lh_stops_precede_acks(const struct lh_log_index *log, int64_t upstream_ns);
