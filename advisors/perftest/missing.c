#include "advisors/perftest/missing.h"

#include "core/base/append.h"
#include "core/base/numbers.h"

static void note_mtu(const struct lh_perftest_run *run, struct lh_finding *finding)
{
    if (run->least_mtu && !run->mtu)
        lh_finding_detail(finding,
                          "With -R, perftest prints the MTU of -m, here %u, but uses the route's, which may be larger.",
                          run->least_mtu);
    else if (run->by_cm && !run->has_options && run->mtu && run->mtu < LH_MTU_MAX)
        lh_finding_detail(
            finding, "If the run had -m, the MTU of %u that it printed may be too low, since -R ignores it.", run->mtu);
}

void lh_missing_report(const struct lh_perftest_run *run, const struct lh_evidence *evidence,
                       struct lh_finding *finding)
{
    const struct lh_workload *workload = &evidence->workload;
    /* The run's settings matter only once there is a round trip to hold them against. */
    bool settings = evidence->path.rtt_ns > 0;
    bool perftest = run->program == LH_PROGRAM_PERFTEST;
    const struct {
        bool missing;
        const char *what;
    } needs[] = {
        {evidence->path.rtt_ns == 0, "the round trip (--rtt)"},
        {evidence->path.rate_bps == 0, "the link's rate (--rate)"},
        {settings && workload->qps == 0, "the count of QPs (-q)"},
        {settings && perftest && workload->depth == 0, "the TX depth (-t)"},
        {settings && workload->op == LH_OP_READ && workload->read_depth == 0, "the READ depth (-o)"},
        {settings && evidence->path.mtu == 0, "the MTU (-m)"},
    };
    size_t count = 0;
    for (size_t i = 0; i < LH_COUNT_OF(needs); i++)
        count += needs[i].missing;
    char list[192] = "";
    for (size_t i = 0, listed = 0; i < LH_COUNT_OF(needs); i++)
        if (needs[i].missing)
            lh_append(list, sizeof list, "%s%s", lh_list_separator(listed++, count), needs[i].what);
    if (settings)
        note_mtu(run, finding);
    if (count > 0)
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "To learn %s, give explain %s.",
                          settings ? "more" : "what limits it", list);
}
