/*
 * Runs a random program through the stripe, over a make-believe device whose queues run at random speeds and fail at
 * random, and holds all that the program and its peer could see against what a plain QP gives.
 */
#pragma once

#include <stdint.h>

struct trial_result {
    const char *violation; /* the first promise that was broken, or NULL */
    uint64_t striped_bytes;
    uint32_t failed_completions;
};

struct trial_result trial_run(uint64_t seed);
