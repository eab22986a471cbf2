#include "core/base/clock.h"

#include <time.h>

static int64_t read_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec * LH_NS_PER_S + now.tv_nsec;
}

int64_t lh_clock_now_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

int64_t lh_clock_wall_ns(void)
{
    return read_ns(CLOCK_REALTIME);
}

int64_t lh_clock_cpu_ns(void)
{
    return read_ns(CLOCK_PROCESS_CPUTIME_ID);
}
