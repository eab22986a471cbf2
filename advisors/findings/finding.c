#include "advisors/findings/finding.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"

const char *const lh_severity_names[] = {"info", "warning", "error", NULL};
const char *const lh_standing_names[] = {"measured", "simulated", "predicted", "documented", "practice", NULL};

/* Adds to `*text`, after a blank if it holds something. */
LH_PRINTF(3, 0) static void append(struct lh_findings *owner, char **text, const char *format, va_list args)
{
    char *addition = NULL;
    char *joined = NULL;
    if (vasprintf(&addition, format, args) < 0) {
        owner->out_of_memory = true;
        return;
    }
    if (asprintf(&joined, "%s%s%s", *text ? *text : "", *text ? " " : "", addition) < 0) {
        owner->out_of_memory = true;
    } else {
        free(*text);
        *text = joined;
    }
    free(addition);
}

struct lh_finding *lh_findings_add(struct lh_findings *findings, const char *id, enum lh_severity severity,
                                   const char *summary_format, ...)
{
    struct lh_finding **items = reallocarray(findings->items, findings->count + 1, sizeof *items);
    if (items)
        findings->items = items;
    struct lh_finding *finding = items ? malloc(sizeof *finding) : NULL;
    if (!finding) {
        findings->out_of_memory = true;
        return NULL;
    }
    *finding = (struct lh_finding){.owner = findings, .id = id, .severity = severity};
    items[findings->count++] = finding;

    va_list args;
    va_start(args, summary_format);
    append(findings, &finding->summary, summary_format, args);
    va_end(args);
    return finding;
}

struct lh_finding *lh_findings_find(const struct lh_findings *findings, const char *id)
{
    for (size_t i = 0; i < findings->count; i++)
        if (strcmp(findings->items[i]->id, id) == 0)
            return findings->items[i];
    return NULL;
}

static void free_remedy(struct lh_remedy *remedy)
{
    for (size_t line = 0; line < remedy->line_count; line++)
        free(remedy->lines[line]);
    free(remedy->summary);
}

static void free_finding(struct lh_finding *finding)
{
    for (size_t i = 0; i < finding->remedy_count; i++)
        free_remedy(&finding->remedies[i]);
    for (size_t i = 0; i < finding->fact_count; i++)
        free(finding->facts[i].text);
    free(finding->futile);
    free(finding->detail);
    free(finding->summary);
    free(finding);
}

void lh_findings_free(struct lh_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        free_finding(findings->items[i]);
    free(findings->items);
    *findings = (struct lh_findings){0};
}

void lh_finding_detail(struct lh_finding *finding, const char *format, ...)
{
    if (!finding)
        return;
    va_list args;
    va_start(args, format);
    append(finding->owner, &finding->detail, format, args);
    va_end(args);
}

void lh_finding_futile(struct lh_finding *finding, const char *format, ...)
{
    if (!finding)
        return;
    va_list args;
    va_start(args, format);
    append(finding->owner, &finding->futile, format, args);
    va_end(args);
}

void lh_finding_prefix(struct lh_finding *finding, const char *words)
{
    if (!finding || !finding->summary)
        return;
    char *summary = NULL;
    if (asprintf(&summary, "%s %s", words, finding->summary) < 0) {
        finding->owner->out_of_memory = true;
        return;
    }
    free(finding->summary);
    finding->summary = summary;
}

static void add_fact(struct lh_finding *finding, struct lh_fact fact)
{
    assert(finding->fact_count < LH_FACTS_MAX);
    finding->facts[finding->fact_count++] = fact;
}

void lh_finding_number(struct lh_finding *finding, const char *key, double number)
{
    if (finding && lh_known(number))
        add_fact(finding, (struct lh_fact){.key = key, .number = number});
}

void lh_finding_text(struct lh_finding *finding, const char *key, const char *text)
{
    if (!finding || !text)
        return;
    char *copy = strdup(text);
    if (copy)
        add_fact(finding, (struct lh_fact){.key = key, .text = copy});
    else
        finding->owner->out_of_memory = true;
}

struct lh_remedy *lh_finding_remedy(struct lh_finding *finding, enum lh_standing standing, double goodput_bps,
                                    const char *summary_format, ...)
{
    if (!finding)
        return NULL;
    assert(finding->remedy_count < LH_REMEDIES_MAX);
    struct lh_remedy *remedy = &finding->remedies[finding->remedy_count++];
    *remedy = (struct lh_remedy){.owner = finding->owner, .standing = standing, .goodput_bps = goodput_bps};

    va_list args;
    va_start(args, summary_format);
    append(finding->owner, &remedy->summary, summary_format, args);
    va_end(args);
    return remedy;
}

void lh_finding_next_step(struct lh_finding *finding, const struct lh_error *error)
{
    if (error->remedy[0])
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Next, %s.", error->remedy);
}

void lh_remedy_replace(struct lh_remedy *remedy, enum lh_standing standing, double goodput_bps, const char *summary)
{
    free_remedy(remedy);
    *remedy = (struct lh_remedy){
        .owner = remedy->owner, .summary = strdup(summary), .standing = standing, .goodput_bps = goodput_bps};
    remedy->owner->out_of_memory |= !remedy->summary;
}

void lh_remedy_line(struct lh_remedy *remedy, const char *format, ...)
{
    if (!remedy)
        return;
    assert(remedy->line_count < LH_REMEDY_LINES_MAX);
    va_list args;
    va_start(args, format);
    append(remedy->owner, &remedy->lines[remedy->line_count++], format, args);
    va_end(args);
}

void lh_remedy_line_add(struct lh_remedy *remedy, const char *format, ...)
{
    if (!remedy)
        return;
    assert(remedy->line_count > 0);
    va_list args;
    va_start(args, format);
    append(remedy->owner, &remedy->lines[remedy->line_count - 1], format, args);
    va_end(args);
}
