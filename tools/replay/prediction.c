#include "tools/replay/prediction.h"

#include "core/base/numbers.h"
#include "tools/cli/document.h"

static json_t *outcome_of(const struct lh_outcome *outcome, enum lh_limit limit)
{
    const struct lh_scenario *scenario = &outcome->scenario;
    return LH_JSON_OBJECT(
        {"goodput_bps", lh_json_whole(outcome->goodput_bps)}, {"limit", json_string(lh_limit_name(limit))},
        {"model_goodput_bps", lh_json_whole(outcome->model_goodput_bps)},
        {"ceiling", lh_json_text(scenario->ceiling == LH_LIMIT_UNKNOWN ? NULL : lh_limit_name(scenario->ceiling))},
        {"path", lh_json_path(&scenario->path.path)}, {"workload", lh_json_workload(&scenario->workload)});
}

static json_t *row_of(const char *name, double goodput_bps, enum lh_limit limit, const struct lh_path *path,
                      const struct lh_workload *workload)
{
    return LH_JSON_OBJECT(
        {"case", json_string(name)}, {"goodput_bps", lh_json_whole(goodput_bps)},
        {"limit", json_string(lh_limit_name(limit))}, {"qps", lh_json_nonzero(workload->qps)},
        {"depth", lh_json_nonzero(workload->depth)},
        {"read_depth", lh_json_nonzero(workload->op == LH_OP_READ ? workload->read_depth : 0)},
        {"size_bytes", lh_json_nonzero((double)workload->size_bytes)}, {"mtu", lh_json_nonzero(path->mtu)},
        {"window_packets", lh_json_nonzero(path->window_packets)}, {"rtt_ns", lh_json_nonzero((double)path->rtt_ns)},
        {"rate_bps", lh_json_nonzero(path->rate_bps)}, {"loss_fraction", lh_json_real(lh_unless_zero(path->loss))});
}

static json_t *outcome_row(const char *name, const struct lh_outcome *outcome, enum lh_limit limit)
{
    return row_of(name, outcome->goodput_bps, limit, &outcome->scenario.path.path, &outcome->scenario.workload);
}

/* Leaves out each setting that is the same in all rows, so that those that differ fit on a terminal. */
static json_t *without_constants(json_t *rows)
{
    static const char *const settings[] = {"qps",    "depth",    "read_depth",   "size_bytes", "mtu", "window_packets",
                                           "rtt_ns", "rate_bps", "loss_fraction"};
    size_t count = json_array_size(rows);
    for (size_t i = 0; i < LH_COUNT_OF(settings); i++) {
        const json_t *first = json_object_get(json_array_get(rows, 0), settings[i]);
        size_t alike = 1;
        while (alike < count && json_equal(first, json_object_get(json_array_get(rows, alike), settings[i])))
            alike++;
        for (size_t row = 0; alike == count && row < count; row++)
            json_object_del(json_array_get(rows, row), settings[i]);
    }
    return rows;
}

static json_t *assumptions_of(const struct lh_what_if *what_if, const struct lh_changes *changes)
{
    json_t *assumed = json_array();
    for (enum lh_setting setting = 0; setting < LH_SETTING_COUNT; setting++)
        if (what_if->fit.assumed[setting][0] != '\0')
            assumed = lh_json_append(
                assumed,
                LH_JSON_OBJECT({"setting", json_string(lh_setting_names[setting])},
                               {"summary", json_string(what_if->fit.assumed[setting])},
                               {"in_prediction", json_boolean(lh_assumption_stands(what_if, changes, setting))}));
    return assumed;
}

json_t *lh_prediction_result(const struct lh_what_if *what_if, const struct lh_changes *changes,
                             const struct lh_evidence *observed, enum lh_limit observed_limit)
{
    json_t *rows = json_array(), *fit = json_null(), *alternative = json_null();
    if (observed)
        rows = lh_json_append(
            rows, row_of("observed", observed->goodput_bps, observed_limit, &observed->path, &observed->workload));
    if (what_if->fit.count > 0) {
        rows = lh_json_append(rows, outcome_row("fit", &what_if->unchanged, what_if->unchanged.limit));
        fit = lh_json_set(outcome_of(&what_if->unchanged, what_if->unchanged.limit), "error_fraction",
                          lh_json_real(lh_fit_error(what_if)));
    }
    const struct lh_outcome *first = &what_if->predicted[0], *second = &what_if->predicted[1];
    enum lh_limit limit = what_if->undecided ? LH_LIMIT_UNKNOWN : first->limit;
    if (what_if->count > 0)
        rows = lh_json_append(rows, outcome_row("predicted", first, what_if->count > 1 ? first->limit : limit));
    if (what_if->count > 1) {
        rows = lh_json_append(rows, outcome_row("or", second, second->limit));
        alternative = outcome_of(second, second->limit);
    }
    json_t *predicted = what_if->count > 0 ? outcome_of(first, limit)
                                           : LH_JSON_OBJECT({"goodput_bps", json_null()},
                                                            {"limit", json_string(lh_limit_name(LH_LIMIT_UNKNOWN))});
    return LH_JSON_OBJECT({"simulated", json_boolean(what_if->fit.count > 0)}, {"fit", fit}, {"predicted", predicted},
                          {"alternative", alternative}, {"assumed", assumptions_of(what_if, changes)},
                          {"comparison", without_constants(rows)});
}
