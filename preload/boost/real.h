/* The verbs with which `boost` makes its own objects, so that the hooks for the program's never see them. */
#pragma once

#include <infiniband/verbs.h>

#define LH_REAL_VERBS(X)                                                                                               \
    X(ack_async_event)                                                                                                 \
    X(ack_cq_events)                                                                                                   \
    X(alloc_pd)                                                                                                        \
    X(create_comp_channel)                                                                                             \
    X(create_cq)                                                                                                       \
    X(create_qp)                                                                                                       \
    X(dealloc_pd)                                                                                                      \
    X(dereg_mr)                                                                                                        \
    X(destroy_comp_channel)                                                                                            \
    X(destroy_cq)                                                                                                      \
    X(destroy_qp)                                                                                                      \
    X(get_cq_event)                                                                                                    \
    X(modify_qp)                                                                                                       \
    X(query_device)                                                                                                    \
    X(query_gid)                                                                                                       \
    X(query_port)                                                                                                      \
    X(reg_mr)

struct lh_real_verbs {
#define LH_REAL_MEMBER(name) __typeof__(ibv_##name) *name; // NOLINT(bugprone-macro-parentheses)
    LH_REAL_VERBS(LH_REAL_MEMBER)
#undef LH_REAL_MEMBER
};

/* Call it only once the program has a verbs object, since it may load libibverbs late. */
const struct lh_real_verbs *lh_real(void);

/* The provider's own functions, for a context that is hooked. */
const struct ibv_context_ops *lh_provider(const struct ibv_context *context);

/* The qp_context or cq_context of each object of ours, and the wr_id of what we post to a CQ of the program's. */
extern char lh_ours;
