#include "core/engine/messages.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/wire/psn.h"
#include "core/wire/timers.h"

/* Longer than any run, and short enough that sums of a few cannot overflow. */
#define TIME_MAX_NS (UINT64_C(1) << 58)

const struct lh_member lh_error_members[] = {
    {LH_MEMBER(struct lh_error, cause), LH_MEMBER_TEXT},
    {LH_MEMBER(struct lh_error, remedy), LH_MEMBER_TEXT},
    {0},
};

const struct lh_member lh_address_members[] = {
    {LH_MEMBER(struct lh_port_address, gid), LH_MEMBER_BYTES},
    {LH_MEMBER(struct lh_port_address, ip), LH_MEMBER_BYTES},
    {LH_MEMBER(struct lh_port_address, lid), LH_MEMBER_WHOLE, UINT16_MAX},
    {LH_MEMBER(struct lh_port_address, pkey), LH_MEMBER_WHOLE, UINT16_MAX},
    {LH_MEMBER(struct lh_port_address, needs_grh), LH_MEMBER_FLAG},
    {0},
};

static const struct lh_member port_members[] = {
    {LH_MEMBER(struct lh_port_facts, device), LH_MEMBER_TEXT},
    {LH_MEMBER(struct lh_port_facts, driver), LH_MEMBER_TEXT},
    {LH_MEMBER(struct lh_port_facts, port), LH_MEMBER_WHOLE, UINT8_MAX},
    {LH_MEMBER(struct lh_port_facts, gid_index), LH_MEMBER_WHOLE, UINT16_MAX},
    {LH_MEMBER(struct lh_port_facts, pkey_index), LH_MEMBER_WHOLE, UINT16_MAX},
    {LH_MEMBER(struct lh_port_facts, address), LH_MEMBER_RECORD, .members = lh_address_members},
    {LH_MEMBER(struct lh_port_facts, framing), LH_MEMBER_CHOICE, LH_FRAMING_IWARP, lh_framing_names},
    {LH_MEMBER(struct lh_port_facts, rate_bps), LH_MEMBER_FIGURE},
    {LH_MEMBER(struct lh_port_facts, mtu), LH_MEMBER_WHOLE, LH_MTU_MAX},
    {LH_MEMBER(struct lh_port_facts, max_qps), LH_MEMBER_WHOLE, UINT32_MAX},
    {LH_MEMBER(struct lh_port_facts, max_depth), LH_MEMBER_WHOLE, UINT32_MAX},
    {LH_MEMBER(struct lh_port_facts, max_completions), LH_MEMBER_WHOLE, UINT32_MAX},
    {LH_MEMBER(struct lh_port_facts, max_read_depth), LH_MEMBER_WHOLE, UINT8_MAX},
    {LH_MEMBER(struct lh_port_facts, max_size_bytes), LH_MEMBER_WHOLE, UINT32_MAX},
    {LH_MEMBER(struct lh_port_facts, has_uc), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_port_facts, has_relaxed_ordering), LH_MEMBER_FLAG},
    {0},
};

static const struct lh_member end_members[] = {
    {LH_MEMBER(struct lh_end_facts, version), LH_MEMBER_TEXT},
    {LH_MEMBER(struct lh_end_facts, port), LH_MEMBER_RECORD, .members = port_members},
    {0},
};

static const struct lh_member caps_members[] = {
    {LH_MEMBER(struct lh_caps, memory_bytes), LH_MEMBER_WHOLE, INT64_MAX},
    {LH_MEMBER(struct lh_caps, qps), LH_MEMBER_WHOLE, LH_QPS_MAX},
    {LH_MEMBER(struct lh_caps, run_ns), LH_MEMBER_WHOLE, TIME_MAX_NS},
    {LH_MEMBER(struct lh_caps, rate_bps), LH_MEMBER_FIGURE},
    {0},
};

