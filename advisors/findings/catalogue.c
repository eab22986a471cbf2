#include "advisors/findings/catalogue.h"

#include <stddef.h>

const char *const lh_finding_ids[] = {
    /* Limits, and what stands in for one that is unknown */
    "nic-window", "send-queue", "read-depth", "link", "sender", "loss", "reordering", "early-resend",
    "receiver-not-ready", "congestion", "pause", "unreachable", "tcp-window", "pcie", "ambiguous", "inconclusive",
    /* The path */
    "ecn", "stall", "path-mtu", "connection-rejected", "larger-mtu", "link-credits",
    /* A capture's own faults */
    "capture-loss", "capture-duplicates", "capture-truncated", "one-direction", "no-rdma",
    /* Runs */
    "size-dip", "unsteady", "run-failed",
    /* Hosts */
    "port-down", "memlock", "gid", "numa", NULL};
