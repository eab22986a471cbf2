/*
 * A finding is a claim, the numbers behind it, what to change, and the rate to expect after the change.
 *
 * Building never fails in the caller's hands: when memory runs out, lh_findings_add() gives NULL, the other functions
 * accept that NULL, and the list remembers. Look at `out_of_memory` once, at the end.
 */
#pragma once

#include <stddef.h>

#include "core/base/error.h"

enum lh_severity { LH_SEVERITY_INFO, LH_SEVERITY_WARNING, LH_SEVERITY_ERROR };

/* How far a remedy can be trusted. */
enum lh_standing {
    LH_STANDING_MEASURED,   /* it was tried on this path */
    LH_STANDING_SIMULATED,  /* it was tried on a simulated path */
    LH_STANDING_PREDICTED,  /* by the path model */
    LH_STANDING_DOCUMENTED, /* by the vendor's or the application's documentation alone */
    LH_STANDING_PRACTICE,   /* a step that finds or mends the cause, with no claim about the rate */
};

/* The names of the values above, in order, then NULL. */
extern const char *const lh_severity_names[];
extern const char *const lh_standing_names[];

enum { LH_FACTS_MAX = 16, LH_REMEDIES_MAX = 12, LH_REMEDY_LINES_MAX = 16 };

struct lh_fact {
    const char *key; /* a literal that ends in its unit: "rtt_ns" */
    double number;
    char *text; /* if set, the fact is this and not the number */
};

struct lh_remedy {
    struct lh_findings *owner;
    char *summary; /* one imperative sentence */
    enum lh_standing standing;
    double goodput_bps; /* to expect afterwards, or unknown */
    size_t line_count;
    char *lines[LH_REMEDY_LINES_MAX]; /* ready to paste */
};

struct lh_finding {
    struct lh_findings *owner;
    const char *id; /* a literal */
    enum lh_severity severity;
    char *summary; /* the claim, in one sentence */
    char *detail;  /* why the evidence shows it, or NULL */
    char *futile;  /* what will not help, or NULL */
    size_t fact_count;
    struct lh_fact facts[LH_FACTS_MAX];
    size_t remedy_count;
    struct lh_remedy remedies[LH_REMEDIES_MAX];
};

/* Zero it to start, and do not move it afterwards. The first finding is the verdict. */
struct lh_findings {
    size_t count;
    struct lh_finding **items;
    bool out_of_memory;
};

LH_PRINTF(4, 5)
struct lh_finding *lh_findings_add(struct lh_findings *findings, const char *id, enum lh_severity severity,
                                   const char *summary_format, ...);

/* The first finding with this id, or NULL. */
struct lh_finding *lh_findings_find(const struct lh_findings *findings, const char *id);

void lh_findings_free(struct lh_findings *findings);

/* Each adds a sentence to what is there. */
LH_PRINTF(2, 3) void lh_finding_detail(struct lh_finding *finding, const char *format, ...);
LH_PRINTF(2, 3) void lh_finding_futile(struct lh_finding *finding, const char *format, ...);

/* Puts words in front of the summary. */
void lh_finding_prefix(struct lh_finding *finding, const char *words);

/* A number that is unknown, or a NULL text, adds nothing. */
void lh_finding_number(struct lh_finding *finding, const char *key, double number);
void lh_finding_text(struct lh_finding *finding, const char *key, const char *text);

/* Add the best remedy first. */
LH_PRINTF(4, 5)
struct lh_remedy *lh_finding_remedy(struct lh_finding *finding, enum lh_standing standing, double goodput_bps,
                                    const char *summary_format, ...);

/* Adds the error's next step as a remedy, if it has one. */
void lh_finding_next_step(struct lh_finding *finding, const struct lh_error *error);

/* Drops the remedy's lines too. */
void lh_remedy_replace(struct lh_remedy *remedy, enum lh_standing standing, double goodput_bps, const char *summary);

/* Pass any word that came from outside through lh_shell_word(). */
LH_PRINTF(2, 3) void lh_remedy_line(struct lh_remedy *remedy, const char *format, ...);

/* Adds words to the last line. */
LH_PRINTF(2, 3) void lh_remedy_line_add(struct lh_remedy *remedy, const char *format, ...);
