/* What the sender was doing in a gap between new packets. */
#pragma once

#include "capture/inference/resends.h"
#include "capture/inference/stops.h"

/* Reads one flow's gaps, in order. Set all but the last two members, and zero those. */
struct lh_gap_reader {
    const struct lh_log_index *log;
    struct lh_loops loops;
    double noise_ns;
    bool may_be_paced;      /* nothing shows whether the sender waits for ACKs or keeps a timer */
    bool has_timer;         /* as in struct lh_path_stats */
    int64_t slowed_from_ns; /* CNPs have held the hosts below the link's rate since then; or INT64_MAX */
    size_t recovery;        /* the first that may still be under way */
    struct lh_stop previous;
};

struct lh_gap {
    enum lh_wait cause;
    enum lh_wait_end ended_by;
    struct lh_stop stop;
    int64_t idle_ns; /* in which no QP of the same hosts got new data through */
    bool at_ceiling; /* `stop` is all that the sender may have outstanding */
    bool stalled;    /* data was outstanding, and nothing moved for most of it */
};

struct lh_gap lh_gap_before(struct lh_gap_reader *reader, const struct lh_log_burst *burst);

/* From the last new packet to `end_ns`, where the flow ends. False if it only drained. */
bool lh_gap_at_end(struct lh_gap_reader *reader, int64_t end_ns, struct lh_gap *gap);
