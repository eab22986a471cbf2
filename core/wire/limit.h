/* What can set the rate of an RDMA transfer. docs/findings.md describes each. */
#pragma once

#include <stdint.h>

/* A link is full from this share of its goodput on, and a limit matters if lifting it would gain more than the rest. */
#define LH_FULL_SHARE 0.94

enum lh_limit {
    LH_LIMIT_UNKNOWN,
    LH_LIMIT_NIC_WINDOW,
    LH_LIMIT_SEND_QUEUE,
    LH_LIMIT_READ_DEPTH,
    LH_LIMIT_LINK,
    LH_LIMIT_SENDER,
    LH_LIMIT_LOSS,
    LH_LIMIT_REORDERING,
    LH_LIMIT_EARLY_RESEND,
    LH_LIMIT_RECEIVER_NOT_READY,
    LH_LIMIT_CONGESTION,
    LH_LIMIT_PAUSE,
    LH_LIMIT_UNREACHABLE,
    LH_LIMIT_TCP_WINDOW,
    LH_LIMIT_PCIE,
    LH_LIMIT_COUNT,
};

/* The name in JSON, which is also the id of the limit's finding. */
const char *lh_limit_name(enum lh_limit limit);

/* A set of limits is the union of these. */
static inline uint32_t lh_limit_bit(enum lh_limit limit)
{
    return UINT32_C(1) << limit;
}
