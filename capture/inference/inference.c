#include "capture/inference/inference.h"

#include <stdlib.h>

#include "capture/flows/map.h"
#include "capture/inference/gaps.h"
#include "capture/inference/holes.h"
#include "capture/inference/loops.h"
#include "capture/inference/walk.h"
#include "core/wire/limit.h"
#include "core/wire/usual.h"

/* Of a flow whose log has filled. */
struct long_flow {
    struct lh_flow_stats stats;
    struct lh_timeline *timeline; /* of very many flows, only some get one */
};

struct lh_inference {
    int64_t given_rtt_ns;
    const struct lh_observer *observer;
    struct lh_log_index log;
    struct lh_map paths, long_flows; /* by the ids of routes and of flows */
    size_t timelines;
    uint64_t timeline_payload_bytes; /* the most that a flow had carried when it got one */
};

struct lh_inference *lh_inference_new(int64_t rtt_ns, const struct lh_observer *observer)
{
    struct lh_inference *inference = calloc(1, sizeof *inference);
    if (inference)
        *inference = (struct lh_inference){.given_rtt_ns = rtt_ns, .observer = observer};
    return inference;
}

/* A new one is zeros. NULL if memory ran out. */
static void *find_or_add(struct lh_map *map, uint64_t id, size_t size_bytes)
{
    void *value = lh_map_get(map, id);
    if (value)
        return value;
    value = calloc(1, size_bytes);
    if (value && lh_map_put(map, id, value))
        return value;
    free(value);
    return NULL;
}

static const struct lh_path_stats *path_of(const struct lh_inference *inference, const struct lh_route *route)
{
    static const struct lh_path_stats nothing;
    const struct lh_path_stats *path = route ? lh_map_get(&inference->paths, route->id) : NULL;
    return path ? path : &nothing;
}

const struct lh_path_stats *lh_inference_path(const struct lh_inference *inference, const struct lh_flow *flow)
{
    return path_of(inference, flow->route);
}

struct lh_round_trip lh_inference_round_trip(const struct lh_inference *inference, const struct lh_flow *flow)
{
    const struct lh_route *route = flow->route;
    return lh_round_trip_of(flow, path_of(inference, route),
                            path_of(inference, route->reverse == route ? NULL : route->reverse),
                            inference->given_rtt_ns);
}

static double noise_ns_of(const struct lh_round_trip *trip)
{
    double downstream_ns = lh_known(trip->downstream_ns.high) ? trip->downstream_ns.high : 0;
    return lh_delay_noise_ns(downstream_ns + trip->upstream_ns.low);
}

/* Adds what the loaded log shows of the path. */
static bool measure(struct lh_inference *inference, const struct lh_flow *flow)
{
    struct lh_log_index *log = &inference->log;
    if (log->ack_count < 2 || !log->burst_count)
        return true;
    struct lh_path_stats *path = find_or_add(&inference->paths, flow->route->id, sizeof *path);
    if (!path)
        return false;
    lh_loops_time_acks(path, log);
    struct lh_round_trip trip = lh_inference_round_trip(inference, flow);
    lh_rates_measure(&path->rates[log->reads], log, path->least_ack_ns, noise_ns_of(&trip));
    return true;
}

static void mark_gaps(struct lh_inference *inference, const struct lh_flow *flow)
{
    const struct lh_path_stats *path = lh_inference_path(inference, flow);
    struct lh_round_trip trip = lh_inference_round_trip(inference, flow);
    lh_gaps_mark(&inference->log, lh_rates_of(path, flow), path->least_ack_ns, noise_ns_of(&trip));
}

/* Adds what its stops show. Those of all flows are best read once the rates of all are known. */
static void time_stops(struct lh_inference *inference, const struct lh_flow *flow)
{
    struct lh_log_index *log = &inference->log;
    struct lh_path_stats *path = lh_map_get(&inference->paths, flow->route->id);
    mark_gaps(inference, flow);
    if (path && log->ack_count > 1 && log->burst_count)
        lh_loops_time_stops(path, log);
}

/* CNPs have slowed the hosts down if they keep coming and the rate is not the link's. */
static int64_t slowed_from_ns(const struct lh_route *route, const struct lh_path_rates *rates)
{
    enum { CNPS_LEAST = 3 };
    double link_bps = rates->slower_link && rates->queue_seen ? rates->link_bps.low : 0;
    bool full = lh_is_usual_link_rate(rates->mean_bps) || rates->mean_bps > LH_FULL_SHARE * lh_unless_zero(link_bps);
    return route->cnps < CNPS_LEAST || full ? INT64_MAX : route->first_cnp_ns;
}

/* The time from an ACK passing the tap to the data that it releases, as well as it is known; or 0. */
static double likely_upstream_ns(const struct lh_path_stats *path, const struct lh_round_trip *trip)
{
    if (path->lags_ns.count)
        return lh_samples_quantile(&path->lags_ns, 0.25);
    if (trip->upstream_known)
        return trip->upstream_ns.high;
    if (trip->at_requester && path->has_timer)
        return 0;
    return fmax(fmin(lh_unless_zero(path->unsure_lag_ns), lh_unless_zero(path->to_requester_ns.high)), 0);
}

