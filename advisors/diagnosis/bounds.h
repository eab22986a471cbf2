/* Runs the path model backwards: which paths could have given what was observed. */
#pragma once

#include <stddef.h>

#include "advisors/diagnosis/observation.h"

struct lh_path_bounds {
    struct lh_range window_packets; /* for each QP; under iWARP, TCP's window */
    struct lh_range max_requests;   /* the NIC's cap on the outstanding messages of a QP */
    struct lh_range link_bps;       /* headers included */
};

struct lh_path_bounds lh_path_bounds_of(const struct lh_observation *observations, size_t count);
