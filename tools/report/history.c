#include "tools/report/history.h"

#include "core/base/numbers.h"
#include "tools/cli/document.h"
#include "tools/report/figures.h"
#include "tools/report/value.h"

static double time_of(const struct lh_saved *result)
{
    return lh_value_time_s(result->document, "time");
}

bool lh_history_sort(struct lh_saved *results, size_t count, struct lh_error *err)
{
    for (const struct lh_saved *result = results; result < results + count; result++) {
        if (result->command != results->command)
            return lh_fail(err, "give results of one command, or only two results",
                           "a history cannot hold both %s (%s) and %s (%s)", results->path, results->command->name,
                           result->path, result->command->name);
        if (!lh_known(time_of(result)))
            return lh_fail(err, "leave it out, or give it a \"time\" such as 2026-01-31T02:00:00Z",
                           "%s does not say when it was made", result->path);
    }
    /* An insertion sort is stable, and files that are named for their dates come sorted already. */
    for (size_t i = 1; i < count; i++) {
        struct lh_saved result = results[i];
        size_t place = i;
        for (double time_s = time_of(&result); place > 0 && time_of(&results[place - 1]) > time_s; place--)
            results[place] = results[place - 1];
        results[place] = result;
    }
    return true;
}

static json_t *json_figure(const struct lh_trend *trend, double value)
{
    return trend->kind->unit == LH_UNIT_FRACTION ? lh_json_real(value) : lh_json_whole(value);
}

static json_t *json_row(const struct lh_saved *result)
{
    json_t *row = LH_JSON_OBJECT({"time", lh_json_text(lh_value_text(result->document, "time"))},
                                 {"file", lh_json_text(result->path)},
                                 {"failed", json_boolean(lh_value_failed(result->document))},
                                 {"limit", lh_json_text(lh_value_text(lh_figure_of(result, LH_COMMON_LIMIT), NULL))});
    for (const struct lh_trend_kind *kind = lh_trend_kinds; kind < lh_trend_kinds + LH_TREND_COUNT; kind++)
        row = lh_json_set(lh_json_set(row, kind->key, json_null()), kind->level_key, json_null());
    return row;
}

static json_t *add_figures(json_t *rows, const struct lh_saved *results, const struct lh_trend *trend)
{
    const struct lh_level *level = trend->levels.items;
    for (size_t i = 0; rows && i < trend->count; i++) {
        level += i == level->first + level->count;
        json_t *row = json_array_get(rows, (size_t)(trend->results[i] - results));
        if (json_object_set_new(row, trend->kind->key, json_figure(trend, trend->measured[i].value)) != 0 ||
            json_object_set_new(row, trend->kind->level_key, json_figure(trend, level->value)) != 0) {
            json_decref(rows);
            return NULL;
        }
    }
    return rows;
}

static json_t *json_change(const struct lh_trend *trend, const struct lh_level *level)
{
    const struct lh_saved *first = trend->results[level->first];
    double before = level[-1].value;
    return LH_JSON_OBJECT({"time", lh_json_text(lh_value_text(first->document, "time"))},
                          {"file", lh_json_text(first->path)}, {"key", json_string(trend->kind->key)},
                          {"name", json_string(trend->kind->name)}, {"before", json_figure(trend, before)},
                          {"after", json_figure(trend, level->value)},
                          {"worse", json_boolean((level->value < before) == trend->kind->higher_is_better)});
}

/* The latest first, since a terminal shows only the first rows. */
static json_t *json_changes(const struct lh_saved *results, size_t count, const struct lh_trend trends[LH_TREND_COUNT])
{
    size_t left[LH_TREND_COUNT];
    for (size_t figure = 0; figure < LH_TREND_COUNT; figure++)
        left[figure] = trends[figure].levels.count;
    json_t *changes = json_array();
    while (count-- > 0) {
        for (size_t figure = 0; figure < LH_TREND_COUNT; figure++) {
            const struct lh_trend *trend = &trends[figure];
            if (left[figure] > 1 && trend->results[trend->levels.items[left[figure] - 1].first] == &results[count])
                changes = lh_json_append(changes, json_change(trend, &trend->levels.items[--left[figure]]));
        }
    }
    return changes;
}

json_t *lh_history_json(const struct lh_saved *results, size_t count, const struct lh_trend trends[LH_TREND_COUNT])
{
    json_t *rows = json_array();
    for (size_t i = 0; i < count; i++)
        rows = lh_json_append(rows, json_row(&results[i]));
    for (size_t figure = 0; figure < LH_TREND_COUNT; figure++)
        rows = add_figures(rows, results, &trends[figure]);
    return LH_JSON_OBJECT({"history", rows}, {"changes", json_changes(results, count, trends)});
}

static void say_trend(struct lh_phrase *summary, const struct lh_trend *trend)
{
    const struct lh_trend_kind *kind = trend->kind;
    const struct lh_level *last = &trend->levels.items[trend->levels.count - 1];
    const struct lh_level *since = trend->decline.best ? trend->decline.since : last;
    struct lh_phrase date = lh_phrase_date(trend->results[since->first]->document);
    if (trend->decline.best)
        lh_phrase_format(summary, "%s has been %s since %s. ", kind->name, kind->higher_is_better ? "lower" : "higher",
                         date.text);
    else if (trend->levels.count > 1)
        lh_phrase_format(summary, "%s has been about %s since %s, and was never much better. ", kind->name,
                         lh_format(last->value, kind->unit).text, date.text);
    else
        lh_phrase_format(summary, "%s has stayed at about %s. ", kind->name, lh_format(last->value, kind->unit).text);
}

struct lh_phrase lh_history_summary(const struct lh_saved *results, size_t count,
                                    const struct lh_trend trends[LH_TREND_COUNT])
{
    struct lh_phrase summary = {""};
    if (lh_value_failed(results[count - 1].document))
        lh_phrase_add(&summary, "The latest run failed. ");
    bool said = false;
    for (const struct lh_trend *trend = trends; trend < trends + LH_TREND_COUNT; trend++) {
        if (trend->decline.best)
            say_trend(&summary, trend);
        said |= trend->decline.best != NULL;
    }
    for (const struct lh_trend *trend = trends; !said && trend < trends + LH_TREND_COUNT; trend++) {
        said = trend->count > 1;
        if (said)
            say_trend(&summary, trend);
    }
    size_t failed = 0;
    for (size_t i = 0; i < count; i++)
        failed += lh_value_failed(results[i].document);
    lh_phrase_format(&summary, "These are %zu results, from %s to %s", count, lh_phrase_date(results->document).text,
                     lh_phrase_date(results[count - 1].document).text);
    if (failed)
        lh_phrase_format(&summary, ", of which %zu failed", failed);
    lh_phrase_add(&summary, ".");
    return summary;
}

const struct lh_saved *lh_history_baseline(const struct lh_saved *results, size_t count,
                                           const struct lh_trend trends[LH_TREND_COUNT])
{
    const struct lh_saved *baseline = &results[count - 2];
    while (baseline > results && lh_value_failed(baseline->document))
        baseline--;
    for (const struct lh_trend *trend = trends; trend < trends + LH_TREND_COUNT; trend++)
        if (trend->decline.best)
            baseline = LH_MIN(baseline, trend->results[trend->decline.since->first - 1]);
    return baseline;
}
