/* The description of a simulated path, and its text form: "sim:rate=40G,rtt=5ms,window=512". See docs/simulator.md. */
#pragma once

#include <stdbool.h>

#include "core/base/error.h"
#include "core/wire/path.h"

enum { LH_SIM_HOSTS_MAX = 4096, LH_SIM_MEMBERS_MAX = 64 };

/* Where the TTL falls. */
enum lh_sim_routers { LH_SIM_ROUTERS_ENDS, LH_SIM_ROUTERS_MIDDLE, LH_SIM_ROUTERS_NONE };

/* Whether the receiver answers ECN marks. */
enum lh_sim_cnps { LH_SIM_CNPS_ON, LH_SIM_CNPS_OFF };

/* Start from lh_sim_path_of(). Both ends have the same NIC, and both directions the same link. */
struct lh_sim_path {
    struct lh_path path; /* with its port's rate and its queue filled in */

    uint32_t port_mtu;       /* no less than the path's, which drops larger packets in silence */
    uint32_t cm_window;      /* if not 0, the window of the QPs that rdma_cm connected */
    uint32_t max_read_depth; /* the most READs that a QP may be given */
    int64_t adaptive_ns;     /* if not 0, the first wait of a timer that resends before the ACK timeout */
    enum lh_sim_cnps cnps;
    int64_t stagger_ns; /* each QP of a run starts so long after the one before it */

    double pause;        /* the same as the path's, if that is 0 */
    int64_t jitter_ns;   /* a packet takes up to so much longer, and keeps its place in line */
    uint32_t loss_burst; /* the mean number of packets that are lost in a row */
    double ack_loss;     /* the fraction of ACKs, NAKs, CNPs and READ requests that are lost */
    double reorder;      /* the fraction of data packets that come late, */
    int64_t reorder_ns;  /* by so much */

    int64_t outage_ns; /* nothing gets through for so long, */
    int64_t outage_at_ns;
    int64_t outage_every_ns; /* and again at this interval, if not 0 */

    uint32_t members;     /* of a bond or ECMP group, among which the hosts' link and its queue are divided; 0 is 1 */
    uint32_t slow_host;   /* the sender, from 1, whose pairs have a port */
    double slow_port_bps; /* of this rate */

    double tap; /* where a capture is taken: 0 at the client, 1 at the server */
    enum lh_sim_routers routers;
    uint32_t snap_bytes; /* how much of each frame it keeps */
    uint64_t seed;
};

/* `path`, which needs a rate, a round trip and an MTU, between ports of the same rate, with nothing else amiss. */
struct lh_sim_path lh_sim_path_of(const struct lh_path *path);

/* Whether a HOST is a simulated path, valid or not. */
bool lh_sim_named(const char *host);

/* The error names the key at fault, and its remedy has an example. */
bool lh_sim_parse(const char *host, struct lh_sim_path *sim_path, struct lh_error *err);
