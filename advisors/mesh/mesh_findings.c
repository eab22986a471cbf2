#include "advisors/mesh/mesh_findings.h"

#include <stdio.h>
#include <string.h>

#include "advisors/mesh/sum.h"
#include "advisors/mesh/suspects.h"
#include "advisors/rules/rules.h"
#include "advisors/runs/run_findings.h"
#include "advisors/tune/trial.h"
#include "core/base/append.h"

enum { PAIRS_NAMED = 4, CAUSES_MAX = 8 };

struct report {
    const struct lh_mesh_ends *ends;
    const struct lh_mesh_result *result;
    const char *command;
    struct lh_findings *findings;
};

struct pair_name {
    char text[160];
};

static struct pair_name name_of(const struct report *report, const struct lh_mesh_pair *pair)
{
    struct pair_name name;
    snprintf(name.text, sizeof name.text, "%s to %s", report->ends->from.names[pair->from],
             report->ends->to.names[pair->to]);
    return name;
}

static enum lh_standing tried(const struct report *report)
{
    return report->ends->simulated ? LH_STANDING_SIMULATED : LH_STANDING_MEASURED;
}

static void add_command(const struct report *report, struct lh_remedy *remedy)
{
    const struct lh_run_settings *run = &report->result->task.run;
    lh_remedy_line(remedy, "%s", report->command);
    if (run->direction != LH_RUN_FORWARD)
        lh_remedy_line_add(remedy, "%s", run->direction == LH_RUN_BOTH ? "-b" : "--reverse");
    if (run->workload.op != LH_OP_WRITE)
        lh_remedy_line_add(remedy, "--op %s", lh_op_names[run->workload.op]);
}

static void add_run_line(const struct report *report, struct lh_remedy *remedy, const struct lh_workload *workload)
{
    add_command(report, remedy);
    lh_remedy_line_add(remedy, "-q %u -t %u -s %s", workload->qps, workload->depth,
                       lh_format_argument((double)workload->size_bytes, LH_UNIT_BYTES).text);
    if (workload->op == LH_OP_READ)
        lh_remedy_line_add(remedy, "-o %u", workload->read_depth);
    double rate_limit_bps = report->result->task.run.rate_limit_bps;
    if (rate_limit_bps > 0)
        lh_remedy_line_add(remedy, "--rate-limit %s", lh_format_argument(rate_limit_bps, LH_UNIT_BPS).text);
}

static void suggest_tuning(const struct report *report, struct lh_finding *finding)
{
    struct lh_remedy *remedy = lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                                                 "Find the settings with which the hosts together fill the link.");
    add_command(report, remedy);
    lh_remedy_line_add(remedy, "--tune");
}

/* Leaves out the remedies that have a rate or a command line, since those are for one pair with the link to itself. */
static void copy_finding(const struct lh_finding *source, struct lh_finding *copy)
{
    if (source->detail)
        lh_finding_detail(copy, "%s", source->detail);
    for (const struct lh_fact *fact = source->facts; fact < source->facts + source->fact_count; fact++)
        if (fact->text)
            lh_finding_text(copy, fact->key, fact->text);
        else
            lh_finding_number(copy, fact->key, fact->number);
    for (const struct lh_remedy *remedy = source->remedies; remedy < source->remedies + source->remedy_count;
         remedy++) {
        if (lh_known(remedy->goodput_bps) || remedy->standing == LH_STANDING_PREDICTED ||
            (remedy->line_count > 0 && strncmp(remedy->lines[0], "longhaul ", strlen("longhaul ")) == 0))
            continue;
        struct lh_remedy *kept = lh_finding_remedy(copy, remedy->standing, LH_UNKNOWN, "%s", remedy->summary);
        for (size_t i = 0; i < remedy->line_count; i++)
            lh_remedy_line(kept, "%s", remedy->lines[i]);
    }
}

