/* What really limits a simulated run, found by running it again with one cause lifted. No model or rule has a say. */
#pragma once

#include "advisors/replay/simulate.h"

struct truth {
    uint32_t limits; /* lh_limit_bit() of each */
    double goodput_bps;
};

/*
 * Above 94% of the line's goodput it is the link. Otherwise each cause is lifted in turn: a cap is doubled, and a fault
 * of the path is removed. A cause is a limit if that gains at least 5%, and at least half of what the best gains, on a
 * logarithmic scale. If none gains so much alone, two caps stand at one height, and pairs are lifted.
 */
struct truth truth_of(const struct lh_simulation *simulation);

struct limit_list {
    char text[160];
};

/* "nic-window,link" */
struct limit_list limit_list_of(uint32_t limits);
