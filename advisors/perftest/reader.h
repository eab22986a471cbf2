/* Reads perftest's output, old or new, as people paste it. */
#pragma once

#include "advisors/perftest/output.h"
#include "core/base/error.h"

/* What the user says of the runs, for where the text does not. A zero is "not said". */
struct lh_perftest_hints {
    bool op_known;
    struct lh_workload workload;
    uint32_t mtu;
};

/*
 * `text` comes from lh_text_clean(), and is overwritten. Fails if it holds nothing of perftest's.
 * Release `output` with lh_perftest_output_free(). After a failure there is nothing to release.
 */
bool lh_perftest_read(char *text, const struct lh_perftest_hints *hints, struct lh_perftest_output *output,
                      struct lh_error *err);
