#include "tools/measure/bw_result.h"

#include "advisors/rules/hosts.h"
#include "advisors/rules/rules.h"
#include "advisors/runs/run_evidence.h"
#include "advisors/runs/run_findings.h"
#include "advisors/runs/tie_break.h"
#include "core/base/numbers.h"
#include "tools/cli/document.h"
#include "tools/measure/run_json.h"

static json_t *json_direction_name(enum lh_end poster)
{
    return json_string(lh_run_direction_names[poster == LH_END_CLIENT ? LH_RUN_FORWARD : LH_RUN_REVERSE]);
}

double lh_in_flight_bytes(double goodput_bps, double rtt_ns)
{
    return goodput_bps / 8 * rtt_ns / (double)LH_NS_PER_S;
}

void lh_bw_diagnose(const struct lh_connection *connection, double path_rate_bps, struct lh_bw_result *result)
{
    for (enum lh_end end = 0; end < LH_END_COUNT; end++) {
        struct lh_observation *observation = &result->observations[end];
        *observation = lh_run_observation(lh_session_facts(connection->session), &result->run, end);
        observation->evidence.host = connection->host;
        observation->evidence.path.rate_bps = path_rate_bps;
        result->diagnoses[end] = lh_diagnose(observation);
    }
}

void lh_bw_break_ties(const struct lh_connection *connection, const struct lh_progress *progress,
                      struct lh_bw_result *result)
{
    for (enum lh_end end = 0; end < LH_END_COUNT; end++) {
        uint32_t trials = 0;
        if (lh_run_posts_at(&result->run.settings, end))
            result->diagnoses[end] =
                lh_break_tie(connection->session, &result->run.settings, end, &result->observations[end], progress,
                             &trials, &result->trial_failure);
        result->extra_trials += trials;
    }
}

void lh_bw_findings(const struct lh_connection *connection, const struct lh_bw_result *result, enum lh_app app,
                    struct lh_findings *findings)
{
    const struct lh_session_facts *facts = lh_session_facts(connection->session);
    const struct lh_diagnosis *main = &result->diagnoses[lh_run_main_end(&result->run.settings)];
    const struct lh_diagnosis *reverse = &result->diagnoses[LH_END_SERVER];
    if (result->run.started)
        lh_rules_apply(&main->evidence, &main->verdict, app, findings);
    if (result->trial_failure.cause[0] && findings->count > 0)
        lh_finding_detail(findings->items[0], "An extra trial failed: %s.", result->trial_failure.cause);
    if (result->run.started && result->run.settings.direction == LH_RUN_BOTH &&
        reverse->verdict.limit != main->verdict.limit)
        lh_rules_apply(&reverse->evidence, &reverse->verdict, app, findings);
    lh_run_findings(facts, &result->run, findings);
    lh_session_findings(facts, findings);
    lh_one_pair_finding(findings);
}

json_t *lh_json_interval(enum lh_end poster, const struct lh_interval *interval)
{
    return LH_JSON_OBJECT(
        {"direction", json_direction_name(poster)}, {"start_ns", lh_json_whole(interval->start_ns)},
        {"end_ns", lh_json_whole(interval->end_ns)}, {"goodput_bps", lh_json_whole(interval->goodput_bps)},
        {"rtt_ns", lh_json_whole(interval->rtt_ns)},
        {"in_flight_bytes", lh_json_whole(lh_in_flight_bytes(interval->goodput_bps, interval->rtt_ns))});
}

static double messages_per_second(const struct lh_run_result *run, double goodput_bps)
{
    return goodput_bps / 8 / (double)run->settings.workload.size_bytes;
}

static json_t *json_direction(const struct lh_bw_result *result, enum lh_end poster)
{
    const struct lh_run_result *run = &result->run;
    const struct lh_transfer *transfer = &run->transfers[poster];
    const struct lh_evidence *evidence = &result->diagnoses[poster].evidence;
    double loss = run->settings.uc ? lh_run_uc_loss(transfer)
                                   : evidence->events.losses / lh_unless_zero(evidence->events.data_packets);
    json_t *row = LH_JSON_OBJECT(
        {"direction", json_direction_name(poster)}, {"goodput_bps", lh_json_whole(transfer->goodput_bps)},
        {"goodput_margin_bps", lh_json_whole(transfer->margin_bps)}, {"steady", json_boolean(transfer->steady)},
        {"worst_interval_bps", lh_json_whole(transfer->worst.goodput_bps)},
        {"worst_interval_start_ns", lh_json_whole(transfer->worst.start_ns)},
        {"messages_per_second", lh_json_real(messages_per_second(run, transfer->goodput_bps))},
        {"loaded_rtt_ns", lh_json_whole(transfer->loaded_rtt_ns)},
        {"in_flight_bytes", lh_json_whole(lh_in_flight_bytes(transfer->goodput_bps, transfer->loaded_rtt_ns))},
        {"window_packets", lh_json_whole(lh_settled_window_packets(evidence))},
        {"loss_fraction", lh_json_real(loss > 1 ? 1 : loss)}, {"elapsed_ns", lh_json_whole(transfer->elapsed_ns)},
        {"completed_messages", lh_json_whole(transfer->messages)},
        {"arrived_messages", lh_json_whole(transfer->arrived_messages)},
        {"checked_messages", lh_json_whole(transfer->checked_messages)},
        {"corrupt_messages", lh_json_whole(transfer->corrupt_messages)},
        {"cpu_fraction", lh_json_real(transfer->cpu_fraction)});
    return lh_json_merge(row, lh_json_verdict(&result->diagnoses[poster].verdict));
}