static const struct lh_member workload_members[] = {
    {LH_MEMBER(struct lh_workload, op), LH_MEMBER_CHOICE, LH_OP_SEND, lh_op_names},
    {LH_MEMBER(struct lh_workload, size_bytes), LH_MEMBER_WHOLE, LH_SIZE_MAX_BYTES},
    {LH_MEMBER(struct lh_workload, depth), LH_MEMBER_WHOLE, LH_DEPTH_MAX},
    {LH_MEMBER(struct lh_workload, qps), LH_MEMBER_WHOLE, LH_QPS_MAX},
    {LH_MEMBER(struct lh_workload, read_depth), LH_MEMBER_WHOLE, UINT8_MAX},
    {0},
};

static const struct lh_member span_members[] = {
    {LH_MEMBER(struct lh_run_span, from_ns), LH_MEMBER_WHOLE, TIME_MAX_NS},
    {LH_MEMBER(struct lh_run_span, to_ns), LH_MEMBER_WHOLE, TIME_MAX_NS},
    {0},
};

const struct lh_member lh_settings_members[] = {
    {LH_MEMBER(struct lh_run_settings, workload), LH_MEMBER_RECORD, .members = workload_members},
    {LH_MEMBER(struct lh_run_settings, direction), LH_MEMBER_CHOICE, LH_RUN_BOTH, lh_run_direction_names},
    {LH_MEMBER(struct lh_run_settings, mtu), LH_MEMBER_WHOLE, LH_MTU_MAX},
    {LH_MEMBER(struct lh_run_settings, duration_ns), LH_MEMBER_WHOLE, TIME_MAX_NS},
    {LH_MEMBER(struct lh_run_settings, iterations), LH_MEMBER_WHOLE, INT64_MAX},
    {LH_MEMBER(struct lh_run_settings, rate_limit_bps), LH_MEMBER_FIGURE},
    {LH_MEMBER(struct lh_run_settings, ack_timeout), LH_MEMBER_WHOLE, LH_ACK_TIMEOUT_MAX},
    {LH_MEMBER(struct lh_run_settings, threads), LH_MEMBER_WHOLE, LH_THREADS_MAX},
    {LH_MEMBER(struct lh_run_settings, interval_ns), LH_MEMBER_WHOLE, TIME_MAX_NS},
    {LH_MEMBER(struct lh_run_settings, by_cm), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_run_settings, uc), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_run_settings, verify), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_run_settings, hugepages), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_run_settings, strict_ordering), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_run_settings, counted), LH_MEMBER_RECORD, .members = span_members},
    {LH_MEMBER(struct lh_run_settings, least_ack_timeout), LH_MEMBER_WHOLE, LH_ACK_TIMEOUT_MAX},
    {0},
};

const struct lh_member lh_marking_members[] = {
    {LH_MEMBER(struct lh_marking, tos), LH_MEMBER_WHOLE, UINT8_MAX},
    {LH_MEMBER(struct lh_marking, flow_label), LH_MEMBER_WHOLE, LH_FLOW_LABEL_MAX},
    {LH_MEMBER(struct lh_marking, service_level), LH_MEMBER_WHOLE, LH_SERVICE_LEVEL_MAX},
    {0},
};

const struct lh_member lh_plan_members[] = {
    {LH_MEMBER(struct lh_run_plan, settings), LH_MEMBER_RECORD, .members = lh_settings_members},
    {LH_MEMBER(struct lh_run_plan, marking), LH_MEMBER_RECORD, .members = lh_marking_members},
    {LH_MEMBER(struct lh_run_plan, rtt_ns), LH_MEMBER_WHOLE, 2 * LH_RTT_MAX_NS},
    {LH_MEMBER(struct lh_run_plan, most_ns), LH_MEMBER_WHOLE, TIME_MAX_NS},
    {LH_MEMBER(struct lh_run_plan, duration_was_chosen), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_run_plan, ack_timeout_was_chosen), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_run_plan, is_probe), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_run_plan, probes_path), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_run_plan, stride), LH_MEMBER_WHOLE, LH_DEPTH_MAX},
    {LH_MEMBER(struct lh_run_plan, read_depth), LH_MEMBER_WHOLE, UINT8_MAX},
    {LH_MEMBER(struct lh_run_plan, receive_depth), LH_MEMBER_WHOLE, 2 * LH_DEPTH_MAX},
    {0},
};

