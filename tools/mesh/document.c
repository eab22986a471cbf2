#include "tools/cli/document.h"
#include "advisors/mesh/suspects.h"
#include "advisors/tune/trial.h"
#include "tools/measure/run_json.h"
#include "tools/mesh/mesh.h"

static json_t *json_loss(const struct lh_events *events)
{
    double loss = events->losses / lh_unless_zero(events->data_packets);
    return lh_json_real(loss > 1 ? 1 : loss);
}

static json_t *json_figures(const struct lh_evidence *seen, double reverse_bps)
{
    return LH_JSON_OBJECT(
        {"goodput_bps", lh_json_whole(seen->goodput_bps + fmax(reverse_bps, 0))},
        {"reverse_bps", lh_json_whole(reverse_bps)}, {"rtt_ns", lh_json_nonzero((double)seen->path.rtt_ns)},
        {"loaded_rtt_ns", lh_json_whole(seen->loaded_rtt_ns)}, {"loss_fraction", json_loss(&seen->events)});
}

static const char *mark_of(const struct lh_mesh_pair *pair, const struct lh_mesh_round *round)
{
    return pair->failure.cause[0] ? "failed" : lh_is_slow_pair(pair, round) ? "slow" : NULL;
}

static json_t *json_pair(const struct lh_mesh_ends *ends, const struct lh_mesh_round *round, size_t number,
                         const struct lh_mesh_pair *pair)
{
    const struct lh_evidence *seen = &pair->seen.evidence;
    json_t *names =
        LH_JSON_OBJECT({"from", lh_json_text(ends->from.names[pair->from])},
                       {"to", lh_json_text(ends->to.names[pair->to])}, {"round", json_integer((json_int_t)number)});
    json_t *own = LH_JSON_OBJECT(
        {"share_fraction", lh_json_real(seen->goodput_bps / lh_unless_zero(round->seen.evidence.goodput_bps))},
        {"alone_bps", lh_json_whole(pair->alone_bps)}, {"mtu", lh_json_nonzero(seen->path.mtu)},
        {"from_device", lh_json_nonempty(pair->facts.ends[LH_END_CLIENT].port.device)},
        {"to_device", lh_json_nonempty(pair->facts.ends[LH_END_SERVER].port.device)},
        {"mark", lh_json_text(mark_of(pair, round))}, {"error", lh_json_nonempty(pair->failure.cause)});
    json_t *row = lh_json_merge(names, json_figures(seen, pair->reverse_bps));
    return lh_json_merge(lh_json_merge(row, lh_json_verdict(&pair->verdict)), own);
}

static json_t *json_round(const struct lh_mesh_round *round, size_t number)
{
    json_t *own = LH_JSON_OBJECT({"round", json_integer((json_int_t)number)},
                                 {"counted_pairs", json_integer((json_int_t)round->counted)},
                                 {"fairness_fraction", lh_json_real(lh_round_fairness(round))},
                                 {"limit", json_string(lh_limit_name(round->diagnosis.verdict.limit))});
    return lh_json_merge(own, json_figures(&round->seen.evidence, round->reverse_bps));
}

static json_t *json_trial(const struct lh_mesh_trial *trial)
{
    json_t *own = LH_JSON_OBJECT({"rate_limit_bps", lh_json_nonzero(trial->workload.pacing_bps)},
                                 {"mark", lh_json_text(trial->overflowed ? "overflow" : NULL)});
    return lh_json_merge(lh_json_merge(lh_json_workload(&trial->workload), own),
                         json_figures(&trial->seen.evidence, LH_UNKNOWN));
}

static json_t *json_tuning(const struct lh_mesh_result *result)
{
    const struct lh_mesh_tuning *tuning = &result->tuning;
    json_t *trials = json_array();
    for (size_t i = 0; i < tuning->count; i++)
        trials = lh_json_append(trials, json_trial(&tuning->trials[i]));
    struct lh_mesh_trial answer = tuning->trials[tuning->best];
    answer.workload = tuning->workload;
    json_t *best = tuning->count ? lh_json_set(json_trial(&answer), "goodput_bps", lh_json_whole(result->goodput_bps))
                                 : json_null();
    return LH_JSON_OBJECT({"best", best}, {"trials", trials});
}

static json_t *json_tables(const struct lh_mesh_ends *ends, const struct lh_mesh_result *result)
{
    json_t *pairs = json_array(), *rounds = json_array();
    json_int_t failed = 0;
    for (size_t i = 0; i < result->round_count; i++) {
        const struct lh_mesh_round *round = &result->rounds[i];
        if (result->round_count > 1)
            rounds = lh_json_append(rounds, json_round(round, i + 1));
        for (const struct lh_mesh_pair *pair = round->pairs; pair < round->pairs + round->count; pair++) {
            pairs = lh_json_append(pairs, json_pair(ends, round, i + 1, pair));
            failed += pair->failure.cause[0] != '\0';
        }
    }
    return LH_JSON_OBJECT({"failed_pairs", json_integer(failed)}, {"pairs", pairs}, {"rounds", rounds});
}

static json_t *json_summary(const struct lh_mesh_result *result)
{
    const struct lh_mesh_round *main = result->main;
    if (main->counted == 1)
        return json_sprintf("1 pair gets %s.", lh_format_rate(result->goodput_bps).text);
    return json_sprintf(
        "%zu pairs get %s together%s, from %s to %s each.", main->counted, lh_format_rate(result->goodput_bps).text,
        result->round_count > 1 ? " in the mean round" : "",
        lh_format_rate(main->slowest->seen.evidence.goodput_bps + fmax(main->slowest->reverse_bps, 0)).text,
        lh_format_rate(main->fastest->seen.evidence.goodput_bps + fmax(main->fastest->reverse_bps, 0)).text);
}

json_t *lh_json_mesh(const struct lh_site *site, const struct lh_mesh_result *result)
{
    const struct lh_mesh_round *main = result->main;
    json_t *own = LH_JSON_OBJECT(
        {"host", lh_json_text(site->name)}, {"simulated", json_boolean(site->ends->simulated)},
        {"pattern", json_string(lh_mesh_pattern_names[result->task.pattern])},
        {"goodput_bps", lh_json_whole(result->goodput_bps)}, {"goodput_margin_bps", lh_json_whole(main->margin_bps)},
        {"fairness_fraction", lh_json_real(lh_round_fairness(main))},
        {"window_packets", lh_json_whole(lh_settled_window_packets(&main->diagnosis.evidence))},
        {"counted_ns", lh_json_whole(main->counted_ns)}, {"start_skew_ns", lh_json_whole(main->skew_ns)},
        {"setup_ns", lh_json_whole(main->setup_ns)}, {"extra_runs", json_integer(result->extra_runs)},
        {"interrupted", json_boolean(result->interrupted)},
        {"settings", lh_json_run_settings(&main->median->facts, &main->settings, (struct lh_ece[LH_END_COUNT]){{0}})});
    json_t *document = lh_json_merge(json_figures(&main->seen.evidence, main->reverse_bps), own);
    document = lh_json_merge(document, lh_json_verdict(&main->diagnosis.verdict));
    document = lh_json_merge(lh_json_merge(document, json_tuning(result)), json_tables(site->ends, result));
    return result->tuning.count ? document : lh_json_set(document, "summary", json_summary(result));
}
