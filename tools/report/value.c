#include "tools/report/value.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/base/numbers.h"

static json_t *step_into(const json_t *parent, const char *step, size_t length)
{
    char key[128]; /* json_object_getn() is newer than Ubuntu 22.04's jansson */
    if (length == 0 || length >= sizeof key)
        return NULL;
    *(char *)mempcpy(key, step, length) = '\0';
    if (!json_is_array(parent))
        return json_object_get(parent, key);
    return strspn(key, "0123456789") == length ? json_array_get(parent, strtoul(key, NULL, 10)) : NULL;
}

json_t *lh_value_at(const json_t *root, const char *path)
{
    /* jansson's own getters drop the const in the same way. */
    union {
        const json_t *given;
        json_t *found;
    } value = {root};
    while (path && value.found) {
        const char *end = strchrnul(path, '.');
        value.found = step_into(value.found, path, (size_t)(end - path));
        path = *end ? end + 1 : NULL;
    }
    return json_is_null(value.found) ? NULL : value.found;
}

double lh_value_number(const json_t *root, const char *path)
{
    const json_t *value = lh_value_at(root, path);
    if (json_is_boolean(value))
        return json_is_true(value);
    return json_is_number(value) ? json_number_value(value) : LH_UNKNOWN;
}

const char *lh_value_text(const json_t *root, const char *path)
{
    const char *text = json_string_value(lh_value_at(root, path));
    return text && *text ? text : NULL;
}

bool lh_value_present(const json_t *root, const char *path)
{
    const json_t *value = lh_value_at(root, path);
    return json_is_number(value) || json_is_boolean(value) || json_string_length(value) || json_array_size(value) ||
           json_object_size(value);
}

double lh_value_time_s(const json_t *root, const char *path)
{
    const char *text = lh_value_text(root, path);
    struct tm utc = {0};
    return text && strptime(text, "%Y-%m-%dT%H:%M:%SZ", &utc) ? (double)timegm(&utc) : LH_UNKNOWN;
}

bool lh_findings_have(const json_t *findings, const char *id)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const char *own = lh_value_text(json_array_get(findings, i), "id");
        if (own && strcmp(own, id) == 0)
            return true;
    }
    return false;
}

bool lh_value_failed(const json_t *document)
{
    return lh_value_present(document, "failure") || lh_findings_have(lh_value_at(document, "findings"), "run-failed");
}

bool lh_value_simulated(const json_t *document)
{
    return json_is_true(lh_value_at(document, "simulated"));
}

enum lh_severity lh_value_severity(const json_t *finding)
{
    const char *name = lh_value_text(finding, "severity");
    for (enum lh_severity severity = 0; name && lh_severity_names[severity]; severity++)
        if (strcmp(name, lh_severity_names[severity]) == 0)
            return severity;
    return LH_SEVERITY_INFO;
}

struct lh_headline lh_value_headline(const json_t *document, const struct lh_view *view)
{
    const json_t *verdict = view->no_verdict || view->passed_key ? NULL : lh_value_at(document, "findings.0");
    const char *summary = lh_value_text(document, "summary"), *claim = lh_value_text(verdict, "summary");
    const char *limit = lh_value_text(document, "limit"), *confidence = lh_value_text(document, "confidence");
    bool doubt = limit && strcmp(limit, "unknown") != 0 && confidence && strcmp(confidence, "high") != 0;
    bool passed = view->passed_key && json_is_true(lh_value_at(document, view->passed_key));
    const char *outcome = passed ? "PASS" : "FAIL";
    return (struct lh_headline){.outcome = view->passed_key ? outcome : NULL,
                                .passed = passed,
                                .summary = summary ? summary : claim,
                                .verdict = verdict,
                                .claim = summary && claim && !strstr(summary, claim) ? claim : NULL,
                                .confidence = doubt ? confidence : NULL};
}

