#include "tools/cli/thresholds.h"

#include <string.h>

#include "advisors/findings/catalogue.h"
#include "core/base/numbers.h"
#include "tools/cli/suggest.h"
#include "tools/report/value.h"

static bool check_word(const char *word, struct lh_error *err)
{
    static const char *const others[] = {"unknown", NULL};
    const char *const *const lists[] = {lh_finding_ids, lh_severity_names, others};
    struct lh_suggestion suggestion = {.typed = word};
    for (size_t i = 0; i < LH_COUNT_OF(lists); i++)
        for (const char *const *name = lists[i]; *name; name++)
            lh_suggestion_offer(&suggestion, *name);
    if (suggestion.best && strcmp(suggestion.best, word) == 0)
        return true;
    lh_error_set(err, "give a finding's id, such as loss or nic-window; or warning, error or unknown",
                 "--fail-on: there is no finding '%s'", word);
    if (suggestion.best)
        lh_error_advise(err, "did you mean %s?", suggestion.best);
    return false;
}

bool lh_thresholds_check(const struct lh_output_settings *output, struct lh_error *err)
{
    for (size_t i = 0; i < output->fail_on.count; i++)
        if (!check_word(output->fail_on.words[i], err))
            return false;
    return true;
}

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* -1 if `name` is no severity. */
static int severity_rank(const char *name)
{
    for (int rank = 0; lh_severity_names[rank]; rank++)
        if (strcmp(name, lh_severity_names[rank]) == 0)
            return rank;
    return -1;
}

static bool word_holds(const char *word, const json_t *document, struct lh_error *err)
{
    if (strcmp(word, text_at(document, "limit")) == 0)
        return lh_fail(err, NULL, "--fail-on %s: that is the limit", word);
    const json_t *findings = json_object_get(document, "findings");
    int least = severity_rank(word);
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        if (least < 0 ? strcmp(word, text_at(finding, "id")) == 0
                      : severity_rank(text_at(finding, "severity")) >= least)
            return lh_fail(err, NULL, "--fail-on %s: found %s", word, text_at(finding, "id"));
    }
    return true;
}

bool lh_thresholds_hold(const struct lh_output_settings *output, const json_t *document, const struct lh_view *view,
                        struct lh_error *err)
{
    if (output->min_rate_bps > 0) {
        const json_t *rate = view->rate_key ? lh_value_at(document, view->rate_key) : NULL;
        double goodput_bps = json_is_number(rate) ? json_number_value(rate) : LH_UNKNOWN;
        if (!(goodput_bps >= output->min_rate_bps))
            return lh_fail(err, NULL, "--min-rate %s: the goodput is %s", lh_format_rate(output->min_rate_bps).text,
                           lh_format_rate(goodput_bps).text);
    }
    for (size_t i = 0; i < output->fail_on.count; i++)
        if (!word_holds(output->fail_on.words[i], document, err))
            return false;
    return true;
}
