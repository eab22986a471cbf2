#include "advisors/perftest/explain.h"

#include <stdio.h>
#include <string.h>

#include "advisors/diagnosis/diagnosis.h"
#include "advisors/perftest/failures.h"
#include "advisors/perftest/missing.h"
#include "advisors/perftest/observe.h"
#include "advisors/perftest/patterns.h"
#include "advisors/perftest/reading.h"
#include "advisors/perftest/repeats.h"
#include "advisors/perftest/run_checks.h"
#include "advisors/rules/hosts.h"
#include "advisors/rules/rules.h"
#include "core/base/append.h"
#include "core/base/numbers.h"
#include "core/base/units.h"

/* A sender that fills the link waits only for its last ACK. Any other waits all along, so its average is true. */
static struct lh_diagnosis diagnose(struct lh_perftest_pick pick, const struct lh_explain_request *request,
                                    const struct lh_observation *average)
{
    struct lh_observation sending = lh_perftest_observe_while_sending(pick, request->rtt_ns, request->rate_bps);
    struct lh_diagnosis diagnosis = lh_diagnose(&sending);
    return diagnosis.verdict.limit == LH_LIMIT_LINK && request->rate_bps > 0 ? diagnosis : lh_diagnose(average);
}

/* While the limit is open no rate can be promised, but a program's own buffers are the cheapest cap to rule out. */
static void advise_own_settings(const struct lh_explain_request *request, enum lh_app app, struct lh_finding *finding)
{
    if (app == LH_APP_NONE || request->rtt_ns == 0 || request->rate_bps == 0)
        return;
    lh_remedy_line(
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Rule out the program's own queues, with settings that hold enough for this path."),
        "longhaul bdp --rate %s --rtt %s --for %s", lh_format_argument(request->rate_bps, LH_UNIT_BPS).text,
        lh_format_argument((double)request->rtt_ns, LH_UNIT_NS).text, lh_app_names[app]);
}

static void report_limit(struct lh_perftest_pick pick, const struct lh_explain_request *request,
                         const struct lh_observation *average, struct lh_explanation *explanation,
                         struct lh_findings *findings)
{
    static const enum lh_app own_apps[] = {
        [LH_PROGRAM_PERFTEST] = LH_APP_NONE, [LH_PROGRAM_NCCL] = LH_APP_NCCL, [LH_PROGRAM_UCX] = LH_APP_UCX};
    struct lh_diagnosis diagnosis = diagnose(pick, request, average);
    explanation->evidence = diagnosis.evidence;
    explanation->verdict = diagnosis.verdict;
    size_t first = findings->count;
    enum lh_app app = request->app ? request->app : own_apps[pick.run->program];
    lh_rules_apply(&diagnosis.evidence, &diagnosis.verdict, app, findings);
    struct lh_finding *finding = first < findings->count ? findings->items[first] : NULL;
    if (pick.run->both_ways)
        lh_finding_detail(finding, "These figures are for one direction, taken as half of perftest's sum.");
    if (diagnosis.evidence.goodput_bps > 1.01 * average->evidence.goodput_bps)
        lh_finding_detail(finding, "That is the rate while it sent; the average also counts the last round trip.");
    if (diagnosis.verdict.limit == LH_LIMIT_UNKNOWN && diagnosis.verdict.candidates & lh_limit_bit(LH_LIMIT_SEND_QUEUE))
        advise_own_settings(request, app, finding);
    if (diagnosis.verdict.limit != LH_LIMIT_LINK)
        lh_missing_report(pick.run, &average->evidence, finding);
}

static void report_no_result(const struct lh_perftest_output *output, struct lh_findings *findings)
{
    const struct lh_perftest_run *last = &output->runs[output->run_count - 1];
    if (last->row_count > 0 || lh_failures_any(&output->errors) || output->errors.nccl_sockets)
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "no-result", LH_SEVERITY_WARNING, "The text ends before %s result or an error.",
                        output->row_count > 0 ? "the last run gives a" : "any");
    lh_finding_detail(finding, "It was cut short, or the run had not finished. perftest seems to hang when its packets "
                               "are dropped, and on a long path its default count of messages can take many minutes.");
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Paste the rest, or run again with -D 10 and -m 1024.");
}