static struct lh_gap_reader reader_of(const struct lh_inference *inference, const struct lh_flow *flow)
{
    const struct lh_path_stats *path = lh_inference_path(inference, flow);
    const struct lh_path_rates *rates = lh_rates_of(path, flow);
    struct lh_round_trip trip = lh_inference_round_trip(inference, flow);
    int64_t upstream_ns = (int64_t)likely_upstream_ns(path, &trip);
    bool lag_holds = path->first_read_lag_ns <= (1 + LH_LOOP_NOISE) * (double)upstream_ns + path->lag_shortfall_ns;
    bool waits_for_acks = (path->lags_ns.count && lag_holds) || (path->unsure_lag_ns > 0 && rates->reads_follow_data);
    return (struct lh_gap_reader){
        .log = &inference->log,
        .loops = {lh_known(trip.downstream_ns.high) ? (int64_t)trip.downstream_ns.high : 0, upstream_ns,
                  trip.upstream_known || trip.at_requester},
        .noise_ns = noise_ns_of(&trip),
        .may_be_paced = !waits_for_acks && !trip.upstream_known && (!trip.at_requester || rates->even),
        .has_timer = path->has_timer || (!waits_for_acks && trip.upstream_known && rates->even &&
                                         lh_stops_precede_acks(&inference->log, upstream_ns)),
        .slowed_from_ns = slowed_from_ns(lh_flow_data_route(flow), rates),
    };
}

/* Adds the loaded log to `stats`. Its gaps must be marked. */
static void walk(struct lh_inference *inference, const struct lh_flow *flow, int64_t until_ns,
                 struct lh_flow_stats *stats, struct lh_timeline *timeline)
{
    struct lh_log_index *log = &inference->log;
    struct lh_gap_reader reader = reader_of(inference, flow);
    stats->upstream_ns = reader.loops.upstream_ns;
    if (flow->resent_packets || flow->hole_end || flow->naks) {
        lh_resends_judge(log, &reader.loops, until_ns, stats);
        stats->missed += lh_holes_count_missed(log, reader.loops.downstream_ns + reader.loops.upstream_ns,
                                               stats->read_until_ns, until_ns);
    }
    bool observed = inference->observer && inference->observer->flow_id == flow->id;
    lh_walk(&reader, until_ns, stats, &(struct lh_listeners){timeline, observed ? inference->observer : NULL});
    stats->read_until_ns = until_ns;
}

/* A timeline is large, and only the busiest flow's is shown. Of very many flows the first get one, and then only a
 * flow that has carried twice as much as any of those had. */
static bool offer_timeline(struct lh_inference *inference, const struct lh_flow *flow, struct long_flow *kept)
{
    enum { TIMELINES_FOR_ALL = 256 };
    uint64_t payload_bytes = lh_flow_payload_bytes(flow);
    if (kept->timeline ||
        (inference->timelines >= TIMELINES_FOR_ALL && payload_bytes / 2 <= inference->timeline_payload_bytes))
        return true;
    inference->timelines++;
    inference->timeline_payload_bytes = LH_MAX(inference->timeline_payload_bytes, payload_bytes);
    kept->timeline = lh_timeline_new(LH_MAX(flow->first_ns, kept->stats.read_until_ns));
    return kept->timeline != NULL;
}

static int64_t read_full_log(void *context, const struct lh_flow *flow, int64_t until_ns)
{
    struct lh_inference *inference = context;
    struct long_flow *kept = find_or_add(&inference->long_flows, flow->id, sizeof *kept);
    if (!kept || !offer_timeline(inference, flow, kept) || !lh_index_load(&inference->log, flow) ||
        !measure(inference, flow))
        return -1;
    time_stops(inference, flow);
    walk(inference, flow, until_ns, &kept->stats, kept->timeline);
    return (int64_t)lh_inference_path(inference, flow)->least_ack_ns + kept->stats.upstream_ns;
}

struct lh_log_reader lh_inference_reader(struct lh_inference *inference)
{
    return (struct lh_log_reader){read_full_log, inference};
}

bool lh_inference_measure(struct lh_inference *inference, const struct lh_flow *const *flows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!lh_index_load(&inference->log, flows[i]) || !measure(inference, flows[i]))
            return false;
    for (size_t i = 0; i < count; i++) {
        if (count > 1 && !lh_index_load(&inference->log, flows[i]))
            return false;
        time_stops(inference, flows[i]);
    }
    return true;
}

bool lh_inference_finish(struct lh_inference *inference, const struct lh_flow *flow, struct lh_flow_stats *stats,
                         struct lh_timeline **timeline)
{
    struct long_flow *kept = lh_map_get(&inference->long_flows, flow->id);
    *stats = kept ? kept->stats : (struct lh_flow_stats){0};
    if (timeline) {
        *timeline =
            kept && kept->timeline ? kept->timeline : lh_timeline_new(LH_MAX(flow->first_ns, stats->read_until_ns));
        if (kept)
            kept->timeline = NULL;
    }
    if ((timeline && !*timeline) || !lh_index_load(&inference->log, flow))
        return false;
    if (!flow->step_count)
        return true;
    mark_gaps(inference, flow);
    walk(inference, flow, INT64_MAX, stats, timeline ? *timeline : NULL);
    return true;
}

void lh_inference_free(struct lh_inference *inference)
{
    if (!inference)
        return;
    for (size_t i = 0; i < inference->long_flows.capacity; i++) {
        struct long_flow *kept = inference->long_flows.slots[i].value;
        free(kept ? kept->timeline : NULL);
        free(kept);
    }
    for (size_t i = 0; i < inference->paths.capacity; i++)
        free(inference->paths.slots[i].value);
    lh_map_clear(&inference->long_flows);
    lh_map_clear(&inference->paths);
    lh_index_free(&inference->log);
    free(inference);
}
