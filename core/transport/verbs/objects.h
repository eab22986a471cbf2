/* What the files of the verbs transport share. */
#pragma once

#include <infiniband/verbs.h>

#include "core/transport/transport.h"

enum {
    LH_VERBS_CHAIN = 64,      /* work requests in one call */
    LH_VERBS_SPARE_BYTES = 8, /* behind the buffer, for the READs that iWARP needs */
    LH_VERBS_RETRIES = 7,
    LH_VERBS_HOP_LIMIT = 255,
    LH_VERBS_ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
};

struct lh_verbs_port {
    struct lh_port base;
    struct ibv_context *context;
    uint32_t pkey_count;
    uint64_t pinned_bytes; /* by its groups */
};

struct lh_verbs_group {
    struct lh_group base;
    size_t mapped_bytes;
    struct ibv_pd *pd;
    struct ibv_mr *mr;
    struct ibv_comp_channel *channel;
    struct ibv_cq *cq;
    struct ibv_qp **qps;
    struct lh_cm *cm;
    bool armed;
    uint32_t inline_bytes;
    uint64_t remote_buffer;
    uint32_t remote_rkey;

    /* The chain that is being built. Each request is linked to the next, and to its own element. */
    size_t chained;
    struct ibv_send_wr chain[LH_VERBS_CHAIN];
    struct ibv_sge elements[LH_VERBS_CHAIN];
};

static inline struct lh_verbs_port *lh_verbs_port_of(struct lh_port *port)
{
    return (struct lh_verbs_port *)port;
}

static inline struct lh_verbs_group *lh_verbs_group_of(struct lh_group *group)
{
    return (struct lh_verbs_group *)group;
}

/* Verbs should give an errno value, but cxgb4 and erdma negate theirs. */
static inline int lh_verbs_errno(int status)
{
    return status < 0 ? -status : status;
}

static inline bool lh_verbs_is_iwarp(const struct lh_verbs_group *group)
{
    return group->base.port->facts.framing == LH_FRAMING_IWARP;
}
