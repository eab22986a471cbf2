#include "tools/report/report.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "tools/cli/document.h"
#include "tools/report/figures.h"
#include "tools/report/history.h"
#include "tools/report/value.h"
#include "tools/report/wording.h"

enum { RESULTS_MAX = 10000 };

struct settings {
    double tolerance_fraction;
};

struct comparison {
    size_t count;
    struct lh_saved *results;               /* the earliest first */
    struct lh_trend trends[LH_TREND_COUNT]; /* empty for results of two commands */
};

static json_t *or_null(json_t *borrowed)
{
    return borrowed ? json_incref(borrowed) : json_null();
}

static json_t *side_json(const char *side, const struct lh_saved *result)
{
    const json_t *document = result->document;
    return LH_JSON_OBJECT({"side", json_string(side)}, {"file", lh_json_text(result->path)},
                          {"command", json_string(result->command->name)},
                          {"time", lh_json_text(lh_value_text(document, "time"))},
                          {"simulated", json_boolean(lh_value_simulated(document))},
                          {"summary", lh_json_text(lh_value_text(document, "summary"))},
                          {"goodput_bps", or_null(lh_figure_of(result, LH_COMMON_GOODPUT))});
}

/* The findings of `result` whose id `other` lacks. */
static json_t *findings_only_in(const struct lh_saved *result, const struct lh_saved *other)
{
    const json_t *own = lh_value_at(result->document, "findings"), *others = lh_value_at(other->document, "findings");
    json_t *ids = json_object();
    for (size_t i = 0; i < json_array_size(others); i++) {
        const char *id = lh_value_text(json_array_get(others, i), "id");
        ids = id ? lh_json_set(ids, id, json_true()) : ids;
    }
    json_t *only = ids ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(own); i++) {
        const char *id = lh_value_text(json_array_get(own, i), "id");
        if (id && !json_object_get(ids, id))
            only = lh_json_append(only, json_incref(json_array_get(own, i)));
    }
    json_decref(ids);
    return only;
}

/* Says nothing, and gives false, unless both results have the figure. */
static bool say_figure(struct lh_phrase *summary, const struct comparison *two, enum lh_trend_figure figure)
{
    const struct lh_saved *before = &two->results[0], *after = &two->results[1];
    const struct lh_trend_kind *kind = &lh_trend_kinds[figure];
    enum lh_common_figure common = figure == LH_TREND_GOODPUT ? LH_COMMON_GOODPUT : LH_COMMON_RTT;
    double was = lh_value_number(lh_figure_of(before, common), NULL);
    double is = lh_value_number(lh_figure_of(after, common), NULL);
    if (!lh_known(was) || !lh_known(is))
        return false;
    struct lh_figure from = lh_format(was, kind->unit), to = lh_format(is, kind->unit);
    if (before->command != after->command)
        lh_phrase_format(summary, "%s is %s by %s and %s by %s.", kind->name, from.text, before->command->name, to.text,
                         after->command->name);
    else if (was == is || (two->trends[figure].count == 2 && two->trends[figure].levels.count == 1))
        lh_phrase_format(summary, "%s is about the same: %s before, %s after.", kind->name, from.text, to.text);
    else
        lh_phrase_format(summary, "%s.", lh_trend_phrase(kind, was, is).text);
    return true;
}

static struct lh_phrase summarise(const struct comparison *two, const json_t *figures, size_t gone, size_t added)
{
    struct lh_phrase summary = {""};
    enum lh_trend_figure said = LH_TREND_GOODPUT;
    while (said < LH_TREND_LOSS && !say_figure(&summary, two, said))
        said++;
    if (said == LH_TREND_LOSS && gone + added > 0)
        lh_phrase_format(&summary, "Findings: %zu gone, %zu new.", gone, added);
    else if (said == LH_TREND_LOSS)
        lh_phrase_add(&summary, json_array_size(figures) ? "The findings are the same." : "Nothing differs.");
    for (enum lh_trend_figure figure = said + 1; figure < LH_TREND_COUNT; figure++) {
        const struct lh_decline *decline = &two->trends[figure].decline;
        if (decline->best)
            lh_phrase_format(&summary, " %s.",
                             lh_trend_phrase(&lh_trend_kinds[figure], decline->best->value, decline->last->value).text);
    }
    const char *was = lh_value_text(lh_figure_of(&two->results[0], LH_COMMON_LIMIT), NULL);
    const char *is = lh_value_text(lh_figure_of(&two->results[1], LH_COMMON_LIMIT), NULL);
    if (was && is && strcmp(was, is) == 0)
        lh_phrase_format(&summary, " The limit is %s in both.", is);
    else if (was && is)
        lh_phrase_format(&summary, " The limit went from %s to %s.", was, is);
    return summary;
}

