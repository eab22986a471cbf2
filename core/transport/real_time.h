/* For the transports that run on the real clock. */
#pragma once

#include <time.h>

#include "core/base/numbers.h"
#include "core/transport/transport.h"

static inline int64_t lh_real_now_ns(const struct lh_port *port)
{
    (void)port;
    return lh_clock_now_ns();
}

/* As ppoll() takes it; zero if the time has passed. */
static inline struct timespec lh_time_until(int64_t until_ns)
{
    int64_t left_ns = until_ns - lh_clock_now_ns();
    left_ns = LH_MAX(left_ns, 0);
    return (struct timespec){.tv_sec = left_ns / LH_NS_PER_S, .tv_nsec = left_ns % LH_NS_PER_S};
}
