#include "tools/bdp/network.h"

#include "bdp/network.h"
#include "core/base/units.h"
#include "tools/cli/document.h"

const struct lh_field lh_network_fields[] = {
    {"buffer", "Buffer"},
    {"ecn", "ECN"},
    {"pfc", "PFC"},
    {"dscp", "DSCP"},
    {"nic", "NVIDIA NICs"},
    {"mlxconfig", "Set once", .command = true},
    {"mlxreg", "At each boot", .command = true},
    {0},
};

static const char *basis(const struct lh_path *path)
{
    return path->rtt_ns >= LH_FIBRE_REPORT_LEAST_RTT_NS && path->rtt_ns <= LH_FIBRE_REPORT_MOST_RTT_NS
               ? "a published test on 50 to 500 km of fibre"
               : "extrapolated from a test on 50 to 500 km";
}

static json_t *pfc_advice(const struct lh_switch_settings *settings)
{
    struct lh_figure headroom = lh_format_size(settings->pfc_headroom_bytes);
    if (settings->pfc_fits_switch)
        return json_sprintf("Can span this path as one hop, with headroom of at least %s for each lossless priority "
                            "(rate x RTT; a switch may need twice that).",
                            headroom.text);
    return json_sprintf("Leave it off on the long hop, unless the routers have deep buffers: it takes headroom of at "
                        "least %s (rate x RTT; a switch may need twice that).",
                        headroom.text);
}

static json_t *long_path_advice(const struct lh_path *path, const struct lh_switch_settings *settings,
                                const struct lh_nic_setting *nic, size_t count)
{
    return LH_JSON_OBJECT(
        {"buffer", json_sprintf("%s before the slowest link (2.5 round trips; %s).",
                                lh_format_size((double)settings->buffer_bytes).text, basis(path))},
        {"ecn", json_sprintf("Mark from %s, rising to 100%% at %s, at the head of the queue if the switch can (0.75 "
                             "and 1.5 round trips; the same test).",
                             lh_format_size((double)settings->ecn.min_bytes).text,
                             lh_format_size((double)settings->ecn.max_bytes).text)},
        {"nic", json_string("Cut gently, raise slowly and resend no sooner than the ACK timeout (the same test):")},
        {"mlxconfig", json_string(lh_nic_settings_line(nic, count, LH_NIC_MLXCONFIG, NULL, 1).text)},
        {"mlxreg", json_string(lh_nic_settings_line(nic, count, LH_NIC_MLXREG, NULL, 1).text)});
}

static json_t *nic_json(const struct lh_nic_setting *nic, size_t count)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < count; i++)
        rows = lh_json_append(rows,
                              LH_JSON_OBJECT({"name", json_string(nic[i].name)}, {"value", json_integer(nic[i].value)},
                                             {"default", json_integer(nic[i].default_value)},
                                             {"reason", json_string(nic[i].reason)}));
    return rows;
}

json_t *lh_network_json(const struct lh_path *path)
{
    if (lh_framing_is_infiniband(path->framing) || path->framing == LH_FRAMING_IWARP || !(path->rate_bps > 0) ||
        path->rtt_ns <= 0 || path->mtu == 0)
        return json_null();
    struct lh_switch_settings settings = lh_switch_settings_for(path);
    struct lh_nic_setting nic[LH_NIC_SETTINGS_MAX];
    size_t count = lh_nic_settings_for(path->rtt_ns, nic);
    json_t *advice = count > 0 ? long_path_advice(path, &settings, nic, count)
                               : LH_JSON_OBJECT({"ecn", json_string("Keep the vendors' defaults, in switches and NICs "
                                                                    "(the round trip is within DCQCN's timer).")});
    advice = lh_json_set(advice, "pfc", pfc_advice(&settings));
    advice = lh_json_set(advice, "dscp",
                         json_sprintf("%d for data and %d for CNPs, in queues of their own, and unchanged by every hop "
                                      "(NVIDIA's convention).",
                                      LH_ROCE_DSCP, LH_CNP_DSCP));
    return LH_JSON_OBJECT({"buffer_bytes", lh_json_nonzero((double)settings.buffer_bytes)},
                          {"ecn_min_bytes", lh_json_nonzero((double)settings.ecn.min_bytes)},
                          {"ecn_max_bytes", lh_json_nonzero((double)settings.ecn.max_bytes)},
                          {"pfc_headroom_bytes", lh_json_whole(settings.pfc_headroom_bytes)},
                          {"pfc_fits_switch", json_boolean(settings.pfc_fits_switch)},
                          {"dscp", json_integer(LH_ROCE_DSCP)}, {"cnp_dscp", json_integer(LH_CNP_DSCP)},
                          {"nic_settings", nic_json(nic, count)}, {"advice", advice});
}
