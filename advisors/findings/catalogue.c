#include "advisors/findings/catalogue.h"

#include <stddef.h>

const char *const lh_finding_ids[] = {
    /* Limits, and what stands in for one that is unknown */
    "nic-window", "send-queue", "read-depth", "link", "sender", "loss", "reordering", "early-resend",
    "receiver-not-ready", "congestion", "pause", "unreachable", "tcp-window", "pcie", "ambiguous", "inconclusive",
    /* The path */
    "ecn", "stall", "regime-change", "fatal-nak", "path-mtu", "connection-rejected", "larger-mtu", "link-credits",
    "hosts",
    /* A capture's own faults */
    "capture-loss", "capture-duplicates", "capture-truncated", "capture-damaged", "one-direction", "no-rdma",
    /* Runs and replays */
    "size-dip", "unsteady", "unfair", "run-failed", "corrupt", "setting-lowered", "tuned", "swept", "cm-window",
    "other-clients", "prediction", "no-prediction",
    /* Meshes */
    "slow-host", "slow-path", "hash-collision", "pair-failed",
    /* Saved results, compared */
    "rate-fell", "rtt-rose", "loss-rose",
    /* perftest's output */
    "result", "no-result", "latency-tail", "latency-step", "short-run", "short-timeout", "cpu-frequency",
    "unread-lines", "unit-mismatch", "unit-unknown",
    /* Watching */
    "no-qp", "no-psn", "no-rtt", "qps-missed", "boosted", "not-boosted", "timer-changed",
    /* Hosts */
    "no-device", "port-down", "port-rate", "verbs", "gid", "peer", "mtu", "pcie-slot", "memlock", "numa", "governor",
    "netem", "tcp-buffers", "flow-control", "device-limit", "changed", "resends", "credit-wait", "port-errors",
    "firmware-window", "firmware-pending", "firmware-unknown", "firmware-congestion", "adaptive-timer", NULL};
