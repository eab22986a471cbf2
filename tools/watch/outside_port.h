/* Follows the QPs of one port as they come and go. */
#pragma once

#include "advisors/watch/from_outside.h"

struct lh_followed_qp {
    struct lh_listed_qp listed; /* its PSNs are the highest that were seen */
    struct lh_psn_track tracks[LH_QP_HALVES];
    int64_t read_ns;
    uint32_t rises[LH_QP_HALVES]; /* at that reading, until the tracks have taken them */

    bool identified;
    struct lh_qp_owner owner;
    bool peer_is_here; /* the requester that it answers is followed too */

    struct lh_traced_half {
        int64_t interval_ns, due_ns; /* of the next trace; 0 before the first */
        bool has_staircase, told_much;
        struct lh_staircase staircase;
    } traced[LH_QP_HALVES];
};

/* Only a QP with this part of a port's packets is read between listings, so there are no more such than this. */
enum { LH_BUSIEST_MAX = 64 };

struct lh_outside_port {
    const struct lh_device *device;
    const struct lh_device_port *port;
    struct lh_qp_source source;
    struct lh_traffic_source traffic;
    struct lh_port_totals totals;

    /* Each is allocated on its own. The live ones are in the order of their numbers. */
    struct lh_qp_list {
        size_t count, room;
        struct lh_followed_qp **items;
    } live, ended;
    size_t busiest_count;
    struct lh_followed_qp *busiest[LH_QP_HALVES * (LH_BUSIEST_MAX + 1)];
    int64_t listed_ns;

    /* For a driver whose PSNs do not move: the port's own packets, and its QPs while they flowed. */
    struct lh_psn_track track;
    bool moves_without_psns; /* at the last listing */
    struct lh_qp_owner sole_owner;
    uint32_t qp_count, sole_qp;
};

/* Borrows the device. Release with lh_outside_port_close(), after a failure too. */
bool lh_outside_port_open(struct lh_outside_port *port, const struct lh_device *device,
                          const struct lh_device_port *device_port, struct lh_error *err);
void lh_outside_port_close(struct lh_outside_port *port);

/* Reads every QP. A QP that has ended may be freed here, and nowhere else. False if memory ran out. */
bool lh_outside_port_list(struct lh_outside_port *port);

/* Reads only the busiest. */
void lh_outside_port_poll(struct lh_outside_port *port);

void lh_outside_port_restart_recent(struct lh_outside_port *port);

/* Among those that have not ended; or NULL. */
struct lh_followed_qp *lh_outside_port_find(const struct lh_outside_port *port, uint32_t number);

/* Whether `now` is the same QP as before, in the same state. Numbers are used again. */
bool lh_followed_qp_is(const struct lh_followed_qp *qp, const struct lh_listed_qp *now);