static const struct lh_member group_members[] = {
    {LH_MEMBER(struct lh_group_address, buffer), LH_MEMBER_WHOLE, INT64_MAX},
    {LH_MEMBER(struct lh_group_address, rkey), LH_MEMBER_WHOLE, UINT32_MAX},
    {LH_MEMBER(struct lh_group_address, cm_port), LH_MEMBER_WHOLE, UINT16_MAX},
    {0},
};

static const struct lh_member qp_members[] = {
    {LH_MEMBER(struct lh_qp_address, qpn), LH_MEMBER_WHOLE, UINT32_MAX},
    {LH_MEMBER(struct lh_qp_address, psn), LH_MEMBER_WHOLE, LH_PSN_MAX},
    {0},
};

const struct lh_member lh_interval_members[] = {
    {LH_MEMBER(struct lh_interval, start_ns), LH_MEMBER_FIGURE},
    {LH_MEMBER(struct lh_interval, end_ns), LH_MEMBER_FIGURE},
    {LH_MEMBER(struct lh_interval, goodput_bps), LH_MEMBER_FIGURE},
    {LH_MEMBER(struct lh_interval, rtt_ns), LH_MEMBER_FIGURE},
    {0},
};

const struct lh_member lh_proof_members[] = {
    {LH_MEMBER(struct lh_proof, proof), LH_MEMBER_BYTES},
    {0},
};

static const struct lh_member transfer_members[] = {
    {LH_MEMBER(struct lh_transfer, goodput_bps), LH_MEMBER_FIGURE},
    {LH_MEMBER(struct lh_transfer, margin_bps), LH_MEMBER_FIGURE},
    {LH_MEMBER(struct lh_transfer, steady), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_transfer, elapsed_ns), LH_MEMBER_FIGURE},
    {LH_MEMBER(struct lh_transfer, messages), LH_MEMBER_FIGURE},
    {LH_MEMBER(struct lh_transfer, loaded_rtt_ns), LH_MEMBER_FIGURE},
    {LH_MEMBER(struct lh_transfer, tail_rtt_ns), LH_MEMBER_FIGURE},
    {LH_MEMBER(struct lh_transfer, longest_wait_ns), LH_MEMBER_FIGURE},
    {LH_MEMBER(struct lh_transfer, cpu_fraction), LH_MEMBER_FIGURE},
    {LH_MEMBER(struct lh_transfer, busy_fraction), LH_MEMBER_FIGURE},
    {0},
};

static const struct lh_member receipts_members[] = {
    {LH_MEMBER(struct lh_receipts, messages), LH_MEMBER_FIGURE},
    {LH_MEMBER(struct lh_receipts, goodput_bps), LH_MEMBER_FIGURE},
    {LH_MEMBER(struct lh_receipts, checked_messages), LH_MEMBER_FIGURE},
    {LH_MEMBER(struct lh_receipts, corrupt_messages), LH_MEMBER_FIGURE},
    {0},
};

static const struct lh_member ece_members[] = {
    {LH_MEMBER(struct lh_ece, vendor), LH_MEMBER_WHOLE, UINT32_MAX},
    {LH_MEMBER(struct lh_ece, options), LH_MEMBER_WHOLE, UINT32_MAX},
    {0},
};

static const struct lh_member sharing_members[] = {
    {LH_MEMBER(struct lh_sharing, other_clients), LH_MEMBER_WHOLE, UINT32_MAX},
    {LH_MEMBER(struct lh_sharing, server_port), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_sharing, client_port), LH_MEMBER_FLAG},
    {0},
};

