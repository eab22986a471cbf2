#include "tools/measure/run_json.h"

#include "core/base/numbers.h"
#include "core/wire/timers.h"
#include "tools/cli/document.h"

static const char *const end_names[LH_END_COUNT] = {"client", "server"};

static json_t *json_ece(const struct lh_ece *ece)
{
    if (ece->vendor == 0)
        return json_null();
    return LH_JSON_OBJECT({"vendor", json_sprintf("0x%06x", ece->vendor)},
                          {"options", json_sprintf("0x%08x", ece->options)});
}

json_t *lh_json_run_settings(const struct lh_session_facts *facts, const struct lh_run_settings *settings,
                             const struct lh_ece ece[LH_END_COUNT])
{
    const struct lh_end_facts *ends = facts->ends;
    bool relaxed = !settings->strict_ordering && ends[LH_END_CLIENT].port.has_relaxed_ordering &&
                   ends[LH_END_SERVER].port.has_relaxed_ordering;
    bool ignored = lh_host_ignores_qp_timers(&ends[lh_run_main_end(settings)].host);
    double ack_timeout = facts->needs_cm || settings->uc || ignored ? LH_UNKNOWN : settings->ack_timeout;
    double ack_timeout_ns = lh_known(ack_timeout) ? (double)lh_ack_timeout_ns(settings->ack_timeout) : LH_UNKNOWN;
    json_t *more = LH_JSON_OBJECT(
        {"mtu", json_integer(settings->mtu)}, {"service", json_string(settings->uc ? "uc" : "rc")},
        {"direction", json_string(lh_run_direction_names[settings->direction])},
        {"connected_by", json_string(settings->by_cm ? "rdma_cm" : "verbs")},
        {"ece", LH_JSON_OBJECT({"client", json_ece(&ece[LH_END_CLIENT])}, {"server", json_ece(&ece[LH_END_SERVER])})},
        {"ack_timeout", lh_json_whole(ack_timeout)}, {"ack_timeout_ns", lh_json_whole(ack_timeout_ns)},
        {"threads", json_integer(settings->threads)}, {"rate_limit_bps", lh_json_nonzero(settings->rate_limit_bps)},
        {"tos", json_integer(facts->marking.tos)}, {"flow_label", lh_json_nonzero(facts->marking.flow_label)},
        {"service_level", json_integer(facts->marking.service_level)}, {"verify", json_boolean(settings->verify)},
        {"hugepages", json_boolean(settings->hugepages)}, {"relaxed_ordering", json_boolean(relaxed)});
    return lh_json_merge(lh_json_workload(&settings->workload), more);
}

json_t *lh_json_counters(const struct lh_counters rises[LH_END_COUNT])
{
    json_t *rows = json_array();
    for (enum lh_end end = 0; end < LH_END_COUNT; end++)
        for (const struct lh_counter *counter = rises[end].items; counter < rises[end].items + rises[end].count;
             counter++) {
            const struct lh_counter_meaning *meaning = lh_counter_meaning(counter->name);
            if (counter->value > 0 && meaning->counted != LH_COUNTED_TRAFFIC)
                rows = lh_json_append(rows, LH_JSON_OBJECT({"end", json_string(end_names[end])},
                                                           {"name", lh_json_text(counter->name)},
                                                           {"rise", json_integer((json_int_t)counter->value)},
                                                           {"meaning", lh_json_text(meaning->meaning)}));
        }
    return rows;
}
