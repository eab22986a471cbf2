#include "tools/mesh/orders.h"

#include "core/base/numbers.h"

const struct lh_member lh_end_order_members[] = {
    {LH_MEMBER(struct lh_end_order, address), LH_MEMBER_TEXT},
    {LH_MEMBER(struct lh_end_order, port), LH_MEMBER_WHOLE, UINT16_MAX},
    {LH_MEMBER(struct lh_end_order, device), LH_MEMBER_TEXT},
    {LH_MEMBER(struct lh_end_order, gid_index), LH_MEMBER_WHOLE, UINT8_MAX},
    {LH_MEMBER(struct lh_end_order, marking), LH_MEMBER_RECORD, .members = lh_marking_members},
    {LH_MEMBER(struct lh_end_order, has_gid_index), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_end_order, has_tos), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_end_order, has_service_level), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_end_order, by_cm), LH_MEMBER_FLAG},
    {0},
};

static const struct lh_member facts_members[] = {
    {LH_MEMBER(struct lh_session_facts, marking), LH_MEMBER_RECORD, .members = lh_marking_members},
    {LH_MEMBER(struct lh_session_facts, max_qps), LH_MEMBER_WHOLE, LH_QPS_MAX},
    {LH_MEMBER(struct lh_session_facts, max_depth), LH_MEMBER_WHOLE, LH_DEPTH_MAX},
    {LH_MEMBER(struct lh_session_facts, max_read_depth), LH_MEMBER_WHOLE, UINT8_MAX},
    {LH_MEMBER(struct lh_session_facts, needs_cm), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_session_facts, rtt_ns), LH_MEMBER_WHOLE, 2 * LH_RTT_MAX_NS},
    {LH_MEMBER(struct lh_session_facts, mtu), LH_MEMBER_WHOLE, LH_MTU_MAX},
    {LH_MEMBER(struct lh_session_facts, netdev), LH_MEMBER_TEXT},
    {LH_MEMBER(struct lh_session_facts, port_mtu), LH_MEMBER_WHOLE, LH_MTU_MAX},
    {0},
};

static const struct lh_member run_members[] = {
    {LH_MEMBER(struct lh_run_result, settings), LH_MEMBER_RECORD, .members = lh_settings_members},
    {LH_MEMBER(struct lh_run_result, started), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_run_result, unreachable), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_run_result, retries_exceeded), LH_MEMBER_FLAG},
    {LH_MEMBER(struct lh_run_result, needs_longer_timeout), LH_MEMBER_FLAG},
    {0},
};

json_t *lh_order_new(const char *type, uint32_t id, const struct lh_member *members, const void *record)
{
    return lh_message_set(lh_message_new(type, members, record), "id", json_integer(id));
}

uint32_t lh_order_id(const json_t *message)
{
    return (uint32_t)json_integer_value(json_object_get(message, "id"));
}

json_t *lh_connected_write(uint32_t id, const struct lh_session_facts *facts)
{
    json_t *ends = json_array();
    for (enum lh_end end = 0; end < LH_END_COUNT; end++)
        ends = lh_message_append(ends, lh_opened_write(&facts->ends[end], &facts->caps));
    return lh_message_set(lh_order_new("connected", id, facts_members, facts), "ends", ends);
}

bool lh_connected_read(const json_t *message, struct lh_session_facts *facts, struct lh_error *err)
{
    *facts = (struct lh_session_facts){0};
    for (enum lh_end end = 0; end < LH_END_COUNT; end++)
        if (!lh_opened_read(json_array_get(json_object_get(message, "ends"), end), &facts->ends[end], &facts->caps,
                            err))
            return false;
    return lh_record_read(facts_members, message, facts, err) &&
           ((facts->mtu >= LH_MTU_MIN && facts->rtt_ns > 0) || lh_fail_key(err, "mtu"));
}

json_t *lh_pair_result_write(uint32_t id, const struct lh_run_result *result, const struct lh_error *failure)
{
    json_t *ends = json_array();
    for (enum lh_end end = 0; end < LH_END_COUNT; end++) {
        struct lh_end_result own;
        lh_end_result_clear(&own);
        own.transfer = result->transfers[end];
        own.transfer.qp_count = 0;
        own.counters = result->counters[end];
        json_t *worst = lh_record_write(lh_interval_members, &own.transfer.worst);
        ends = lh_message_append(ends, lh_message_set(lh_result_write(&own), "worst", worst));
    }
    json_t *message = lh_message_set(lh_order_new("result", id, run_members, result), "ends", ends);
    return lh_message_set(message, "failure", lh_record_write(lh_error_members, failure));
}

bool lh_pair_result_read(const json_t *message, struct lh_run_result *result, struct lh_error *failure,
                         struct lh_error *err)
{
    *result = (struct lh_run_result){.setup_ns = LH_UNKNOWN};
    for (enum lh_end end = 0; end < LH_END_COUNT; end++) {
        const json_t *told = json_array_get(json_object_get(message, "ends"), end);
        struct lh_end_result own;
        if (!lh_result_read(told, 0, &own, err) ||
            !lh_record_read(lh_interval_members, json_object_get(told, "worst"), &own.transfer.worst, err))
            return false;
        result->transfers[end] = own.transfer;
        result->counters[end] = own.counters;
    }
    if (!lh_record_read(run_members, message, result, err) ||
        !lh_record_read(lh_error_members, json_object_get(message, "failure"), failure, err))
        return false;
    const struct lh_workload *workload = &result->settings.workload;
    bool sound = result->settings.mtu >= LH_MTU_MIN && workload->qps && workload->depth && workload->size_bytes;
    return !result->started || sound || lh_fail_key(err, "settings");
}
