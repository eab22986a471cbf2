#include "tools/cli/document.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/base/numbers.h"

static atomic_bool ran_out_of_memory; /* jansson's allocator is the whole process's */

static void *watched_malloc(size_t size_bytes)
{
    void *memory = malloc(size_bytes);
    if (!memory)
        ran_out_of_memory = true;
    return memory;
}

void lh_json_watch_memory(void)
{
    json_set_alloc_funcs(watched_malloc, free);
}

bool lh_json_ran_out_of_memory(void)
{
    return ran_out_of_memory;
}

json_t *lh_json_whole(double value)
{
    return fabs(value) < 0x1p63 ? json_integer(llround(value)) : lh_json_real(value);
}

json_t *lh_json_nonzero(double value)
{
    return lh_json_whole(lh_unless_zero(value));
}

json_t *lh_json_real(double value)
{
    return lh_known(value) ? json_real(value) : json_null();
}

/* The length of the character at `text` if jansson takes it as UTF-8, or 0. */
static size_t character_length(const char *text)
{
    unsigned char lead = (unsigned char)text[0];
    if (lead < 0x80)
        return 1;
    json_t *character = json_stringn(text, strnlen(text, lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4));
    size_t length = json_string_length(character);
    json_decref(character);
    return length;
}

json_t *lh_json_text(const char *text)
{
    static const char replacement[] = "\ufffd";
    if (!text)
        return json_null();
    json_t *string = json_string(text);
    char *mended = string ? NULL : malloc(strlen(text) * strlen(replacement) + 1);
    if (!mended)
        return string;

    char *end = mended;
    while (*text) {
        size_t length = character_length(text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, replacement);
        text += length ? length : 1;
    }
    string = json_stringn(mended, (size_t)(end - mended));
    free(mended);
    return string;
}

json_t *lh_json_nonempty(const char *text)
{
    return lh_json_text(text[0] ? text : NULL);
}

/* jansson's "_new" functions release their second argument whether or not they succeed. */
static json_t *unless_failed(json_t *container, int status)
{
    if (status == 0)
        return container;
    json_decref(container);
    return NULL;
}

json_t *lh_json_append(json_t *array, json_t *item)
{
    return unless_failed(array, json_array_append_new(array, item));
}

json_t *lh_json_merge(json_t *object, json_t *more)
{
    return unless_failed(object, json_object_update_new(object, more));
}

json_t *lh_json_set(json_t *object, const char *key, json_t *value)
{
    return unless_failed(object, json_object_set_new(object, key, value));
}

json_t *lh_json_object(const struct lh_json_member *members)
{
    json_t *object = json_object();
    for (; members->key; members++)
        object = lh_json_set(object, members->key, members->value);
    return object;
}

json_t *lh_json_path(const struct lh_path *path)
{
    return LH_JSON_OBJECT(
        {"rate_bps", lh_json_nonzero(path->rate_bps)}, {"rtt_ns", lh_json_nonzero((double)path->rtt_ns)},
        {"mtu", lh_json_nonzero(path->mtu)}, {"window_packets", lh_json_nonzero(path->window_packets)},
        {"max_requests", lh_json_nonzero(path->max_requests)}, {"ack_every_packets", lh_json_nonzero(path->ack_every)},
        {"loss_fraction", lh_json_real(path->loss)}, {"recovery", json_string(lh_recovery_names[path->recovery])},
        {"framing", json_string(lh_framing_names[path->framing])});
}

json_t *lh_json_workload(const struct lh_workload *workload)
{
    return LH_JSON_OBJECT({"op", json_string(lh_op_names[workload->op])},
                          {"size_bytes", lh_json_nonzero((double)workload->size_bytes)},
                          {"depth", lh_json_nonzero(workload->depth)}, {"qps", lh_json_nonzero(workload->qps)},
                          {"read_depth", lh_json_nonzero(workload->op == LH_OP_READ ? workload->read_depth : 0)});
}

json_t *lh_json_verdict(const struct lh_verdict *verdict)
{
    json_t *candidates = json_array();
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++)
        if (verdict->candidates & lh_limit_bit(limit))
            candidates = lh_json_append(candidates, json_string(lh_limit_name(limit)));
    return LH_JSON_OBJECT({"limit", json_string(lh_limit_name(verdict->limit))}, {"candidates", candidates},
                          {"confidence", json_string(lh_confidence_names[verdict->confidence])});
}

static json_t *fact_json(const struct lh_fact *fact)
{
    if (fact->text)
        return lh_json_text(fact->text);
    bool whole = fact->number == floor(fact->number) || fabs(fact->number) >= 1000;
    return whole ? lh_json_whole(fact->number) : lh_json_real(fact->number);
}

static json_t *remedy_json(const struct lh_remedy *remedy)
{
    json_t *lines = json_array();
    for (size_t i = 0; i < remedy->line_count; i++)
        lines = lh_json_append(lines, lh_json_text(remedy->lines[i]));
    return LH_JSON_OBJECT({"summary", lh_json_text(remedy->summary)},
                          {"standing", json_string(lh_standing_names[remedy->standing])},
                          {"goodput_bps", lh_json_whole(remedy->goodput_bps)}, {"lines", lines});
}

static json_t *finding_json(const struct lh_finding *finding)
{
    json_t *evidence = json_object();
    for (size_t i = 0; i < finding->fact_count; i++)
        evidence = lh_json_set(evidence, finding->facts[i].key, fact_json(&finding->facts[i]));
    json_t *remedies = json_array();
    for (size_t i = 0; i < finding->remedy_count; i++)
        remedies = lh_json_append(remedies, remedy_json(&finding->remedies[i]));
    return LH_JSON_OBJECT(
        {"id", json_string(finding->id)}, {"severity", json_string(lh_severity_names[finding->severity])},
        {"summary", lh_json_text(finding->summary)}, {"detail", lh_json_text(finding->detail)}, {"evidence", evidence},
        {"remedies", remedies}, {"will_not_help", lh_json_text(finding->futile)});
}

static json_t *time_now(void)
{
    time_t now_s = lh_clock_wall_ns() / LH_NS_PER_S;
    struct tm utc = {0};
    char text[32] = "";
    if (gmtime_r(&now_s, &utc))
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &utc);
    return json_string(text);
}

json_t *lh_json_document(const char *command, json_t *result, const struct lh_findings *findings)
{
    json_t *list = findings->out_of_memory ? NULL : json_array();
    for (size_t i = 0; i < findings->count; i++)
        list = lh_json_append(list, finding_json(findings->items[i]));
    json_t *head = LH_JSON_OBJECT({"schema", json_integer(LH_SCHEMA)}, {"command", json_string(command)},
                                  {"version", json_string(LH_VERSION)}, {"time", time_now()},
                                  {"summary", lh_json_text(findings->count ? findings->items[0]->summary : NULL)});
    return lh_json_set(lh_json_merge(head, result), "findings", list);
}