/* The rules take the workload of one host, and the goodput of all. */
static void add_verdict(const struct report *report)
{
    const struct lh_mesh_result *result = report->result;
    const struct lh_verdict *verdict = &result->main->diagnosis.verdict;
    struct lh_evidence evidence = result->main->diagnosis.evidence;
    evidence.path.hosts = (uint32_t)result->main->counted;
    evidence.workload.qps = result->main->settings.workload.qps;
    struct lh_findings ruled = {0};
    lh_rules_apply(&evidence, verdict, LH_APP_NONE, &ruled);
    for (size_t i = 0; i < ruled.count; i++) {
        const struct lh_finding *source = ruled.items[i];
        if (result->spread.shows_collision && strcmp(source->id, lh_limit_name(LH_LIMIT_LINK)) == 0) {
            lh_findings_add(report->findings, source->id, LH_SEVERITY_INFO,
                            "Some members of the link are full, and others have room.");
            continue;
        }
        struct lh_finding *copy =
            lh_findings_add(report->findings, source->id, source->severity, "%s", source->summary);
        if (i == 0 && !result->task.tune && (verdict->limit != LH_LIMIT_LINK || evidence.events.losses > 0))
            suggest_tuning(report, copy);
        copy_finding(source, copy);
    }
    report->findings->out_of_memory |= ruled.out_of_memory;
    lh_findings_free(&ruled);
}

static void add_tuning(const struct report *report)
{
    const struct lh_mesh_result *result = report->result;
    const struct lh_mesh_tuning *tuning = &result->tuning;
    const struct lh_mesh_trial *best = &tuning->trials[tuning->best];
    const struct lh_workload *workload = &tuning->workload;
    char pace[48] = "";
    if (workload->pacing_bps > 0)
        snprintf(pace, sizeof pace, ", paced at %s", lh_format_rate(workload->pacing_bps).text);
    struct lh_finding *finding =
        lh_findings_add(report->findings, "tuned", best->overflowed ? LH_SEVERITY_WARNING : LH_SEVERITY_INFO,
                        "With %s on each sender%s, %zu pair%s %s together.", lh_format_settings(workload).text, pace,
                        result->main->counted, result->main->counted == 1 ? " gets" : "s get",
                        lh_format_rate(result->goodput_bps).text);
    lh_finding_number(finding, "goodput_bps", result->goodput_bps);
    lh_finding_number(finding, "first_goodput_bps", tuning->trials[0].seen.evidence.goodput_bps);
    lh_finding_number(finding, "link_bps", lh_unless_zero(tuning->link_bps));
    lh_finding_number(finding, "in_flight_per_sender_bytes", lh_outstanding_bytes(workload));
    if (best->overflowed)
        lh_finding_detail(finding, "They overflow the link's queue, but all that did not got far less.");
    else if (result->task.run.direction == LH_RUN_BOTH)
        lh_finding_detail(finding,
                          "The trials ran one way. Pacing keeps ACKs from waiting behind the other way's data.");
    else if (workload->pacing_bps > 0)
        lh_finding_detail(finding, "Without pacing, the senders' bursts overflow the link's queue.");
    if (tuning->link_bps == 0)
        lh_finding_detail(finding, "No trial showed the link to be full.");
    lh_finding_detail(finding, "The settings hold for so many senders at once: more would overflow the link, and fewer "
                               "would not fill it.");
    add_run_line(report,
                 lh_finding_remedy(finding, tried(report), result->goodput_bps, "Use these settings on every sender."),
                 workload);
}

static void add_collision(const struct report *report)
{
    const struct lh_mesh_round *main = report->result->main;
    const struct lh_mesh_spread *spread = &report->result->spread;
    struct lh_finding *finding = lh_findings_add(
        report->findings, "hash-collision", LH_SEVERITY_WARNING,
        "The QPs hashed unevenly onto the members of a bond or an ECMP group: %u of them get %s, and %zu get %s.",
        main->seen.evidence.workload.qps, lh_format_rate(spread->few_qps_bps).text,
        spread->workload.qps * main->counted, lh_format_rate(spread->goodput_bps).text);
    lh_finding_detail(finding, "Both runs had as much in flight, so only the paths that the QPs took can differ.");
    lh_finding_number(finding, "fairness_fraction", lh_round_fairness(main));
    lh_finding_number(finding, "fairness_with_more_qps_fraction", spread->fairness);
    add_run_line(report,
                 lh_finding_remedy(finding, tried(report), spread->goodput_bps,
                                   "Spread what each sender has in flight over %u QPs.", spread->workload.qps),
                 &spread->workload);
}

