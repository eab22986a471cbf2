#include "core/wire/timers.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"

int64_t lh_ack_timeout_ns(uint32_t exponent)
{
    return exponent == 0 ? INT64_MAX : INT64_C(4096) << LH_MIN(exponent, LH_ACK_TIMEOUT_MAX);
}

uint32_t lh_ack_timeout_for(double loaded_rtt_ns)
{
    uint32_t exponent = 16;
    while (exponent < LH_ACK_TIMEOUT_MAX && (double)lh_ack_timeout_ns(exponent) < 3 * loaded_rtt_ns)
        exponent++;
    return exponent;
}

uint32_t lh_ack_timeout_usual(int64_t rtt_ns)
{
    return lh_ack_timeout_for((double)rtt_ns + fmin(4 * (double)rtt_ns, 100 * LH_NS_PER_MS));
}

int64_t lh_rnr_timer_ns(uint32_t code)
{
    static const int32_t wait_us[LH_RNR_TIMER_CODES] = {
        655360, 10,    20,    30,    40,    60,     80,     120,    160,    240,    320,
        480,    640,   960,   1280,  1920,  2560,   3840,   5120,   7680,   10240,  15360,
        20480,  30720, 40960, 61440, 81920, 122880, 163840, 245760, 327680, 491520,
    };
    return wait_us[code % LH_RNR_TIMER_CODES] * LH_NS_PER_US;
}