const json_t *lh_value_next_finding(const json_t *document, const json_t *verdict, size_t *position)
{
    const json_t *findings = lh_value_at(document, "findings");
    size_t count = json_array_size(findings);
    while (*position < count * (LH_SEVERITY_ERROR + 1)) { /* one pass over them for each severity */
        const json_t *finding = json_array_get(findings, *position % count);
        size_t severity = LH_SEVERITY_ERROR - (*position)++ / count;
        if (finding != verdict && lh_value_severity(finding) == severity && lh_value_text(finding, "summary"))
            return finding;
    }
    return NULL;
}

const char *lh_field_label(const struct lh_field *field)
{
    return field->label && *field->label ? field->label : field->key;
}

static const struct lh_quantity quantities[] = {
    {"_bps", LH_UNIT_BPS, "", "_bytes_per_second", 8},
    {"_ns", LH_UNIT_NS, "", "_seconds", 1e9},
    {"_bytes", LH_UNIT_BYTES, "", "_bytes", 1},
    {"_packets", LH_UNIT_COUNT, "packets", "_packets", 1},
    {"_messages", LH_UNIT_COUNT, "messages", "_messages", 1},
    {"_fraction", LH_UNIT_FRACTION, "", "_ratio", 1},
    {"_metres", LH_UNIT_METRES, "", "_meters", 1},
};

static const struct lh_quantity *quantity_in(const char *path)
{
    const struct lh_quantity *last = NULL;
    for (const char *bar = path ? strchr(path, '_') : NULL; bar; bar = strchr(bar + 1, '_')) {
        for (size_t i = 0; i < LH_COUNT_OF(quantities); i++) {
            size_t length = strlen(quantities[i].ending);
            if (strncmp(bar, quantities[i].ending, length) == 0 && (bar[length] == '\0' || bar[length] == '.'))
                last = &quantities[i];
        }
    }
    return last;
}

const struct lh_quantity *lh_quantity_of(const char *at, const char *key)
{
    static const struct lh_quantity plain = {"", LH_UNIT_COUNT, "", "", 1};
    const struct lh_quantity *quantity = quantity_in(key);
    if (!quantity)
        quantity = quantity_in(at);
    return quantity ? quantity : &plain;
}

bool lh_rows_have(const json_t *rows, const char *key)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (lh_value_present(json_array_get(rows, i), key))
            return true;
    return false;
}

double lh_rows_max(const json_t *rows, const char *key)
{
    double most = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        most = fmax(most, lh_value_number(json_array_get(rows, i), key));
    return most;
}

bool lh_rows_are_numbers(const json_t *rows, const char *key)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (json_is_number(lh_value_at(json_array_get(rows, i), key)))
            return true;
    return false;
}

bool lh_block_has_data(const json_t *document, const struct lh_block *block)
{
    const json_t *data = lh_value_at(document, block->at);
    struct lh_share shares[LH_SHARES_MAX];
    if (block->kind == LH_BLOCK_SHARES)
        return lh_shares_of(data, shares) > 0;
    for (const struct lh_field *field = block->fields; field && field->key; field++)
        if (block->kind == LH_BLOCK_TABLE ? lh_rows_have(data, field->key) : lh_value_present(data, field->key))
            return true;
    return false;
}

static int larger_first(const void *left, const void *right)
{
    const struct lh_share *a = left, *b = right;
    return a->fraction == b->fraction ? strcmp(a->name, b->name) : a->fraction < b->fraction ? 1 : -1;
}

size_t lh_shares_of(const json_t *object, struct lh_share shares[LH_SHARES_MAX])
{
    size_t count = 0;
    json_t *members = lh_value_at(object, NULL), *value;
    const char *name;
    json_object_foreach (members, name, value)
        if (json_number_value(value) >= 0.001 && count < LH_SHARES_MAX)
            shares[count++] = (struct lh_share){name, fmin(json_number_value(value), 1)};
    qsort(shares, count, sizeof *shares, larger_first);
    return count;
}
