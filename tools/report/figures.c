#include "tools/report/figures.h"

#include <string.h>

#include "core/base/numbers.h"
#include "tools/cli/document.h"
#include "tools/report/value.h"
#include "tools/report/wording.h"

/* The first of a figure's paths that leads to a plain value gives it. For the goodput, the view's comes first. */
static const struct {
    const char *key, *name;
    const char *paths[6];
} common[] = {
    [LH_COMMON_GOODPUT] = {"goodput_bps", "Goodput", {"predicted.goodput_bps", "observed.goodput_bps"}},
    [LH_COMMON_LIMIT] = {"limit", "Limit", {"predicted.limit", "limit", "given.limit", "observed.limit"}},
    [LH_COMMON_RTT] = {"rtt_ns",
                       "Round trip",
                       {"rtt_ns", "rtt_ns.p50", "best.rtt_ns", "flows.0.rtt_ns", "path.rtt_ns"}},
    {"window_packets", "Window (packets)", {"window_packets", "flows.0.window_packets", "path.window_packets"}},
    {"op", "Operation", {"settings.op", "best.op", "given.op", "flows.0.op"}},
    {"qps", "QPs", {"settings.qps", "best.qps", "given.qps"}},
    {"depth", "Depth", {"settings.depth", "best.depth", "given.depth"}},
    {"size_bytes", "Message size", {"settings.size_bytes", "best.size_bytes", "given.size_bytes"}},
    {"mtu", "MTU", {"settings.mtu", "best.mtu", "path.mtu", "flows.0.mtu"}},
    {"resent_packets", "Resent packets", {"flows.0.resent_packets"}},
    {"longest_stall_ns", "Longest stall", {"flows.0.longest_stall_ns"}},
};

static json_t *plain_at(const json_t *root, const char *path)
{
    json_t *value = path ? lh_value_at(root, path) : NULL;
    return json_is_object(value) || json_is_array(value) ? NULL : value;
}

json_t *lh_figure_of(const struct lh_saved *result, enum lh_common_figure figure)
{
    json_t *value = figure == LH_COMMON_GOODPUT ? plain_at(result->document, result->command->view->rate_key) : NULL;
    for (const char *const *path = common[figure].paths; !value && *path; path++)
        value = plain_at(result->document, *path);
    return value;
}

static struct lh_figure change_in_words(double ratio)
{
    struct lh_figure words = {""};
    double percent = 100 * (ratio - 1);
    if (ratio >= 2)
        snprintf(words.text, sizeof words.text, "x%s", lh_format_count(ratio).text);
    else if (fabs(percent) >= 0.05)
        snprintf(words.text, sizeof words.text, "%+.*f%%", fabs(percent) < 10 || percent < -99, percent);
    return words;
}

static json_t *pair(const char *key, const char *name, json_t *before, json_t *after)
{
    bool numbers = json_number_value(before) > 0 && json_is_number(after);
    double ratio = numbers ? json_number_value(after) / json_number_value(before) : LH_UNKNOWN;
    struct lh_figure change = change_in_words(lh_known(ratio) ? ratio : 1);
    return LH_JSON_OBJECT({"key", lh_json_text(key)}, {"name", lh_json_text(name)},
                          {"before", before ? json_incref(before) : json_null()},
                          {"after", after ? json_incref(after) : json_null()}, {"ratio", lh_json_real(ratio)},
                          {"change", lh_json_nonempty(change.text)});
}

/* Views show many a figure in two places, so a pair that is listed under a like name is not listed again. */
static bool is_listed(const json_t *rows, const char *key, const json_t *before, const json_t *after)
{
    const char *last_step = strrchr(key, '.') ? strrchr(key, '.') + 1 : key;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i), *was = lh_value_at(row, "before"), *is = lh_value_at(row, "after");
        if ((was == before && is == after) ||
            (json_equal(was, before) && json_equal(is, after) && strstr(lh_value_text(row, "key"), last_step)))
            return true;
    }
    return false;
}

static bool read_alike(const char *key, const json_t *before, const json_t *after)
{
    return strcmp(lh_phrase_value(before, key, NULL).text, lh_phrase_value(after, key, NULL).text) == 0;
}

static struct lh_phrase join(const char *first, const char *joint, const char *second)
{
    struct lh_phrase phrase = {""};
    lh_phrase_add(&phrase, first ? first : "");
    lh_phrase_add(&phrase, first && *first && *second ? joint : "");
    lh_phrase_add(&phrase, second);
    return phrase;
}

static json_t *add_facts(json_t *rows, const json_t *before, const json_t *after, const struct lh_block *block)
{
    for (const struct lh_field *field = block->fields; field->key; field++) {
        struct lh_phrase key = join(block->at, ".", field->key);
        struct lh_phrase name = join(block->at ? block->title : NULL, ": ", lh_field_label(field));
        json_t *was = plain_at(before, key.text), *is = plain_at(after, key.text);
        if (!read_alike(key.text, was, is) && !is_listed(rows, key.text, was, is))
            rows = lh_json_append(rows, pair(key.text, name.text, was, is));
    }
    return rows;
}

/* "write, size 64 KiB, QPs 4": the labels of a metric's samples also match one result's rows to another's. */
static struct lh_phrase identity_of(const json_t *row, const struct lh_metric *metric)
{
    struct lh_phrase identity = {""};
    for (const char *const *label = metric->labels; label && *label; label++)
        if (lh_value_present(row, *label))
            identity = join(identity.text, ", ", lh_phrase_note(row, *label).text);
    return identity;
}

static json_t *add_samples(json_t *rows, const json_t *before, const json_t *after, const struct lh_metric *metric)
{
    const json_t *earlier = lh_value_at(before, metric->at), *later = lh_value_at(after, metric->at);
    json_t *index = json_object();
    for (size_t i = json_array_size(earlier); i-- > 0;) {
        json_t *row = json_array_get(earlier, i);
        index = lh_json_set(index, identity_of(row, metric).text, json_incref(row));
    }
    struct lh_phrase key = join(metric->at, ".", metric->key);
    for (size_t i = 0; i < json_array_size(later); i++) {
        const json_t *row = json_array_get(later, i);
        struct lh_phrase identity = identity_of(row, metric);
        json_t *was = plain_at(json_object_get(index, identity.text), metric->key), *is = plain_at(row, metric->key);
        if (was && is && !read_alike(key.text, was, is) && (i > 0 || !is_listed(rows, key.text, was, is)))
            rows = lh_json_append(
                rows, pair(key.text, join(identity.text, ": ", lh_phrase_key(metric->key).text).text, was, is));
    }
    json_decref(index ? index : rows);
    return index ? rows : NULL;
}

json_t *lh_figures_pair(const struct lh_saved *before, const struct lh_saved *after)
{
    json_t *rows = json_array();
    for (enum lh_common_figure figure = 0; figure < LH_COUNT_OF(common); figure++) {
        json_t *was = lh_figure_of(before, figure), *is = lh_figure_of(after, figure);
        if (was && is)
            rows = lh_json_append(rows, pair(common[figure].key, common[figure].name, was, is));
    }
    if (before->command != after->command)
        return rows;
    const struct lh_view *view = after->command->view;
    for (const struct lh_block *block = view->blocks; block && block->kind != LH_BLOCK_END; block++)
        if (block->kind == LH_BLOCK_FACTS)
            rows = add_facts(rows, before->document, after->document, block);
    for (const struct lh_metric *metric = view->metrics; metric && metric->name; metric++)
        if (metric->at)
            rows = add_samples(rows, before->document, after->document, metric);
    return rows;
}
