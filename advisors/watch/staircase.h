/*
 * Reads a PSN that was sampled much faster than the round trip. A QP that may have no more in flight moves in steps,
 * each just after an ACK has come. A program that paces itself moves in steps too, whenever it likes.
 */
#pragma once

#include <stddef.h>

#include "core/base/range.h"

struct lh_psn_sample {
    int64_t at_ns;
    double packets;  /* of the QP, so far */
    double arrivals; /* the packets that the whole port had received just after that; or unknown */
};

enum { LH_TRACE_SAMPLES = 2048 };

struct lh_staircase {
    double packets_per_second;
    size_t steps;
    double moving_share;                   /* of the samples, that found the QP to have moved */
    struct lh_range idle_share;            /* of the time, in which the QP waited for no ACK and yet sent nothing */
    struct lh_range rtt_ns, loaded_rtt_ns; /* where ACKs released the steps */
    double regular_share;                  /* of the time, in which they kept one period */
    double link_speedup;                   /* the path carried the QP's bursts this many times faster than its mean */
};

/* One in which nothing is known. */
struct lh_staircase lh_staircase_blank(void);

/* At most LH_TRACE_SAMPLES. A responder does not see what released its peer, so it gets only `link_speedup`. */
struct lh_staircase lh_staircase_read(const struct lh_psn_sample *samples, size_t count, bool is_requester);
