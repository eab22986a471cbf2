#include "tools/doctor/changes.h"

#include <stdio.h>
#include <string.h>

#include "core/base/append.h"
#include "core/base/numbers.h"
#include "tools/cli/document.h"
#include "tools/report/value.h"

enum harm { HARMLESS, IF_LOWER, IF_NOT_ACTIVE, IF_TRUE, IF_FALSE, ALWAYS };

/* A table of these ends with an empty row. */
struct compared {
    const char *key;
    const char *label;
    enum harm harm;
};

static const struct compared host_values[] = {
    {"name", "name"},
    {"kernel", "kernel"},
    {"memlock_unlimited", "unlimited memlock", IF_FALSE},
    {"memlock_bytes", "memlock limit", IF_LOWER},
    {"numa_nodes", "NUMA nodes"},
    {"governor", "CPU governor"},
    {"tcp_rmem_max_bytes", "tcp_rmem"},
    {"tcp_wmem_max_bytes", "tcp_wmem"},
    {"tcp_congestion_control", "TCP congestion control"},
    {0},
};

static const struct compared device_values[] = {
    {"pcie.generation", "PCIe generation", IF_LOWER},
    {"pcie.width", "PCIe width", IF_LOWER},
    {"pcie.goodput_bps", "PCIe goodput", IF_LOWER},
    {"pcie.address", "PCI address"},
    {"driver", "driver"},
    {"firmware", "firmware"},
    {"board", "board"},
    {"numa_node", "NUMA node"},
    {0},
};

static const struct compared bridge_values[] = {
    {"generation", "PCIe generation", IF_LOWER},
    {"width", "PCIe width", IF_LOWER},
    {0},
};

static const struct compared port_values[] = {
    {"state", "state", IF_NOT_ACTIVE},
    {"protocol", "protocol", ALWAYS},
    {"rate_bps", "rate", IF_LOWER},
    {"mtu", "RDMA MTU", IF_LOWER},
    {"netdev", "netdev"},
    {"netdev_mtu", "netdev MTU", IF_LOWER},
    {"netem", "netem", IF_TRUE},
    {0},
};

static const struct compared limit_values[] = {
    {"pause_rx", "pause rx", ALWAYS},           {"pause_tx", "pause tx", ALWAYS},
    {"pfc_priority_mask", "PFC mask", ALWAYS},  {"max_depth", "largest depth", IF_LOWER},
    {"max_read_depth", "read depth", IF_LOWER}, {0},
};

/* Programs that are given a GID by its index break when it moves. */
static const struct compared gid_values[] = {{"address", "address", ALWAYS}, {"type", "type", ALWAYS}, {0}};

static const struct compared firmware_values[] = {{"running", "running", ALWAYS}, {"next_boot", "next boot"}, {0}};

enum { IDENTITY_MAX = 3 };

static const struct table {
    const char *at;
    struct {
        const char *key, *word;
    } identity[IDENTITY_MAX];
    const struct compared *values;
    bool counts_rows; /* a row that came or went is a change, unless its device did so too */
} tables[] = {
    {"devices", {{"name", ""}}, device_values, true},
    {"bridges", {{"device", ""}, {"hop", " bridge "}}, bridge_values},
    {"ports", {{"device", ""}, {"port", "/"}}, port_values},
    {"limits", {{"device", ""}, {"port", "/"}}, limit_values},
    {"gids", {{"device", ""}, {"port", "/"}, {"index", " GID "}}, gid_values, true},
    {"firmware", {{"setting", ""}, {"number", " of NIC "}}, firmware_values},
};

struct label {
    char text[160];
};

static struct label show(const json_t *value, const char *key)
{
    struct label label;
    enum lh_unit unit = lh_quantity_of(NULL, key)->unit;
    if (json_is_number(value) && unit == LH_UNIT_COUNT)
        snprintf(label.text, sizeof label.text, "%.0f", json_number_value(value));
    else if (json_is_number(value))
        snprintf(label.text, sizeof label.text, "%s", lh_format(json_number_value(value), unit).text);
    else if (json_is_boolean(value))
        snprintf(label.text, sizeof label.text, "%s", json_is_true(value) ? "on" : "off");
    else
        snprintf(label.text, sizeof label.text, "%s", json_is_string(value) ? json_string_value(value) : "?");
    return label;
}

static struct label identify(const struct table *table, const json_t *row)
{
    struct label label = {0};
    for (size_t i = 0; i < IDENTITY_MAX && table->identity[i].key; i++)
        lh_append(label.text, sizeof label.text, "%s%s", table->identity[i].word,
                  show(lh_value_at(row, table->identity[i].key), "").text);
    return label;
}

