/* Drives the simulated link through the transport table alone, so that its tests need no engine. */
#pragma once

#include "core/transport/sim/sim.h"

struct drive {
    const char *path;
    enum lh_op op;
    uint32_t size_bytes, depth, qps, read_depth; /* 0: 64 KiB, 128, 1 and 16 */
    uint32_t ack_timeout;                        /* 0: 18 */
    bool uc, by_cm, no_receives;
    int64_t duration_ns; /* 0: 40 round trips */
    const struct lh_sim_tap *tap;
};

struct driven {
    double goodput_bps; /* over the last three quarters of the time */
    uint64_t messages, received;
    uint32_t status; /* the first that was no success */
    int64_t first_ns, last_ns;
    struct lh_counters counters[2];
};

struct driven drive(struct drive settings);

/* The sum at both ends. */
uint64_t counted(const struct driven *driven, const char *name);
