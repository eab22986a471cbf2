/* The description of a simulated path, and its text form: "sim:rate=40G,rtt=5ms,window=512". See docs/simulator.md. */
#pragma once

#include <stdbool.h>

#include "core/base/error.h"
#include "core/wire/path.h"

/* Start from lh_sim_path_of(). Both ends have the same NIC, and both directions the same link. */
struct lh_sim_path {
    struct lh_path path; /* its rate is the bottleneck's */

    double port_bps;         /* no less than the path's rate */
    uint32_t port_mtu;       /* no less than the path's, which drops larger packets in silence */
    uint32_t cm_window;      /* if not 0, the window of the QPs that rdma_cm connected */
    uint32_t max_read_depth; /* the most READs that a QP may be given */
    int64_t adaptive_ns;     /* if not 0, the first wait of a timer that resends before the ACK timeout */

    /* The bottleneck's queue, which fills only if the port is faster. The two thresholds are off at 0. */
    uint64_t queue_bytes;
    uint64_t ecn_bytes; /* a packet that finds more than this is marked */
    uint64_t pfc_bytes; /* more than this pauses the sender */

    double marks;       /* the fraction of data packets that other traffic gets marked */
    bool ignore_marks;  /* the receiver sends no CNPs */
    double pause;       /* the fraction of the time for which the receiver pauses the sender */
    double rnr;         /* the fraction of SENDs that find no receive buffer */
    double reorder;     /* the fraction of data packets that come late, */
    int64_t reorder_ns; /* by so much */

    int64_t outage_ns; /* nothing gets through for so long, */
    int64_t outage_at_ns;
    int64_t outage_every_ns; /* and again at this interval, if not 0 */

    double tap;          /* where a capture is taken: 0 at the client, 1 at the server */
    uint32_t snap_bytes; /* how much of each frame it keeps */
    uint64_t seed;
};

/* `path`, which needs a rate, a round trip and an MTU, between ports of the same rate, with nothing else amiss. */
struct lh_sim_path lh_sim_path_of(const struct lh_path *path);

/* Whether a HOST is a simulated path, valid or not. */
bool lh_sim_named(const char *host);

/* The error names the key at fault, and its remedy has an example. */
bool lh_sim_parse(const char *host, struct lh_sim_path *sim_path, struct lh_error *err);
