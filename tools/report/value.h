/* Reads a document that may have come from any file. Every function takes NULL, and a value of the wrong type. */
#pragma once

#include <jansson.h>

#include "advisors/findings/finding.h"
#include "core/base/units.h"
#include "tools/report/view.h"

/* Follows a dotted path; a NULL path gives `root`. What is missing or null gives NULL. */
json_t *lh_value_at(const json_t *root, const char *path);

/* True is 1 and false is 0. Anything else that is no number is unknown. */
double lh_value_number(const json_t *root, const char *path);

/* NULL unless there is a string, and it is not empty. */
const char *lh_value_text(const json_t *root, const char *path);

/* Whether there is anything to show: not for null, or an empty string, array or object. */
bool lh_value_present(const json_t *root, const char *path);

/* Seconds since 1970, of a text such as 2026-01-31T02:00:00Z. Anything else is unknown. */
double lh_value_time_s(const json_t *root, const char *path);

bool lh_value_simulated(const json_t *document);

bool lh_findings_have(const json_t *findings, const char *id);

/* Whether the command could not finish, or the run that it tells of did not. */
bool lh_value_failed(const json_t *document);

enum lh_severity lh_value_severity(const json_t *finding);

/* What a report leads with. Any of it may be NULL. */
struct lh_headline {
    const char *outcome; /* "PASS" or "FAIL" */
    bool passed;
    const char *summary;
    const json_t *verdict;  /* the finding that is shown in full */
    const char *claim;      /* its summary, if the document's own does not say it */
    const char *confidence; /* in a limit that is named, unless it is high */
};

struct lh_headline lh_value_headline(const json_t *document, const struct lh_view *view);

/* Gives the findings other than the verdict, the gravest first, then NULL. Start `*position` at 0. */
const json_t *lh_value_next_finding(const json_t *document, const json_t *verdict, size_t *position);

const char *lh_field_label(const struct lh_field *field);

/* What a key's ending says of its value. */
struct lh_quantity {
    const char *ending;
    enum lh_unit unit;
    const char *noun;      /* follows a figure that has no unit of its own */
    const char *base_unit; /* ends the name of a Prometheus metric */
    double per_base_unit;
};

/* That of the last step of `key` that has a known ending, or else of `at`: "rtt_ns" gives one to "p50". Never NULL. */
const struct lh_quantity *lh_quantity_of(const char *at, const char *key);

/* Whether any of `rows` has something to show under `key`. */
bool lh_rows_have(const json_t *rows, const char *key);

/* The largest number under `key` in `rows`, and at least 0. */
double lh_rows_max(const json_t *rows, const char *key);

/* Whether a column holds figures, and so is set flush right. */
bool lh_rows_are_numbers(const json_t *rows, const char *key);

bool lh_block_has_data(const json_t *document, const struct lh_block *block);

struct lh_share {
    const char *name;
    double fraction;
};

enum { LH_SHARES_MAX = 32 };

/* The members of `object` that are large enough to see, largest first. Gives their number. */
size_t lh_shares_of(const json_t *object, struct lh_share shares[LH_SHARES_MAX]);
