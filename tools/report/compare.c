#include "tools/report/report.h"

#include <string.h>

#include "core/base/numbers.h"
#include "tools/cli/document.h"
#include "tools/report/figures.h"
#include "tools/report/value.h"
#include "tools/report/wording.h"

/* Two runs of one workload differ by about this much. */
static const double noise = 0.03;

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
static bool say_figure(struct lh_phrase *summary, const struct lh_saved *before, const struct lh_saved *after,
                       enum lh_common_figure figure)
{
    const char *name = figure == LH_COMMON_GOODPUT ? "Goodput" : "The round trip";
    enum lh_unit unit = figure == LH_COMMON_GOODPUT ? LH_UNIT_BPS : LH_UNIT_NS;
    double was = lh_value_number(lh_figure_of(before, figure), NULL);
    double is = lh_value_number(lh_figure_of(after, figure), NULL);
    if (!lh_known(was) || !lh_known(is))
        return false;
    struct lh_figure from = lh_format(was, unit), to = lh_format(is, unit);
    if (before->command != after->command)
        lh_phrase_format(summary, "%s is %s by %s and %s by %s.", name, from.text, before->command->name, to.text,
                         after->command->name);
    else if (fabs(is - was) <= was * noise)
        lh_phrase_format(summary, "%s is about the same: %s before, %s after.", name, from.text, to.text);
    else if (!(was > 0))
        lh_phrase_format(summary, "%s rose from nothing to %s.", name, to.text);
    else if (is >= 2 * was)
        lh_phrase_format(summary, "%s rose from %s to %s, %s times as much.", name, from.text, to.text,
                         lh_format_count(is / was).text);
    else
        lh_phrase_format(summary, "%s %s by %s, from %s to %s.", name, is > was ? "rose" : "fell",
                         lh_format_fraction(fabs(is - was) / was).text, from.text, to.text);
    return true;
}

static struct lh_phrase summarise(const struct lh_saved *before, const struct lh_saved *after, const json_t *figures,
                                  size_t gone, size_t added)
{
    struct lh_phrase summary = {""};
    if (!say_figure(&summary, before, after, LH_COMMON_GOODPUT) &&
        !say_figure(&summary, before, after, LH_COMMON_RTT)) {
        if (gone + added > 0)
            lh_phrase_format(&summary, "Findings: %zu gone, %zu new.", gone, added);
        else
            lh_phrase_add(&summary, json_array_size(figures) ? "The findings are the same." : "Nothing differs.");
    }
    const char *was = lh_value_text(lh_figure_of(before, LH_COMMON_LIMIT), NULL);
    const char *is = lh_value_text(lh_figure_of(after, LH_COMMON_LIMIT), NULL);
    if (was && is && strcmp(was, is) == 0)
        lh_phrase_format(&summary, " The limit is %s in both.", is);
    else if (was && is)
        lh_phrase_format(&summary, " The limit went from %s to %s.", was, is);
    return summary;
}

static enum lh_exit compare(struct lh_call *call, const struct lh_saved *before, const struct lh_saved *after,
                            struct lh_error *err)
{
    json_t *figures = lh_figures_pair(before, after);
    if (figures && json_array_size(figures) == 0 && before->command != after->command) {
        json_decref(figures);
        lh_error_set(err, "give two results of one command, or two that both have a goodput or a round trip",
                     "%s (%s) and %s (%s) have no figure in common", before->path, before->command->name, after->path,
                     after->command->name);
        return LH_EXIT_FAILED;
    }
    json_t *gone = findings_only_in(before, after), *added = findings_only_in(after, before);
    struct lh_phrase summary = summarise(before, after, figures, json_array_size(gone), json_array_size(added));
    json_t *sides =
        lh_json_append(lh_json_append(json_array(), side_json("before", before)), side_json("after", after));
    bool simulated = lh_value_simulated(before->document) || lh_value_simulated(after->document);
    json_t *result = LH_JSON_OBJECT({"summary", lh_json_text(summary.text)}, {"simulated", json_boolean(simulated)},
                                    {"results", sides}, {"figures", figures}, {"findings_gone", gone});
    json_t *document = lh_json_document(call->command->name, result, &call->findings);
    return lh_call_finish(call, lh_json_set(document, "findings", added), err);
}

static enum lh_exit run(struct lh_call *call, struct lh_error *err)
{
    struct lh_saved before = {0}, after = {0};
    bool read = lh_saved_read(&before, call->operands[0], err) && lh_saved_read(&after, call->operands[1], err);
    enum lh_exit status = read ? compare(call, &before, &after, err) : LH_EXIT_FAILED;
    json_decref(after.document);
    json_decref(before.document);
    return status;
}

static const struct lh_field figure_fields[] = {
    {"name", "Figure"},   {"before", "Before"},           {"after", "After"},
    {"change", "Change"}, {"key", "Key", .detail = true}, {0},
};

static const struct lh_field gone_fields[] = {{"id", "Finding"}, {"summary", "It said"}, {0}};

static const struct lh_field side_fields[] = {
    {"side", "Side"}, {"file", "File"}, {"command", "Command"}, {"simulated", "Simulated"}, {"time", "Made"}, {0},
};

static const struct lh_block blocks[] = {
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

const struct lh_command lh_command_compare = {
    .name = "compare",
    .summary = "show two saved results side by side, before and after",
    .operands = "BEFORE.json AFTER.json",
    .min_operands = 2,
    .max_operands = 2,
    .operands_are_files = true,
    .description = "Says what changed between two results that --save or --json wrote: the goodput, the limit, the "
                   "settings, and the findings that came and went. They may be of different commands, such as a "
                   "prediction by bdp and a measurement by bw.\n\n"
                   "--fail-on looks at the findings that are new, and --min-rate at the later goodput.",
    .examples =
        (const struct lh_example[]){
            {"longhaul compare before.json after.json", "see what a change of settings brought"},
            {"longhaul compare monday.json today.json --fail-on warning", "exit 3 if something new has gone wrong"},
            {0},
        },
    .view =
        &(const struct lh_view){
            .blocks = blocks, .metrics = metrics, .rate_key = "results.1.goodput_bps", .no_verdict = true},
    .run = run,
};
