/* The state that the parts of the walk share: the senders, the path with its receivers, and the loop. */
#pragma once

#include "bdp/load.h"
#include "core/base/random.h"

/* These bound the memory. More QPs are walked as fewer, on a share of the link. */
enum { LH_WALK_QPS_MAX = 512, LH_WALK_ANSWERS_MAX = 8192 };

/* Positions count packets from 0. */
struct lh_walk_qp {
    uint64_t acked, next, posted;
    uint64_t asked;     /* one past the last packet that asked for an ACK */
    uint64_t expected;  /* by the receiver */
    uint64_t received;  /* under selective repeat, one past the last packet that it holds, */
    uint64_t holes_end; /* and one past the last that only a timeout will bring again */
    double ready_ns;    /* it has been in line for the port since then, or may not send before then */
    double deadline_ns;
    struct lh_dcqcn dcqcn;
    uint32_t answers, gaps; /* on their way; and those of them that ask for a gap to be filled */
    uint32_t timeouts;
    bool nak_sent; /* for the gap at `expected` */
    bool ignores_naks;
};

enum { LH_WALK_CNPS_ONLY, LH_WALK_ACK, LH_WALK_NAK, LH_WALK_GAP };

struct lh_walk_answer {
    double at_ns;
    uint64_t position;   /* the packet that the receiver expects, or the first that a gap lacks */
    uint32_t span, lost; /* of a gap: so many of the packets from `position` on are missing */
    float cnp_gap_ns;
    uint16_t qp;
    uint8_t cnps;
    uint8_t kind;
};

struct lh_walker {
    const struct lh_path *path;
    struct lh_load load;
    double share;  /* of the path's QPs, and of its link */
    uint64_t step; /* a burst passes over requests for an ACK until it has so many packets */
    struct lh_dcqcn_nic nic;
    struct lh_random random;

    double now_ns, port_free_ns, next_post_ns, next_cnp_ns;
    double queue_packets, queue_at_ns;
    double packets_to_loss;
    uint32_t posting; /* the QP whose turn it is to be given a message by a paced sender */

    double mishap_ns, port_idle_ns; /* the last of each */
    double skipped_ns, delivered_packets;
    double overflow_at_ns, slowed_at_ns, early_at_ns; /* the last of each, on a clock that counts `skipped_ns` */
    double danger_at_ns;                              /* likewise, when a QP had last used up half of its retries */
    uint32_t most_timeouts;                           /* of any QP, in a row */

    struct lh_walk_qp qps[LH_WALK_QPS_MAX];
    struct lh_walk_due {
        double ns;
        uint32_t qp;
    } tree[2 * LH_WALK_QPS_MAX]; /* a tournament: node 1 has the QP that is due first */
    struct lh_walk_answer answers[LH_WALK_ANSWERS_MAX];
    uint32_t first_answer, answer_count;
};

static inline double lh_walker_elapsed_ns(const struct lh_walker *w)
{
    return w->now_ns + w->skipped_ns;
}

/* senders.c: takes the next answer, lets the next QP send or time out, or posts the next message. */
void lh_walker_step(struct lh_walker *w);

/* Call it after any change to a QP. */
void lh_walker_schedule(struct lh_walker *w, const struct lh_walk_qp *qp);

uint64_t lh_walker_sendable_packets(const struct lh_walker *w, const struct lh_walk_qp *qp);

/* path.c: carries a burst from `qp->next` on, or the packets that a gap lacks, and queues the answer. */
void lh_walker_carry(struct lh_walker *w, struct lh_walk_qp *qp, uint64_t packets, bool asks);
void lh_walker_fill_gap(struct lh_walker *w, struct lh_walk_qp *qp, const struct lh_walk_answer *gap);

void lh_walker_draw_loss(struct lh_walker *w);