static void add_slow_host(const struct report *report, const struct lh_mesh_suspect *suspect)
{
    const struct lh_mesh_pair *pair = suspect->pair;
    const char *from = report->ends->from.names[pair->from], *to = report->ends->to.names[pair->to];
    bool both = suspect->from_is_slow && suspect->to_is_slow, neither = !suspect->from_is_slow && !suspect->to_is_slow;
    const char *host = suspect->from_is_slow ? from : to;
    char subject[256];
    if (both || neither)
        snprintf(subject, sizeof subject, both ? "%s and %s are both slow" : "The path from %s to %s is slow", from,
                 to);
    else
        snprintf(subject, sizeof subject, "%s is slow", host);
    struct lh_finding *finding = lh_findings_add(
        report->findings, neither ? "slow-path" : "slow-host", LH_SEVERITY_WARNING,
        "%s: %s gets %s with the link to itself, and other pairs get %s while they share it.", subject,
        name_of(report, pair).text, lh_format_rate(pair->alone_bps).text, lh_format_rate(suspect->others_bps).text);
    lh_finding_detail(finding, "%s",
                      neither ? "Neither end was slow with another partner."
                              : "It was also slow with the fastest pair's other end.");
    lh_finding_text(finding, "host", both || neither ? NULL : host);
    lh_finding_number(finding, "alone_bps", pair->alone_bps);
    lh_finding_number(finding, "port_bps", suspect->alone.evidence.port_rate_bps);
    lh_finding_number(finding, "rtt_ns", (double)pair->facts.rtt_ns);
    lh_finding_text(finding, "limit_alone", lh_limit_name(suspect->alone.verdict.limit));
    if (neither)
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Check the route between the two, and the members of each bond and ECMP group on it.");
    else
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Compare its port, its PCIe slot and its NIC's settings with another host's: run 'longhaul "
                          "doctor' on both.");
}

/* The slow pairs that no host, path or collision explains. */
static void add_unfairness(const struct report *report)
{
    const struct lh_mesh_result *result = report->result;
    const struct lh_mesh_pair *slowest = NULL;
    double others_bps = 0;
    size_t count = 0;
    for (const struct lh_mesh_round *round = result->rounds; round < result->rounds + result->round_count; round++)
        for (const struct lh_mesh_pair *pair = round->pairs; pair < round->pairs + round->count; pair++) {
            if (!lh_is_slow_pair(pair, round) || lh_suspect_that_explains(result, pair))
                continue;
            count++;
            if (!slowest || pair->seen.evidence.goodput_bps < slowest->seen.evidence.goodput_bps) {
                slowest = pair;
                others_bps = round->upper_quartile->seen.evidence.goodput_bps;
            }
        }
    if (!slowest)
        return;
    struct lh_finding *finding =
        lh_findings_add(report->findings, "unfair", LH_SEVERITY_WARNING,
                        "%zu pair%s much less than the others: %s gets %s, and others %s.", count,
                        count == 1 ? " gets" : "s get", name_of(report, slowest).text,
                        lh_format_rate(slowest->seen.evidence.goodput_bps).text, lh_format_rate(others_bps).text);
    lh_finding_number(finding, "alone_bps", slowest->alone_bps);
    if (!lh_known(slowest->alone_bps)) {
        lh_finding_detail(finding, "It was not run again alone.");
        return;
    }
    lh_finding_detail(finding, "Alone it gets %s, so its hosts are not slow.", lh_format_rate(slowest->alone_bps).text);
    if (result->spread.workload.qps)
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "More QPs did not help. Look for an uplink that only the slow pairs share, or for a bond or "
                          "an ECMP group that does not hash on the UDP source port.");
    else if (!result->task.tune)
        suggest_tuning(report, finding);
}