static json_t *append_qps(json_t *rows, enum lh_end poster, const struct lh_transfer *transfer)
{
    for (size_t qp = 0; qp < transfer->qp_count; qp++) {
        double share = transfer->qp_shares[qp];
        rows = lh_json_append(rows, LH_JSON_OBJECT({"direction", json_direction_name(poster)},
                                                   {"qp", json_integer((json_int_t)qp)},
                                                   {"share_fraction", lh_json_real(share)},
                                                   {"goodput_bps", lh_json_whole(share * transfer->goodput_bps)}));
    }
    return rows;
}

static json_t *json_tables(const struct lh_bw_result *result)
{
    json_t *directions = json_array(), *intervals = json_array(), *qps = json_array();
    for (enum lh_end end = 0; end < LH_END_COUNT; end++) {
        const struct lh_transfer *transfer = &result->run.transfers[end];
        if (!lh_run_posts_at(&result->run.settings, end))
            continue;
        directions = lh_json_append(directions, json_direction(result, end));
        for (size_t i = 0; i < transfer->interval_count; i++)
            intervals = lh_json_append(intervals, lh_json_interval(end, &transfer->intervals[i]));
        if (transfer->qp_count > 1)
            qps = append_qps(qps, end, transfer);
    }
    return LH_JSON_OBJECT({"directions", directions}, {"intervals", intervals}, {"qps", qps},
                          {"counters", lh_json_counters(result->run.counters)});
}

/* NULL where the verdict's own sentence says it all. */
static json_t *json_summary(const struct lh_run_result *run, const struct lh_findings *findings)
{
    const struct lh_transfer *main = &run->transfers[lh_run_main_end(&run->settings)];
    if (!lh_known(lh_run_goodput_bps(run)) || lh_findings_find(findings, "run-failed"))
        return NULL;
    if (run->settings.direction == LH_RUN_BOTH)
        return json_sprintf("%s forward and %s in reverse, at the same time.", lh_format_rate(main->goodput_bps).text,
                            lh_format_rate(run->transfers[LH_END_SERVER].goodput_bps).text);
    if (run->settings.uc)
        return json_sprintf("The path delivered %s over UC, and lost %s of the packets.",
                            lh_format_rate(main->goodput_bps).text, lh_format_fraction(lh_run_uc_loss(main)).text);
    return NULL;
}

json_t *lh_json_bw_point(const struct lh_bw_result *result)
{
    const struct lh_run_result *run = &result->run;
    enum lh_end main = lh_run_main_end(&run->settings);
    return LH_JSON_OBJECT({"size_bytes", json_integer((json_int_t)run->settings.workload.size_bytes)},
                          {"goodput_bps", lh_json_whole(lh_run_goodput_bps(run))},
                          {"messages_per_second", lh_json_real(messages_per_second(run, lh_run_goodput_bps(run)))},
                          {"loaded_rtt_ns", lh_json_whole(run->transfers[main].loaded_rtt_ns)},
                          {"limit", json_string(lh_limit_name(result->diagnoses[main].verdict.limit))});
}

/* The two directions scatter independently. */
static double margin_bps(const struct lh_run_result *run)
{
    double margin = 0;
    for (enum lh_end end = 0; end < LH_END_COUNT; end++)
        if (lh_run_posts_at(&run->settings, end))
            margin = hypot(margin, run->transfers[end].margin_bps);
    return margin;
}

json_t *lh_json_bw(const struct lh_connection *connection, const struct lh_bw_result *result,
                   const struct lh_findings *findings)
{
    const struct lh_run_result *run = &result->run;
    enum lh_end main = lh_run_main_end(&run->settings);
    json_t *own = LH_JSON_OBJECT(
        {"goodput_bps", lh_json_whole(lh_run_goodput_bps(run))},
        {"loaded_rtt_ns", lh_json_whole(run->transfers[main].loaded_rtt_ns)},
        {"window_packets", lh_json_whole(lh_settled_window_packets(&result->diagnoses[main].evidence))},
        {"goodput_margin_bps", lh_json_whole(margin_bps(run))}, {"extra_trials", json_integer(result->extra_trials)},
        {"interrupted", json_boolean(run->interrupted)}, {"setup_ns", lh_json_whole(run->setup_ns)},
        {"settings", lh_json_run_settings(lh_session_facts(connection->session), &run->settings, run->ece)});
    json_t *document = lh_json_merge(lh_json_connection(connection), lh_json_verdict(&result->diagnoses[main].verdict));
    document = lh_json_merge(lh_json_merge(document, own), json_tables(result));
    json_t *summary = json_summary(run, findings);
    return summary ? lh_json_set(document, "summary", summary) : document;
}