#define add_words(explanation, ...)                                                                                    \
    lh_append((explanation)->next_command, sizeof((explanation)->next_command), __VA_ARGS__)

static void suggest(struct lh_explanation *explanation, const char *command, const char *purpose)
{
    const struct lh_evidence *evidence = &explanation->evidence;
    explanation->next_purpose = purpose;
    add_words(explanation, "longhaul %s %s", command, evidence->host ? evidence->host : "HOST");
    if (evidence->workload.op == LH_OP_READ || evidence->workload.op == LH_OP_SEND)
        add_words(explanation, " --op %s", lh_op_names[evidence->workload.op]);
    if (evidence->by_cm)
        add_words(explanation, " -R");
}

static void add_queues(struct lh_explanation *explanation)
{
    const struct lh_workload *load = &explanation->evidence.workload;
    if (load->qps > 1)
        add_words(explanation, " -q %u", load->qps);
    if (load->depth > 0)
        add_words(explanation, " -t %u", load->depth);
}

static void add_size(struct lh_explanation *explanation, const char *lead, double size_bytes)
{
    if (size_bytes > 0)
        add_words(explanation, "%s%s", lead, lh_format_argument(size_bytes, LH_UNIT_BYTES).text);
}

static double fact_of(const struct lh_finding *finding, const char *key)
{
    for (size_t i = 0; i < finding->fact_count; i++)
        if (strcmp(finding->facts[i].key, key) == 0)
            return finding->facts[i].number;
    return LH_UNKNOWN;
}

static void choose_next_step(const struct lh_perftest_output *output, const struct lh_findings *findings,
                             struct lh_explanation *explanation)
{
    const struct lh_finding *dip = lh_findings_find(findings, "size-dip");
    bool limit_open = explanation->verdict.limit != LH_LIMIT_LINK;
    bool path_given = explanation->evidence.path.rtt_ns > 0;
    if (lh_failures_any(&output->errors) || output->row_count == 0) {
        suggest(explanation, "bw", "Check both hosts and the path, and name what fails");
    } else if (!lh_known(explanation->evidence.goodput_bps) && output->runs[0].kind == LH_PERFTEST_LATENCY) {
        suggest(explanation, "lat", "Measure whole round trips, with every sample kept");
    } else if (limit_open && path_given) {
        suggest(explanation, "tune", "Measure the window, and find the settings that fill the link");
    } else if (dip) {
        suggest(explanation, "sweep", "See whether the dip recurs, and what limits each size");
        add_size(explanation, " -s ", fact_of(dip, "smaller_size_bytes"));
        add_size(explanation, ",", fact_of(dip, "size_bytes"));
        add_queues(explanation);
    } else {
        suggest(explanation, "bw", "Repeat the run with the round trip and the counters that name its limit");
        add_size(explanation, " -s ", (double)explanation->evidence.workload.size_bytes);
        add_queues(explanation);
    }
}

struct lh_explanation lh_perftest_explain(const struct lh_perftest_output *output,
                                          const struct lh_explain_request *request, struct lh_findings *findings)
{
    struct lh_perftest_pick fastest = lh_perftest_fastest(output, false);
    struct lh_perftest_pick pick = {fastest.run ? fastest.run : &output->runs[output->run_count - 1], fastest.row};
    struct lh_observation average = lh_perftest_observe(pick, request->rtt_ns, request->rate_bps);
    struct lh_explanation explanation = {.evidence = average.evidence};
    if (!explanation.evidence.host && output->errors.remote_address[0])
        explanation.evidence.host = output->errors.remote_address;
    bool path_given = request->rtt_ns > 0 || request->rate_bps > 0;

    lh_failures_report(output, findings);
    if (pick.row && path_given)
        report_limit(pick, request, &average, &explanation, findings);
    lh_reading_report_results(output, findings);
    if (pick.row && !path_given)
        lh_missing_report(pick.run, &average.evidence, lh_findings_find(findings, "result"));
    lh_reading_report_flaws(output, findings);
    report_no_result(output, findings);
    lh_perftest_check_run(pick, &average.evidence, findings);
    lh_patterns_report(output, findings);
    lh_repeats_report(output, findings);
    choose_next_step(output, findings, &explanation);
    lh_one_pair_finding(findings);
    return explanation;
}
