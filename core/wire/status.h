/* What the status of a work completion means, and what usually lies behind it. */
#pragma once

#include <stdint.h>

/* The values of enum ibv_wc_status that callers treat apart. */
enum { LH_STATUS_FLUSHED = 5, LH_STATUS_RETRY_EXCEEDED = 12, LH_STATUS_RNR_RETRY_EXCEEDED = 13 };

/* All the texts are lower case, with no full stop, as in a struct lh_error. */
struct lh_status {
    const char *name;    /* as in enum ibv_wc_status: "IBV_WC_RETRY_EXC_ERR" */
    const char *meaning; /* what happened: "the peer never acknowledged a request" */
    const char *causes;  /* the likely ones, likeliest first; reads on from "usually" */
    const char *remedy;  /* the next step, as an imperative */
};

/* Never NULL: a number that verbs does not define gives a row that says so. */
const struct lh_status *lh_status_of(uint32_t status);
