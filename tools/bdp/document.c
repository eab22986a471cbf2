#include "tools/bdp/bdp.h"

#include <stdio.h>

#include "bdp/loss.h"
#include "bdp/needs.h"
#include "bdp/ways.h"
#include "core/base/numbers.h"
#include "core/wire/overhead.h"
#include "core/wire/timers.h"
#include "tools/bdp/network.h"
#include "tools/cli/document.h"

static json_t *plan_json(const struct lh_plan *plan)
{
    return lh_json_merge(
        lh_json_workload(&plan->workload),
        LH_JSON_OBJECT({"mtu", json_integer(plan->path.mtu)},
                       {"window_packets", lh_json_nonzero(plan->path.window_packets)},
                       {"ack_timeout", json_integer(plan->ack_timeout)},
                       {"ack_timeout_ns", json_integer(lh_ack_timeout_ns(plan->ack_timeout))},
                       {"pinned_bytes", lh_json_whole(lh_pinned_bytes(&plan->workload))},
                       {"goodput_bps", lh_json_whole(plan->prediction.goodput_bps)},
                       {"goodput_range_bps", LH_JSON_OBJECT({"low", lh_json_whole(plan->prediction.low_bps)},
                                                            {"high", lh_json_whole(plan->prediction.high_bps)})},
                       {"may_fail", json_boolean(plan->prediction.may_fail)},
                       {"rate_limit_bps", lh_json_nonzero(plan->workload.pacing_bps)},
                       {"in_flight_bytes", lh_json_whole(lh_most_in_flight_bytes(&plan->path, &plan->workload))},
                       {"peak_queue_bytes", lh_json_whole(plan->prediction.peak_queue_bytes)},
                       {"limit", json_string(lh_limit_name(plan->prediction.limit))},
                       {"fills_link", json_boolean(plan->fills_link)}));
}

static json_t *path_json(const struct lh_path *path)
{
    return lh_json_merge(lh_json_path(path),
                         LH_JSON_OBJECT({"hosts", json_integer(lh_path_hosts(path))},
                                        {"port_rate_bps", lh_json_whole(lh_path_port_bps(path))},
                                        {"queue_bytes", lh_json_whole((double)lh_path_queue_bytes(path))}));
}

static json_t *point_json(const struct lh_plan *given)
{
    const struct lh_path *path = &given->path;
    const struct lh_workload *workload = &given->workload;
    struct lh_plan recommended = lh_recommend(path, workload, NULL);
    return LH_JSON_OBJECT(
        {"path", path_json(path)}, {"bdp_bytes", lh_json_whole(lh_bdp_bytes(path))},
        {"bdp_packets", lh_json_whole(lh_bdp_packets(path, workload))},
        {"line_goodput_bps", lh_json_whole(lh_line_goodput_bps(path, workload->op, workload->size_bytes))},
        {"given", plan_json(given)}, {"recommended", plan_json(&recommended)});
}

static json_t *ceilings_json(const struct lh_prediction *prediction)
{
    json_t *rows = json_array();
    for (enum lh_ceiling each = 0; each < LH_CEILING_COUNT; each++) {
        const char *role = each == prediction->binding ? "binds" : each == prediction->next ? "next" : NULL;
        if (lh_known(prediction->ceilings_bps[each]))
            rows = lh_json_append(rows, LH_JSON_OBJECT({"name", json_string(lh_ceiling_name(each))},
                                                       {"goodput_bps", lh_json_whole(prediction->ceilings_bps[each])},
                                                       {"role", lh_json_text(role)}));
    }
    return rows;
}

static json_t *ways_json(const struct lh_bdp_point *point)
{
    struct lh_way ways[LH_WAY_COUNT];
    size_t count = lh_ways_to_fill(&point->path, &point->workload, ways);
    json_t *rows = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *row = LH_JSON_OBJECT({"way", json_string(lh_way_name(ways[i].kind))},
                                     {"cost", json_string(lh_way_cost(ways[i].kind))});
        rows = lh_json_append(rows, lh_json_merge(row, plan_json(&ways[i].plan)));
    }
    return rows;
}

static json_t *needs_json(const struct lh_bdp_point *point)
{
    const struct lh_path *path = &point->path;
    bool infiniband = lh_framing_is_infiniband(path->framing);
    return LH_JSON_OBJECT({"window_packets", lh_json_nonzero(lh_window_needed_packets(path, &point->workload))},
                          {"pfc_headroom_bytes", lh_json_whole(infiniband ? LH_UNKNOWN : lh_pfc_headroom_bytes(path))},
                          {"link_credits", lh_json_whole(infiniband ? lh_link_credits(path) : LH_UNKNOWN)});
}