static const struct lh_member end_result_members[] = {
    {LH_MEMBER(struct lh_end_result, transfer), LH_MEMBER_RECORD, .members = transfer_members},
    {LH_MEMBER(struct lh_end_result, receipts), LH_MEMBER_RECORD, .members = receipts_members},
    {LH_MEMBER(struct lh_end_result, ece), LH_MEMBER_RECORD, .members = ece_members},
    {LH_MEMBER(struct lh_end_result, sharing), LH_MEMBER_RECORD, .members = sharing_members},
    {LH_MEMBER(struct lh_end_result, unreachable), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_end_result, retries_exceeded), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_end_result, needs_longer_timeout), LH_MEMBER_FLAG},
    {0},
};

static const struct lh_member counter_members[] = {
    {LH_MEMBER(struct lh_counter, name), LH_MEMBER_TEXT},
    {LH_MEMBER(struct lh_counter, value), LH_MEMBER_WHOLE, INT64_MAX},
    {0},
};

json_t *lh_message_new(const char *type, const struct lh_member *members, const void *record)
{
    return lh_message_set(members ? lh_record_write(members, record) : json_object(), "type", json_string(type));
}

bool lh_message_is(const json_t *message, const char *type)
{
    return strcmp(json_string_value(json_object_get(message, "type")), type) == 0;
}

bool lh_fail_unexpected(struct lh_error *err, const json_t *message)
{
    struct heading {
        char type[40];
    } heading = {""};
    static const struct lh_member members[] = {{LH_MEMBER(struct heading, type), LH_MEMBER_TEXT}, {0}};
    lh_record_read(members, message, &heading, err);
    return lh_fail(err, "use the same version of longhaul at both ends", "the control message '%s' is out of place",
                   heading.type);
}

bool lh_fail_as_server(struct lh_error *err, const json_t *message)
{
    struct lh_error told = {.cause = "no cause was given"};
    if (lh_record_read(lh_error_members, message, &told, err))
        lh_error_set(err, told.remedy, "at the server: %s", told.cause);
    return false;
}

json_t *lh_opened_write(const struct lh_end_facts *facts, const struct lh_caps *caps)
{
    json_t *host = json_object();
    for (const struct lh_host_fact *fact = lh_host_fact_table; fact->key; fact++)
        host = lh_message_set(host, fact->key,
                              lh_figure_write(*(const double *)((const char *)&facts->host + fact->offset)));
    json_t *message = lh_message_set(lh_message_new("opened", end_members, facts), "host", host);
    return lh_message_set(message, "caps", lh_record_write(caps_members, caps));
}

bool lh_opened_read(const json_t *message, struct lh_end_facts *facts, struct lh_caps *caps, struct lh_error *err)
{
    *facts = (struct lh_end_facts){.host = lh_host_facts_blank()};
    if (!lh_record_read(end_members, message, facts, err) ||
        !lh_record_read(caps_members, json_object_get(message, "caps"), caps, err))
        return false;
    for (const struct lh_host_fact *fact = lh_host_fact_table; fact->key; fact++) {
        double figure;
        if (lh_figure_read(json_object_get(json_object_get(message, "host"), fact->key), &figure))
            *(double *)((char *)&facts->host + fact->offset) = figure;
    }
    const struct lh_port_facts *port = &facts->port;
    snprintf(facts->host.device, sizeof(facts->host.device), "%s", port->device);
    bool usable = lh_is_power_of_two(port->mtu) && port->mtu >= LH_MTU_MIN && port->max_qps >= 2 &&
                  port->max_depth >= 2 && port->max_completions >= 2 && port->max_read_depth >= 1 &&
                  port->max_size_bytes >= LH_MTU_MAX && lh_known(port->rate_bps);
    if (!(caps->rate_bps == 0 || caps->rate_bps >= 1))
        return lh_fail_key(err, "caps");
    return usable || lh_fail_key(err, "port");
}

