#include "core/wire/limit.h"

static const char *const names[LH_LIMIT_COUNT] = {
    [LH_LIMIT_UNKNOWN] = "unknown",
    [LH_LIMIT_NIC_WINDOW] = "nic-window",
    [LH_LIMIT_SEND_QUEUE] = "send-queue",
    [LH_LIMIT_READ_DEPTH] = "read-depth",
    [LH_LIMIT_LINK] = "link",
    [LH_LIMIT_SENDER] = "sender",
    [LH_LIMIT_LOSS] = "loss",
    [LH_LIMIT_REORDERING] = "reordering",
    [LH_LIMIT_EARLY_RESEND] = "early-resend",
    [LH_LIMIT_RECEIVER_NOT_READY] = "receiver-not-ready",
    [LH_LIMIT_CONGESTION] = "congestion",
    [LH_LIMIT_PAUSE] = "pause",
    [LH_LIMIT_UNREACHABLE] = "unreachable",
    [LH_LIMIT_TCP_WINDOW] = "tcp-window",
    [LH_LIMIT_PCIE] = "pcie",
};

const char *lh_limit_name(enum lh_limit limit)
{
    return names[limit];
}
