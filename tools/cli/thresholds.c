#include "tools/cli/thresholds.h"

#include <string.h>

#include "advisors/findings/catalogue.h"
#include "core/base/numbers.h"
#include "core/base/suggest.h"
#include "tools/report/value.h"
#include "tools/report/wording.h"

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

/* A severity also stands for those above it. */
static bool matches(const char *word, const json_t *finding)
{
    for (enum lh_severity severity = 0; lh_severity_names[severity]; severity++)
        if (strcmp(word, lh_severity_names[severity]) == 0)
            return lh_value_severity(finding) >= severity;
    return strcmp(word, lh_phrase_value(finding, NULL, "id").text) == 0;
}

static bool word_holds(const char *word, const json_t *document, struct lh_error *err)
{
    if (strcmp(word, lh_phrase_value(document, NULL, "limit").text) == 0)
        return lh_fail(err, NULL, "--fail-on %s: that is the limit", word);
    const json_t *findings = lh_value_at(document, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        if (matches(word, finding))
            return lh_fail(err, NULL, "--fail-on %s: found %s", word, lh_phrase_value(finding, NULL, "id").text);
    }
    return true;
}

bool lh_thresholds_hold(const struct lh_output_settings *output, const json_t *document, const struct lh_view *view,
                        struct lh_error *err)
{
    if (output->min_rate_bps > 0) {
        double goodput_bps = view->rate_key ? lh_value_number(document, view->rate_key) : LH_UNKNOWN;
        if (!(goodput_bps >= output->min_rate_bps))
            return lh_fail(err, NULL, "--min-rate %s: the goodput is %s", lh_format_rate(output->min_rate_bps).text,
                           lh_format_rate(goodput_bps).text);
    }
    for (size_t i = 0; i < output->fail_on.count; i++)
        if (!word_holds(output->fail_on.words[i], document, err))
            return false;
    return true;
}
