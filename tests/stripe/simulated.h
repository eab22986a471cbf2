/* Drives the stripe over the simulated link, for a program that keeps so many like requests outstanding. */
#pragma once

#include "preload/stripe/stripe.h"

struct simulated_run {
    const char *path; /* "sim:rate=..." */
    enum lh_request_kind kind;
    uint32_t size_bytes, depth, read_depth;
    uint32_t round_trips; /* that it runs for */
    bool one_buffer;      /* as perftest has; otherwise each outstanding request has its own */
    bool plain;           /* without lanes */
    double most_bps;
    int64_t lateness_ns; /* each wake-up is late by up to so much */
};

struct simulated_result {
    double goodput_bps; /* over the second half of the run */
    uint32_t lanes;
    uint64_t losses; /* gaps that the receiver saw, and timeouts */
};

/* The stripe takes the window to be 512 packets, whatever the path's is. A failure ends the process. */
struct simulated_result simulate(const struct simulated_run *run);
