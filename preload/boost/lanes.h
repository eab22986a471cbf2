/*
 * The hidden QPs beside one of the program's. A lane carries requests one way: each end has a set for its own requests,
 * and a set that only answers the peer's.
 */
#pragma once

#include <infiniband/verbs.h>

#include "preload/stripe/stripe.h"

enum { LH_LANES_AT_ONCE = 64, LH_PROCESS_LANES_MAX = 4 * LH_LANES_MAX };

/* Zero it to start. */
struct lh_lanes {
    uint32_t count, connected; /* those that are connected come first */
    struct ibv_qp **qps;
    uint32_t cq_count;
    struct ibv_cq **cqs;
    struct ibv_comp_channel *channel; /* only of a set that sends; it does not block */
};

/* Makes up to LH_LANES_AT_ONCE more, and gives how many. */
uint32_t lh_lanes_add(struct lh_lanes *lanes, struct ibv_pd *pd, uint32_t count, bool sending);

/* Takes a QP of ours from RESET to RTS. `attr` is as for the program's QP, with all that the three steps need. */
bool lh_lane_connect(struct ibv_qp *qp, const struct ibv_qp_attr *attr);

/* Connects the first lane that is not connected, to the peer's QP of that number. */
bool lh_lanes_connect_next(struct lh_lanes *lanes, const struct ibv_qp_attr *attr, uint32_t peer_qp);

void lh_lanes_drop_unconnected(struct lh_lanes *lanes);

/* False if a lane kept its old rights. */
bool lh_lanes_set_access(struct lh_lanes *lanes, unsigned access);

/* Tells the stripe of all the fragments that have completed. With `arm`, the next one makes the channel readable. */
void lh_lanes_poll(struct lh_lanes *lanes, struct lh_stripe *stripe, bool arm);

/* Leaves it zeroed. */
void lh_lanes_close(struct lh_lanes *lanes);

/* Registered memory of our own. Zero it to start. */
struct lh_buffer {
    struct ibv_mr *mr;
};

bool lh_buffer_open(struct lh_buffer *buffer, struct ibv_pd *pd, size_t bytes, int access);
void lh_buffer_close(struct lh_buffer *buffer);
