/* The two timers of a reliable connection, and how verbs encode them. */
#pragma once

#include <stdint.h>

enum { LH_ACK_TIMEOUT_MAX = 31, LH_RNR_TIMER_CODES = 32 };

/* The code that longhaul's receivers use: 0.64 ms, as perftest has it. */
enum { LH_RNR_TIMER = 12 };

/* 4.096 us x 2^exponent. The exponent 0 means "never", and gives INT64_MAX. */
int64_t lh_ack_timeout_ns(uint32_t exponent);

/* The exponent for a path: at least three round trips under load, and at least 16 (268 ms), mlx5's own floor. */
uint32_t lh_ack_timeout_for(double loaded_rtt_ns);

/* The exponent before the load is known: enough for the queue that a switch can hold. */
uint32_t lh_ack_timeout_usual(int64_t rtt_ns);

/* The wait that an RNR NAK asks for, and that min_rnr_timer sets. The code 0 is the longest, 655 ms. */
int64_t lh_rnr_timer_ns(uint32_t code);
