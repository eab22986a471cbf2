/* Turns what RDMA netlink and a port's counters show of other programs' QPs into what `watch` judges. */
#pragma once

#include "advisors/watch/payload.h"
#include "advisors/watch/staircase.h"
#include "advisors/watch/watched.h"

/* Who uses a QP. Start from lh_qp_owner_blank(). */
struct lh_qp_owner {
    uint32_t pid;     /* 0 for the kernel, or if it is not known */
    char command[32]; /* or the kernel module; or empty */
    enum lh_app app;
    struct in6_addr peer; /* unspecified if it is not known */
    bool by_cm;
    double tcp_rtt_ns;

    /* What its command line says. */
    bool op_known;
    struct lh_workload workload;
    uint32_t mtu;
    double ack_timeout_ns;
};

struct lh_qp_owner lh_qp_owner_blank(void);

/* Sets the command and the application. */
void lh_qp_owner_name_module(struct lh_qp_owner *owner, const char *module);

/* Takes in the settings, if the line is that of a perftest of bandwidth. */
void lh_qp_owner_read_command_line(struct lh_qp_owner *owner, const char *line, double pinned_bytes);

/* For sorting: 0 if the program and the peer are the same. */
int lh_qp_owner_compare(const struct lh_qp_owner *a, const struct lh_qp_owner *b);

/* What was seen of one half of a QP. */
struct lh_half_seen {
    const struct lh_listed_qp *qp;
    const struct lh_qp_owner *owner;
    enum lh_qp_half half;
    struct lh_track_span span;
    const struct lh_staircase *staircase; /* or NULL */
};

/* Sorts the busy halves of one port, and fills one of `qps` for each, all but its device and its port. */
void lh_outside_qps(struct lh_half_seen *halves, size_t count, const struct lh_port_framing *framing,
                    struct lh_watched_qp *qps);

/*
 * The same for a whole port, whose `span` counts its packets, and which has `qp_count` QPs. False if their PSNs account
 * for its traffic. Where PSNs are known to be `live`, what they do not account for is resends.
 */
bool lh_outside_port(const struct lh_track_span *span, const struct lh_port_framing *framing, bool live,
                     const struct lh_qp_owner *owner, uint32_t qp_count, struct lh_watched_qp *qp);
