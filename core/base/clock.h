/* Time, in nanoseconds. Logic takes it as an argument; only outer loops read a clock. */
#pragma once

#include <stdint.h>

#define LH_NS_PER_US INT64_C(1000)
#define LH_NS_PER_MS INT64_C(1000000)
#define LH_NS_PER_S INT64_C(1000000000)

/* Since an arbitrary start; never runs backwards. */
int64_t lh_clock_now_ns(void);

/* Since 1970, UTC. */
int64_t lh_clock_wall_ns(void);

/* Processor time that this process has used, on all its threads. */
int64_t lh_clock_cpu_ns(void);