static void add_unsteady(const struct report *report)
{
    const struct lh_mesh_round *main = report->result->main;
    struct lh_finding *finding =
        lh_findings_add(report->findings, "unsteady", LH_SEVERITY_WARNING,
                        "The sum had not settled in the %s that counted, so a longer run may get another.",
                        lh_format_time(main->counted_ns).text);
    lh_finding_number(finding, "goodput_margin_bps", main->margin_bps);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Give a longer --time.");
}

/* One finding for each cause, since a host that is lost fails many pairs alike. */
static void add_failures(const struct report *report)
{
    struct cause {
        const struct lh_error *failure;
        size_t count;
        char pairs[PAIRS_NAMED * sizeof(struct pair_name)];
    } causes[CAUSES_MAX];
    size_t cause_count = 0, others = 0;
    const struct lh_mesh_result *result = report->result;
    for (const struct lh_mesh_round *round = result->rounds; round < result->rounds + result->round_count; round++)
        for (const struct lh_mesh_pair *pair = round->pairs; pair < round->pairs + round->count; pair++) {
            if (!pair->failure.cause[0])
                continue;
            size_t at = 0;
            while (at < cause_count && strcmp(causes[at].failure->cause, pair->failure.cause) != 0)
                at++;
            if (at == CAUSES_MAX) {
                others++;
                continue;
            }
            struct cause *cause = &causes[at];
            if (at == cause_count)
                causes[cause_count++] = (struct cause){&pair->failure};
            if (++cause->count <= PAIRS_NAMED)
                lh_append(cause->pairs, sizeof cause->pairs, "%s%s", cause->count > 1 ? ", " : "",
                          name_of(report, pair).text);
        }
    for (const struct cause *cause = causes; cause < causes + cause_count; cause++) {
        struct lh_finding *finding =
            lh_findings_add(report->findings, "pair-failed", LH_SEVERITY_ERROR, "%zu pair%s failed (%s%s): %s.",
                            cause->count, cause->count == 1 ? "" : "s", cause->pairs,
                            cause->count > PAIRS_NAMED ? ", ..." : "", cause->failure->cause);
        lh_finding_next_step(finding, cause->failure);
    }
    if (others > 0)
        lh_findings_add(report->findings, "pair-failed", LH_SEVERITY_ERROR,
                        "%zu more failed for other causes, which the table of pairs gives.", others);
}

/* Each kind once, at the first pair that has it. */
static void add_host_findings(const struct report *report)
{
    const struct lh_mesh_round *main = report->result->main;
    for (const struct lh_mesh_pair *pair = main->pairs; pair < main->pairs + main->count; pair++) {
        struct lh_findings own = {0};
        if (pair->counted)
            lh_session_findings(&pair->facts, &own);
        for (size_t i = 0; i < own.count; i++)
            if (!lh_findings_find(report->findings, own.items[i]->id))
                copy_finding(own.items[i],
                             lh_findings_add(report->findings, own.items[i]->id, own.items[i]->severity, "%s: %s",
                                             name_of(report, pair).text, own.items[i]->summary));
        report->findings->out_of_memory |= own.out_of_memory;
        lh_findings_free(&own);
    }
}

void lh_mesh_findings(const struct lh_mesh_ends *ends, const struct lh_mesh_result *result, const char *command,
                      struct lh_findings *findings)
{
    const struct report report = {ends, result, command, findings};
    if (result->tuning.count > 0)
        add_tuning(&report);
    if (result->spread.shows_collision)
        add_collision(&report);
    add_verdict(&report);
    add_failures(&report);
    if (!result->main->steady)
        add_unsteady(&report);
    for (size_t i = 0; i < result->suspect_count; i++) {
        const struct lh_mesh_suspect *suspect = &result->suspects[i];
        if (suspect->from_is_slow || suspect->to_is_slow || (suspect->slow_alone && !result->spread.shows_collision))
            add_slow_host(&report, suspect);
    }
    if (!result->spread.shows_collision)
        add_unfairness(&report);
    lh_adjustment_findings(&result->main->adjustments, findings);
    add_host_findings(&report);
}
