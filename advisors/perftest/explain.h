/* Turns what was read of perftest's output into findings, and into the command to run next. */
#pragma once

#include "advisors/apps/apps.h"
#include "advisors/perftest/output.h"

/* What perftest never prints. A zero is "not given". */
struct lh_explain_request {
    int64_t rtt_ns;
    double rate_bps;
    enum lh_app app;
};

struct lh_explanation {
    struct lh_evidence evidence; /* of the fastest row, if there is one; it borrows from the output */
    struct lh_verdict verdict;
    const char *next_purpose; /* a literal */
    char next_command[256];
};

struct lh_explanation lh_perftest_explain(const struct lh_perftest_output *output,
                                          const struct lh_explain_request *request, struct lh_findings *findings);
