/* The text exposition format, for node_exporter's textfile collector: gauges in base units, and no timestamps. */
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/wire/limit.h"
#include "tools/report/character.h"
#include "tools/report/render.h"
#include "tools/report/value.h"
#include "tools/report/wording.h"

/* The host is repeated in every sample, so a label has a bound. */
enum { LABEL_MAX_BYTES = 1024 };

struct exposition {
    FILE *out;
    const json_t *document;
    json_t *written; /* the names and samples so far: a collector refuses a whole file for one repeat */
    bool out_of_memory;
};

static bool is_new(struct exposition *exposition, const char *key)
{
    if (json_object_get(exposition->written, key))
        return false;
    exposition->out_of_memory |= json_object_set_new_nocheck(exposition->written, key, json_true()) != 0;
    return true;
}

static void put_label_value(FILE *out, const json_t *value)
{
    if (json_is_number(value)) {
        fprintf(out, "%.15g", json_number_value(value));
        return;
    }
    const char *text = json_is_boolean(value) ? (json_is_true(value) ? "true" : "false") : json_string_value(value);
    for (size_t done = 0; text && text[done] && done < LABEL_MAX_BYTES;) {
        if (strchr("\"\\\n", text[done])) {
            fprintf(out, "\\%c", text[done] == '\n' ? 'n' : text[done]);
            done++;
        } else {
            done += lh_character_put(out, text + done);
        }
    }
}

/* Gives `name{labels}`, which the caller frees, or NULL. */
static char *identify(const json_t *document, const char *name, const json_t *row, const char *const *labels)
{
    char *identity = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&identity, &size);
    if (!out)
        return NULL;
    fprintf(out, "%s{command=\"", name);
    put_label_value(out, lh_value_at(document, "command"));
    if (lh_value_simulated(document))
        fputs("\",simulated=\"true", out);
    const char *host = lh_value_text(document, "host"); /* the collector merges the files of every watched link */
    if (host) {
        fputs("\",host=\"", out);
        put_label_value(out, lh_value_at(document, "host"));
    }
    for (; labels && *labels; labels++) {
        if (host && strcmp(*labels, "host") == 0)
            continue;
        fputs("\",", out);
        for (const char *letter = *labels; *letter; letter++)
            fputc(*letter == '.' ? '_' : *letter, out);
        fputs("=\"", out);
        put_label_value(out, lh_value_at(row, *labels));
    }
    fputs("\"}", out);
    if (fclose(out) == 0)
        return identity;
    free(identity);
    return NULL;
}

/* `value` is in the unit of the metric's key. What is unknown has no sample. */
static void put_sample(struct exposition *exposition, const struct lh_metric *metric, const json_t *row, double value)
{
    if (!lh_known(value))
        return;
    const struct lh_quantity *quantity = lh_quantity_of(metric->at, metric->key);
    const char *unit = strrchr(metric->name, '_');
    char name[128];
    snprintf(name, sizeof name, "longhaul_%s%s", metric->name,
             unit && strcmp(unit, quantity->base_unit) == 0 ? "" : quantity->base_unit);
    if (is_new(exposition, name))
        fprintf(exposition->out, "# HELP %s %s\n# TYPE %s gauge\n", name, metric->help ? metric->help : "", name);
    char *identity = identify(exposition->document, name, row, metric->labels);
    exposition->out_of_memory |= !identity;
    int digits = value == floor(value) ? 15 : 9; /* as many as a saved result keeps */
    if (identity && is_new(exposition, identity))
        fprintf(exposition->out, "%s %.*g\n", identity, digits, value / quantity->per_base_unit);
    free(identity);
}

static void put_metric(struct exposition *exposition, const struct lh_metric *metric)
{
    const json_t *data = lh_value_at(exposition->document, metric->at);
    if (json_is_object(data))
        put_sample(exposition, metric, data, lh_value_number(data, metric->key));
    for (size_t i = 0; i < json_array_size(data); i++)
        put_sample(exposition, metric, json_array_get(data, i), lh_value_number(json_array_get(data, i), metric->key));
}

/* Every limit has a sample, so that an alert can see one go from 1 to 0. */
static void put_limit(struct exposition *exposition)
{
    const struct lh_metric metric = {"limit", "1 for what sets the rate, 0 for the others",
                                     .labels = (const char *const[]){"limit", NULL}};
    const char *found = lh_value_text(exposition->document, "limit");
    found = found ? found : lh_value_text(exposition->document, "given.limit");
    for (enum lh_limit limit = 0; found && limit < LH_LIMIT_COUNT; limit++) {
        json_t *row = json_pack("{ss}", "limit", lh_limit_name(limit));
        exposition->out_of_memory |= !row;
        put_sample(exposition, &metric, row, strcmp(found, lh_limit_name(limit)) == 0);
        json_decref(row);
    }
}

static void put_findings(struct exposition *exposition)
{
    const struct lh_metric metric = {"finding", "1 for each finding",
                                     .labels = (const char *const[]){"id", "severity", NULL}};
    const json_t *findings = lh_value_at(exposition->document, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++)
        put_sample(exposition, &metric, json_array_get(findings, i), 1);
}

static void put_outcome(struct exposition *exposition)
{
    const struct lh_metric failed = {"run_failed", "1 if the run failed, 0 if it did not"};
    const struct lh_metric made = {"result_timestamp_seconds", "When the result was made, or the run failed"};
    if (lh_value_text(exposition->document, "failure")) {
        fputs("# The run failed: ", exposition->out);
        put_label_value(exposition->out, lh_value_at(exposition->document, "failure"));
        fputc('\n', exposition->out);
    }
    put_sample(exposition, &failed, NULL, lh_value_failed(exposition->document));
    put_sample(exposition, &made, NULL, lh_value_time_s(exposition->document, "time"));
}

bool lh_render_prometheus(FILE *out, const json_t *document, const struct lh_view *view, struct lh_error *err)
{
    struct exposition exposition = {.out = out, .document = document, .written = json_object()};
    if (!exposition.written)
        return lh_fail_memory(err);
    if (lh_value_simulated(document))
        fputs("# " LH_SIMULATED_NOTICE "\n", out);
    for (const struct lh_metric *metric = view->metrics; metric && metric->name; metric++)
        put_metric(&exposition, metric);
    put_limit(&exposition);
    put_findings(&exposition);
    put_outcome(&exposition);
    json_decref(exposition.written);
    return !exposition.out_of_memory || lh_fail_memory(err);
}