static const json_t *find_row(const json_t *document, const struct table *table, const char *identity)
{
    const json_t *rows = lh_value_at(document, table->at);
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (strcmp(identify(table, json_array_get(rows, i)).text, identity) == 0)
            return json_array_get(rows, i);
    return NULL;
}

static bool is_worse(enum harm harm, const json_t *before, const json_t *now)
{
    switch (harm) {
    case IF_LOWER:
        return json_number_value(now) < json_number_value(before);
    case IF_NOT_ACTIVE:
        return strcmp(show(before, "").text, "active") == 0;
    case IF_TRUE:
        return json_is_true(now);
    case IF_FALSE:
        return json_is_false(now);
    case HARMLESS:
    case ALWAYS:
        break;
    }
    return harm == ALWAYS;
}

static json_t *add_change(json_t *changes, const char *subject, const char *what, const char *before, const char *now,
                          bool worse)
{
    return lh_json_append(changes, LH_JSON_OBJECT({"subject", lh_json_text(subject)}, {"what", lh_json_text(what)},
                                                  {"before", lh_json_text(before)}, {"now", lh_json_text(now)},
                                                  {"suspect", json_boolean(worse)}));
}

static json_t *compare_values(json_t *changes, const char *subject, const struct compared *values, const json_t *before,
                              const json_t *now)
{
    for (const struct compared *value = values; value->key; value++) {
        const json_t *was = lh_value_at(before, value->key);
        const json_t *is = lh_value_at(now, value->key);
        bool same = json_is_number(was) ? json_number_value(was) == json_number_value(is) : json_equal(was, is);
        if (was && is && !same)
            changes = add_change(changes, subject, value->label, show(was, value->key).text, show(is, value->key).text,
                                 is_worse(value->harm, was, is));
    }
    return changes;
}

/* Whether `other` lacks the row, though it has the device that the row belongs to. */
static bool is_lacking(const json_t *other, const struct table *table, const json_t *row)
{
    const char *device = lh_value_text(row, "device");
    return table->counts_rows && !find_row(other, table, identify(table, row).text) &&
           (!device || find_row(other, &tables[0], device));
}

static json_t *compare_table(json_t *changes, const struct table *table, const json_t *before, const json_t *now,
                             bool partial)
{
    const json_t *rows = lh_value_at(before, table->at);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        struct label subject = identify(table, row);
        changes = compare_values(changes, subject.text, table->values, row, find_row(now, table, subject.text));
        if (!partial && is_lacking(now, table, row))
            changes = add_change(changes, subject.text, "presence", "present", "absent", true);
    }
    rows = lh_value_at(now, table->at);
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (is_lacking(before, table, json_array_get(rows, i)))
            changes = add_change(changes, identify(table, json_array_get(rows, i)).text, "presence", "absent",
                                 "present", false);
    return changes;
}

static void report(const json_t *changes, const char *time, struct lh_findings *findings)
{
    size_t count = json_array_size(changes);
    if (count == 0)
        return;
    const json_t *first = json_array_get(changes, 0);
    for (size_t i = count; i-- > 0;)
        if (lh_value_number(json_array_get(changes, i), "suspect") == 1)
            first = json_array_get(changes, i);
    bool suspect = lh_value_number(first, "suspect") == 1;
    struct lh_finding *finding =
        lh_findings_add(findings, "changed", suspect ? LH_SEVERITY_WARNING : LH_SEVERITY_INFO,
                        "Since the saved state, the %s of %s went from %s to %s.",
                        show(lh_value_at(first, "what"), "").text, show(lh_value_at(first, "subject"), "").text,
                        show(lh_value_at(first, "before"), "").text, show(lh_value_at(first, "now"), "").text);
    if (count > 1)
        lh_finding_detail(finding, "That is one of %zu changes.", count);
    lh_finding_text(finding, "saved", time);
    lh_finding_number(finding, "changes", (double)count);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Undo what was not meant; then keep the new state with --save.");
}

json_t *lh_doctor_changes(const json_t *before, const json_t *now, bool partial, struct lh_findings *findings)
{
    json_t *changes = json_array();
    for (size_t i = 0; i < LH_COUNT_OF(tables); i++)
        changes = compare_table(changes, &tables[i], before, now, partial);
    changes = compare_values(changes, "the host", host_values, lh_value_at(before, "host"), lh_value_at(now, "host"));
    report(changes, lh_value_text(before, "time"), findings);
    return changes;
}
