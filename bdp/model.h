/* The path model: what a workload gets on a path, and why. docs/model.md derives it. */
#pragma once

#include "bdp/pace.h"
#include "core/wire/limit.h"
#include "core/wire/path.h"

/* What can bound the rate on a path that the model describes. */
enum lh_ceiling {
    LH_CEILING_LINK,
    LH_CEILING_NIC_WINDOW,
    LH_CEILING_SEND_QUEUE,
    LH_CEILING_NIC_REQUESTS,
    LH_CEILING_READ_DEPTH,
    LH_CEILING_LOSS,
    LH_CEILING_PACING,
    LH_CEILING_PAUSE,
    LH_CEILING_RNR,
    LH_CEILING_OVERFLOW,
    LH_CEILING_CONGESTION,
    LH_CEILING_EARLY_RESEND,
    LH_CEILING_COUNT,
};

struct lh_prediction {
    double goodput_bps;       /* of all QPs of all hosts together */
    double low_bps, high_bps; /* where runs scatter or collapse, the range that they fall in; otherwise the goodput */
    bool may_fail;            /* a QP can run out of retries, which ends the transfer with status 12 */
    enum lh_limit limit;
    enum lh_ceiling binding; /* the lowest ceiling */
    enum lh_ceiling next;    /* the one that binds when that is lifted; LH_CEILING_COUNT if there is none */
    /* The goodput under each ceiling alone. Unknown where it does not apply. */
    double ceilings_bps[LH_CEILING_COUNT];
    double in_flight_packets; /* the most that one QP has unacknowledged */
    double loaded_rtt_ns;     /* with the queue that the excess in flight builds, in the NIC or at the bottleneck */
    double peak_queue_bytes;  /* the buffer that the bottleneck needs, to drop nothing */
    double ack_timeout_ns;    /* in force */
    bool overloads;           /* the workload overflows the queue, draws CNPs, or outlasts its ACK timeout */
};

/*
 * Needs the path's RTT and MTU, and the workload's size, depth and QP count; without one of them the goodput is
 * unknown. A rate of 0 is a link too fast to matter. With ack_every 0, only the end of a message or of a full window
 * asks for an ACK. It takes microseconds, or up to a tenth of a second for a workload that overloads the path.
 */
struct lh_prediction lh_model_predict(const struct lh_path *path, const struct lh_workload *workload);

/* The latest QP that was solved. Zero it to start. */
struct lh_model_memo {
    struct lh_qp_shape qp;
    double by_window_ns, pace_ns;
};

/*
 * For a search. It always takes microseconds, and less where only the QP count or the depth differs from the last
 * time. But where it sets `overloads`, its goodput is only an upper bound.
 */
struct lh_prediction lh_model_estimate(const struct lh_path *path, const struct lh_workload *workload,
                                       struct lh_model_memo *memo);

const char *lh_ceiling_name(enum lh_ceiling ceiling);
enum lh_limit lh_ceiling_limit(enum lh_ceiling ceiling);

/* Rate x RTT. */
double lh_bdp_bytes(const struct lh_path *path);