static void report_declines(const struct comparison *comparison, const json_t *added, struct lh_findings *findings)
{
    const struct lh_saved *latest = &comparison->results[comparison->count - 1];
    if (lh_value_failed(latest->document) && !lh_findings_have(added, "run-failed")) {
        const char *cause = lh_value_text(latest->document, "failure");
        lh_findings_add(findings, "run-failed", LH_SEVERITY_ERROR, "The latest run failed%s%s.", cause ? ": " : "",
                        cause ? cause : "");
    }
    for (size_t figure = 0; figure < LH_TREND_COUNT; figure++)
        lh_trend_report(&comparison->trends[figure], comparison->count > 2, findings);
}

static bool any_simulated(const struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->count; i++)
        if (lh_value_simulated(comparison->results[i].document))
            return true;
    return false;
}

static enum lh_exit compare(struct lh_call *call, const struct comparison *comparison, struct lh_error *err)
{
    const struct lh_saved *results = comparison->results, *after = &results[comparison->count - 1];
    const struct lh_saved *before = lh_history_baseline(results, comparison->count, comparison->trends);
    json_t *figures = lh_figures_pair(before, after);
    if (figures && json_array_size(figures) == 0 && before->command != after->command) {
        json_decref(figures);
        lh_error_set(err, "give two results of one command, or two that both have a goodput or a round trip",
                     "%s (%s) and %s (%s) have no figure in common", before->path, before->command->name, after->path,
                     after->command->name);
        return LH_EXIT_FAILED;
    }
    json_t *gone = findings_only_in(before, after), *added = findings_only_in(after, before);
    report_declines(comparison, added, &call->findings);
    bool history = comparison->count > 2;
    struct lh_phrase summary = history ? lh_history_summary(results, comparison->count, comparison->trends)
                                       : summarise(comparison, figures, json_array_size(gone), json_array_size(added));
    json_t *sides =
        lh_json_append(lh_json_append(json_array(), side_json("before", before)), side_json("after", after));
    json_t *result = LH_JSON_OBJECT({"summary", lh_json_text(summary.text)},
                                    {"host", lh_json_text(lh_value_text(after->document, "host"))},
                                    {"simulated", json_boolean(any_simulated(comparison))}, {"results", sides},
                                    {"figures", figures}, {"findings_gone", gone});
    if (history)
        result = lh_json_merge(result, lh_history_json(results, comparison->count, comparison->trends));
    json_t *document = lh_json_document(call->command->name, result, &call->findings);
    if (json_array_extend(json_object_get(document, "findings"), added) != 0) {
        json_decref(document);
        document = NULL;
    }
    json_decref(added);
    return lh_call_finish(call, document, err);
}

static bool read_results(const struct lh_call *call, struct comparison *comparison, struct lh_error *err)
{
    struct lh_saved *results = comparison->results;
    for (; comparison->count < call->operand_count; comparison->count++)
        if (!lh_saved_read(&results[comparison->count], call->operands[comparison->count], err))
            return false;
    if (comparison->count > 2 && !lh_history_sort(results, comparison->count, err))
        return false;
    const struct settings *settings = call->settings;
    double tolerance_fraction = lh_call_given(call, "tolerance") ? settings->tolerance_fraction : LH_UNKNOWN;
    for (enum lh_trend_figure figure = 0; results[0].command == results[1].command && figure < LH_TREND_COUNT; figure++)
        if (!lh_trend_find(&comparison->trends[figure], figure, results, comparison->count, tolerance_fraction, err))
            return false;
    return true;
}

static enum lh_exit run(struct lh_call *call, struct lh_error *err)
{
    struct comparison comparison = {.results = calloc(call->operand_count, sizeof *comparison.results)};
    bool read = comparison.results ? read_results(call, &comparison, err) : lh_fail_memory(err);
    enum lh_exit status = read ? compare(call, &comparison, err) : LH_EXIT_FAILED;
    for (size_t figure = 0; figure < LH_TREND_COUNT; figure++)
        lh_trend_free(&comparison.trends[figure]);
    for (size_t i = 0; i < comparison.count; i++)
        json_decref(comparison.results[i].document);
    free(comparison.results);
    return status;
}

static const struct lh_series goodput_series[] = {
    {"Each run", LH_TRACE_POINTS, "history", .x = "time", .y = "goodput_bps", .note = "file"},
    {"Level", LH_TRACE_LINE, "history", .x = "time", .y = "goodput_level_bps", .steps = true},
    {"Failed", LH_TRACE_SPANS, "history", .x = "time", .only = "failed", .note = "file"},
    {0},
};