json_t *lh_groups_write(const struct lh_workers *workers)
{
    json_t *groups = json_array();
    for (uint32_t i = 0; i < workers->count; i++) {
        const struct lh_group *group = lh_worker_at(workers, i)->group;
        json_t *qps = json_array();
        for (uint32_t qp = 0; qp < group->settings.qps; qp++)
            qps = lh_message_append(qps, lh_record_write(qp_members, &group->address.qps[qp]));
        groups = lh_message_append(groups, lh_message_set(lh_record_write(group_members, &group->address), "qps", qps));
    }
    return groups;
}

static bool connect_group(const json_t *described, struct lh_group *group, const struct lh_port_address *peer,
                          struct lh_error *err)
{
    const json_t *qps = json_object_get(described, "qps");
    if (json_array_size(qps) != group->settings.qps)
        return lh_fail_key(err, "groups");
    struct lh_group_address address = {.qps = calloc(group->settings.qps, sizeof(*address.qps))};
    bool good = address.qps ? lh_record_read(group_members, described, &address, err) : lh_fail_memory(err);
    for (size_t qp = 0; good && qp < group->settings.qps; qp++)
        good = lh_record_read(qp_members, json_array_get(qps, qp), &address.qps[qp], err);
    good = good && group->port->transport->connect(group, peer, &address, err);
    free(address.qps);
    return good;
}

bool lh_groups_connect(const json_t *message, struct lh_workers *workers, const struct lh_port_address *peer,
                       struct lh_error *err)
{
    const json_t *groups = json_object_get(message, "groups");
    for (uint32_t i = 0; i < workers->count; i++)
        if (!connect_group(json_array_get(groups, i), lh_worker_at(workers, i)->group, peer, err))
            return false;
    return true;
}

bool lh_interval_read(const json_t *message, struct lh_interval *interval, struct lh_error *err)
{
    *interval = lh_interval_blank();
    return lh_record_read(lh_interval_members, message, interval, err) &&
           (interval->start_ns < interval->end_ns || lh_fail_key(err, "end_ns"));
}

json_t *lh_result_write(const struct lh_end_result *end_result)
{
    json_t *shares = json_array(), *counters = json_array();
    for (size_t qp = 0; qp < end_result->transfer.qp_count; qp++)
        shares = lh_message_append(shares, lh_figure_write(end_result->transfer.qp_shares[qp]));
    for (size_t i = 0; i < end_result->counters.count; i++)
        counters = lh_message_append(counters, lh_record_write(counter_members, &end_result->counters.items[i]));
    json_t *message = lh_message_set(lh_message_new("result", end_result_members, end_result), "qp_shares", shares);
    return lh_message_set(message, "counters", counters);
}

static bool read_shares(const json_t *shares, uint32_t qps, struct lh_transfer *transfer, struct lh_error *err)
{
    size_t count = json_array_size(shares);
    if (count == 0)
        return true;
    if (count != qps)
        return lh_fail_key(err, "qp_shares");
    transfer->qp_shares = calloc(count, sizeof(*transfer->qp_shares));
    if (!transfer->qp_shares)
        return lh_fail_memory(err);
    for (; transfer->qp_count < count; transfer->qp_count++) {
        double *share = &transfer->qp_shares[transfer->qp_count];
        if (!lh_figure_read(json_array_get(shares, transfer->qp_count), share) || !(*share <= 1))
            return lh_fail_key(err, "qp_shares");
    }
    return true;
}

bool lh_result_read(const json_t *message, uint32_t qps, struct lh_end_result *end_result, struct lh_error *err)
{
    lh_end_result_clear(end_result);
    const json_t *counters = json_object_get(message, "counters");
    end_result->counters.count = LH_MIN(json_array_size(counters), LH_COUNTERS_MAX);
    for (size_t i = 0; i < end_result->counters.count; i++)
        if (!lh_record_read(counter_members, json_array_get(counters, i), &end_result->counters.items[i], err))
            return false;
    return lh_record_read(end_result_members, message, end_result, err) &&
           read_shares(json_object_get(message, "qp_shares"), qps, &end_result->transfer, err);
}
