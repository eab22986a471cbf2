/* The terminal's report: the verdict and its best remedy within five lines, the lesser findings, then the blocks. */
#include <stdint.h>

#include "tools/report/render.h"
#include "tools/report/text_blocks.h"
#include "tools/report/value.h"
#include "tools/report/wording.h"

/* Each part of a finding has its label in a margin of this width. */
enum { MARGIN = 10 };

static void put_label(struct lh_terminal *terminal, enum lh_style style, const char *label)
{
    lh_terminal_put(terminal, style, label);
    lh_terminal_tab(terminal, MARGIN);
}

static void put_part(struct lh_terminal *terminal, const char *label, const char *text)
{
    if (!text)
        return;
    put_label(terminal, LH_STYLE_FAINT, label);
    lh_terminal_wrap(terminal, LH_STYLE_PLAIN, text, MARGIN);
    lh_terminal_end_line(terminal);
}

/* Puts the figures from `member` on, and gives the first that was left out to keep to one line, or NULL. */
static void *put_facts(struct lh_terminal *terminal, json_t *evidence, void *member, bool one_line)
{
    for (; member; member = json_object_iter_next(evidence, member)) {
        struct lh_phrase fact = lh_phrase_fact(json_object_iter_key(member), json_object_iter_value(member));
        if (terminal->column > MARGIN) {
            if (one_line && terminal->column + 2 + lh_terminal_measure(fact.text) >= terminal->width)
                break;
            lh_terminal_put(terminal, LH_STYLE_PLAIN, ",");
        }
        terminal->width--; /* for the comma that may follow */
        lh_terminal_keep_together(terminal, LH_STYLE_PLAIN, fact.text, MARGIN);
        terminal->width++;
    }
    lh_terminal_end_line(terminal);
    return member;
}

static void put_remedy(struct lh_terminal *terminal, const char *label, const json_t *remedy)
{
    const char *summary = lh_value_text(remedy, "summary");
    if (!summary)
        return;
    put_label(terminal, LH_STYLE_FAINT, label);
    lh_terminal_wrap(terminal, LH_STYLE_PLAIN, summary, MARGIN);
    lh_terminal_keep_together(terminal, lh_value_present(remedy, "goodput_bps") ? LH_STYLE_GOOD : LH_STYLE_FAINT,
                              lh_phrase_promise(remedy).text, MARGIN);
    lh_terminal_end_line(terminal);
    const json_t *lines = lh_value_at(remedy, "lines");
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const char *line = lh_value_text(json_array_get(lines, i), NULL);
        if (line)
            lh_terminal_command(terminal, line, MARGIN + 2);
    }
}

static void put_verdict(struct lh_terminal *terminal, const json_t *finding, const char *confidence)
{
    json_t *evidence = lh_value_at(finding, "evidence");
    void *facts = json_object_iter(evidence);
    if (facts || confidence) {
        struct lh_phrase doubt = {""};
        if (confidence)
            lh_phrase_format(&doubt, "%s confidence", confidence);
        put_label(terminal, LH_STYLE_FAINT, "Evidence");
        lh_terminal_wrap(terminal, LH_STYLE_WARNING, doubt.text, MARGIN);
        facts = put_facts(terminal, evidence, facts, true);
    }
    const json_t *remedies = lh_value_at(finding, "remedies");
    for (size_t i = 0; i < json_array_size(remedies); i++)
        put_remedy(terminal, i == 0 ? "Try" : "Or", json_array_get(remedies, i));
    put_part(terminal, "No help", lh_value_text(finding, "will_not_help"));
    put_part(terminal, "Why", lh_value_text(finding, "detail"));
    if (facts) {
        put_label(terminal, LH_STYLE_FAINT, "Also seen");
        put_facts(terminal, evidence, facts, false);
    }
}

static void put_lesser(struct lh_terminal *terminal, const json_t *finding)
{
    static const struct {
        const char *label;
        enum lh_style style;
    } severities[] = {
        [LH_SEVERITY_INFO] = {"Note", LH_STYLE_FAINT},
        [LH_SEVERITY_WARNING] = {"Warning", LH_STYLE_WARNING},
        [LH_SEVERITY_ERROR] = {"Error", LH_STYLE_BAD},
    };
    enum lh_severity severity = lh_value_severity(finding);
    put_label(terminal, severities[severity].style, severities[severity].label);
    lh_terminal_wrap(terminal, LH_STYLE_PLAIN, lh_value_text(finding, "summary"), MARGIN);
    lh_terminal_end_line(terminal);
    const json_t *remedies = lh_value_at(finding, "remedies");
    size_t shown = severity == LH_SEVERITY_INFO ? 1 : json_array_size(remedies);
    for (size_t i = 0; i < shown; i++)
        put_remedy(terminal, "", json_array_get(remedies, i));
}

static void put_headline(struct lh_terminal *terminal, enum lh_style style, const char *text)
{
    if (!text)
        return;
    lh_terminal_wrap(terminal, style, text, 0);
    lh_terminal_end_line(terminal);
}

static void put_lesser_findings(struct lh_terminal *terminal, const json_t *document, const struct lh_view *view,
                                const json_t *verdict)
{
    size_t position = 0;
    const json_t *finding = lh_value_next_finding(document, verdict, &position);
    if (finding)
        lh_terminal_heading(terminal, view->no_verdict ? "Newly found" : view->passed_key ? "Findings" : NULL);
    for (; finding; finding = lh_value_next_finding(document, verdict, &position))
        put_lesser(terminal, finding);
}

static bool put_blocks(struct lh_terminal *terminal, const json_t *document, const struct lh_block *blocks,
                       size_t first, size_t end, struct lh_error *err)
{
    for (size_t i = first; blocks && i < end && blocks[i].kind != LH_BLOCK_END; i++)
        if (!blocks[i].detail && !lh_text_block(terminal, document, &blocks[i], err))
            return false;
    return true;
}

bool lh_render_text(FILE *out, const json_t *document, const struct lh_view *view, struct lh_error *err)
{
    struct lh_terminal terminal = lh_terminal_open(out);
    struct lh_headline headline = lh_value_headline(document, view);
    put_headline(&terminal, LH_STYLE_WARNING, lh_value_simulated(document) ? LH_SIMULATED_NOTICE : NULL);
    put_headline(&terminal, headline.passed ? LH_STYLE_GOOD : LH_STYLE_BAD, headline.outcome);
    put_headline(&terminal, LH_STYLE_STRONG, headline.summary);
    put_headline(&terminal, LH_STYLE_PLAIN, headline.claim);
    put_verdict(&terminal, headline.verdict, headline.confidence);
    if (!put_blocks(&terminal, document, view->blocks, 0, view->leading_blocks, err))
        return false;
    put_lesser_findings(&terminal, document, view, headline.verdict);
    return put_blocks(&terminal, document, view->blocks, view->leading_blocks, SIZE_MAX, err);
}