static const struct lh_series rtt_series[] = {
    {"Each run", LH_TRACE_POINTS, "history", .x = "time", .y = "rtt_ns", .note = "file"},
    {"Level", LH_TRACE_LINE, "history", .x = "time", .y = "rtt_level_ns", .steps = true},
    {0},
};

static const struct lh_series loss_series[] = {
    {"Each run", LH_TRACE_POINTS, "history", .x = "time", .y = "loss_fraction", .only = "loss_fraction",
     .note = "file"},
    {0},
};

static const struct lh_field history_fields[] = {
    {"time", "Made"},   {"goodput_bps", "Goodput"}, {"rtt_ns", "Round trip"}, {"loss_fraction", "Loss"},
    {"limit", "Limit"}, {"failed", "Failed"},       {"file", "File"},         {0},
};

static const struct lh_field change_fields[] = {
    {"time", "From"},
    {"name", "Figure"},
    {"before", "Before"},
    {"after", "After"},
    {"worse", "Worse"},
    {"file", "File", .detail = true},
    {0},
};

static const struct lh_field figure_fields[] = {
    {"name", "Figure"},   {"before", "Before"},           {"after", "After"},
    {"change", "Change"}, {"key", "Key", .detail = true}, {0},
};

static const struct lh_field gone_fields[] = {{"id", "Finding"}, {"summary", "It said"}, {0}};

static const struct lh_field side_fields[] = {
    {"side", "Side"}, {"file", "File"}, {"command", "Command"}, {"simulated", "Simulated"}, {"time", "Made"}, {0},
};

static const struct lh_block blocks[] = {
    {LH_BLOCK_PLOT, "Goodput by date", .dates = true, .series = goodput_series, .x_label = "UTC", .y_label = "Goodput"},
    {LH_BLOCK_PLOT, "Round trip by date", .dates = true, .series = rtt_series, .x_label = "UTC",
     .y_label = "Round trip"},
    {LH_BLOCK_PLOT, "Loss by date", .dates = true, .series = loss_series, .x_label = "UTC", .y_label = "Loss"},
    {LH_BLOCK_TABLE, "Each run", "history", history_fields, .detail = true},
    {LH_BLOCK_TABLE, "Changes", "changes", change_fields, .terminal_rows = 8, .unit_from = "key"},
    {LH_BLOCK_TABLE, "Before and after", "figures", figure_fields, .terminal_rows = 24, .unit_from = "key"},
    {LH_BLOCK_TABLE, "No longer found", "findings_gone", gone_fields},
    {LH_BLOCK_TABLE, "Results", "results", side_fields},
    {0},
};

static const struct lh_metric metrics[] = {
    {"compared_goodput", "Goodput of each result", "goodput_bps", "results", (const char *const[]){"side", NULL}},
    {"change_ratio", "A figure after, divided by the same before", "ratio", "figures",
     (const char *const[]){"key", "name", NULL}},
    {0},
};

static const struct lh_option options[] = {
    {"tolerance", .type = LH_OPTION_DOUBLE, .offset = offsetof(struct settings, tolerance_fraction),
     .unit = LH_UNIT_FRACTION, .max = 1, .help = "the change that passes, such as 10%; otherwise the runs' own spread"},
    {0},
};

const struct lh_command lh_command_compare = {
    .name = "compare",
    .summary = "show what changed between saved results, and when",
    .operands = "BEFORE.json AFTER.json...",
    .min_operands = 2,
    .max_operands = RESULTS_MAX,
    .operands_are_files = true,
    .description = "Says what changed between two results that --save or --json wrote: the goodput, the limit, the "
                   "settings, and the findings that came and went. They may be of different commands, such as a "
                   "prediction by bdp and a measurement by bw. Given more than two results of one command, it plots "
                   "them by date and finds when each change began.\n\n"
                   "It warns of a fall in goodput, or a rise in round trip or loss, beyond the runs' own spread. "
                   "--fail-on looks at those warnings and at the findings that are new, and --min-rate at the latest "
                   "goodput.",
    .examples =
        (const struct lh_example[]){
            {"longhaul compare before.json after.json", "see what a change of settings brought"},
            {"longhaul compare monday.json today.json --fail-on warning", "exit 3 if the link has become worse"},
            {"longhaul compare nights/*.json --html history.html", "plot the history, and date each change"},
            {0},
        },
    .groups = (const struct lh_option_group[]){{"Comparing", options}, {0}},
    .settings_bytes = sizeof(struct settings),
    .view =
        &(const struct lh_view){
            .blocks = blocks, .metrics = metrics, .rate_key = "results.1.goodput_bps", .no_verdict = true},
    .run = run,
};
