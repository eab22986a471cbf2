/* What boosted_traffic can do. Each checks its own results, and holds for a plain QP as for a boosted one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The programs of tests/stripe, on two connections at once. The seed also chooses the style. Soft-RoCE hangs when it
 * must send a fenced request again, so for a path with loss there is a form without `fences`, which waits for its READs
 * instead. */
void run_random_programs(uint64_t seed, bool fences);

/* Eight 1 MiB WRITEs outstanding, each with a "send", a "flag" or an "immediate". Prints the rate as JSON. */
void run_stream(const char *notice, uint32_t messages);

/* One of the cases in cases.c. */
void run_case(const char *name);
