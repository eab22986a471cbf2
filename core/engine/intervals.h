/* A run's intervals, in fixed memory however long it lasts. Zero it to start. */
#pragma once

#include "core/engine/run.h"

struct lh_intervals {
    size_t count;
    uint64_t added;
    uint32_t halvings; /* each item stands for 2^halvings intervals */
    struct lh_interval worst;
    struct lh_interval items[LH_INTERVALS_MAX];
};

void lh_intervals_add(struct lh_intervals *intervals, const struct lh_interval *interval);

/* Gives `transfer` the worst, and a copy of the items. */
bool lh_intervals_copy(const struct lh_intervals *intervals, struct lh_transfer *transfer, struct lh_error *err);