/* For the QP that meets it. TCP, under iWARP, has timers of its own. */
static json_t *loss_cost_json(const struct lh_plan *given)
{
    enum { TIMEOUTS_TO_FAIL = 8 };
    if (given->path.framing == LH_FRAMING_IWARP)
        return json_null();
    struct lh_load load = lh_load_of(&given->path, &given->workload);
    double timeout_ns = given->prediction.ack_timeout_ns, stall_ns = timeout_ns + (double)given->path.rtt_ns;
    return LH_JSON_OBJECT(
        {"with_nak_ns", json_integer(given->path.rtt_ns)}, {"with_timeout_ns", lh_json_whole(stall_ns)},
        {"with_timeout_bytes", lh_json_whole(given->prediction.goodput_bps / load.qps * stall_ns / 8e9)},
        {"timeout_fraction", lh_json_real(load.loss > 0 ? lh_timeout_share(&given->path, &load) : LH_UNKNOWN)},
        {"failure_ns", lh_json_whole(TIMEOUTS_TO_FAIL * timeout_ns)});
}

/*
 * Goodput against the round trip, from a hundredth of it to a hundred times, for the given QPs and for more. It leaves
 * out the other points that overload the path: each would take a walk, and they lie on no curve.
 */
static json_t *curves_json(const struct lh_plan *given)
{
    enum { STEPS_EACH_WAY = 12, CURVES = 4 };
    struct lh_path path = given->path;
    struct lh_workload workload = given->workload;
    json_t *rows = json_array();
    for (int curve = 0; curve < CURVES && workload.qps <= LH_QPS_MAX; curve++, workload.qps *= 4) {
        for (int step = -STEPS_EACH_WAY; step <= STEPS_EACH_WAY; step++) {
            path.rtt_ns = llround((double)given->path.rtt_ns * pow(100, (double)step / STEPS_EACH_WAY));
            bool is_given = curve == 0 && step == 0;
            struct lh_prediction prediction =
                is_given ? given->prediction : lh_model_estimate(&path, &workload, &(struct lh_model_memo){0});
            if (path.rtt_ns > 0 && path.rtt_ns <= LH_RTT_MAX_NS && (is_given || !prediction.overloads))
                rows = lh_json_append(rows, LH_JSON_OBJECT({"qps", json_integer(workload.qps)},
                                                           {"rtt_ns", json_integer(path.rtt_ns)},
                                                           {"given", json_boolean(is_given)},
                                                           {"goodput_bps", lh_json_whole(prediction.goodput_bps)}));
        }
    }
    return rows;
}

static json_t *settings_json(const struct lh_bdp_point *point)
{
    return lh_json_merge(lh_json_path(&point->path), lh_json_workload(&point->workload));
}

/* The settings of `point` that are not the same in all the points. */
static json_t *varied_json(const struct lh_bdp_point *point, json_t *shared)
{
    json_t *varied = settings_json(point);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (shared, key, value)
        json_object_del(varied, key);
    return varied;
}

static json_t *shared_json(const struct lh_bdp_point *points, size_t count)
{
    json_t *shared = settings_json(points);
    for (size_t i = 1; i < count; i++) {
        json_t *settings = settings_json(&points[i]);
        const char *key = NULL;
        json_t *value = NULL;
        json_object_foreach (settings, key, value)
            if (!json_equal(value, json_object_get(shared, key)))
                json_object_del(shared, key);
        json_decref(settings);
    }
    return shared;
}

static json_t *table_json(const struct lh_bdp_point *points, size_t count)
{
    json_t *shared = shared_json(points, count);
    json_t *rows = json_array();
    size_t full = 0;
    for (size_t i = 0; i < count; i++) {
        struct lh_plan given = lh_plan_of(&points[i].path, &points[i].workload);
        rows = lh_json_append(rows, lh_json_set(point_json(&given), "varied", varied_json(&points[i], shared)));
        full += given.prediction.limit == LH_LIMIT_LINK;
    }
    json_decref(shared);
    char summary[128];
    snprintf(summary, sizeof summary, "The link is full in %zu of these %zu cases. The advice is for the first.", full,
             count);
    return LH_JSON_OBJECT({"summary", json_string(summary)}, {"points", rows});
}

json_t *lh_bdp_document(const struct lh_bdp_point *points, size_t count)
{
    struct lh_plan given = lh_plan_of(&points->path, &points->workload);
    json_t *detail = LH_JSON_OBJECT({"ceilings", ceilings_json(&given.prediction)}, {"ways", ways_json(points)},
                                    {"needs", needs_json(points)}, {"network", lh_network_json(&points->path)},
                                    {"loss_cost", loss_cost_json(&given)}, {"curves", curves_json(&given)});
    json_t *document = lh_json_merge(point_json(&given), detail);
    return count == 1 ? document : lh_json_merge(document, table_json(points, count));
}
