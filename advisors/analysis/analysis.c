#include "advisors/analysis/analysis.h"

#include <stdlib.h>
#include <sys/random.h>

#include "advisors/analysis/traffic.h"
#include "advisors/rules/hosts.h"
#include "advisors/rules/rules.h"
#include "capture/inference/inference.h"
#include "core/base/numbers.h"

/* A flow, or a route, and what it carried. */
struct ranked {
    uint64_t bytes;
    uint32_t id;
    uint32_t route; /* of a flow: that its data takes */
};

struct survey {
    struct lh_tracker *tracker;
    struct lh_inference *inference;
    struct lh_flow *const *flows;
    struct ranked *by_payload;
    uint32_t *group_of_route; /* a place among the listed groups, plus one; or 0 */
    struct lh_flow_totals *group_totals;
};

static int most_bytes_first(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static bool rank_flows(struct survey *survey, struct lh_analysis *analysis, size_t *route_count)
{
    size_t count;
    survey->flows = lh_tracker_flows(survey->tracker, &count);
    survey->by_payload = calloc(count + 1, sizeof *survey->by_payload);
    if (!survey->by_payload)
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct lh_flow *flow = survey->flows[i];
        if (flow->packets)
            survey->by_payload[analysis->flow_count++] = (struct ranked){
                .bytes = lh_flow_payload_bytes(flow), .id = flow->id, .route = lh_flow_data_route(flow)->id};
        *route_count = LH_MAX(*route_count, (size_t)LH_MAX(flow->route->id, flow->route->reverse->id) + 1);
    }
    qsort(survey->by_payload, analysis->flow_count, sizeof *survey->by_payload, most_bytes_first);
    analysis->listed_flows = LH_MIN(analysis->flow_count, LH_FLOWS_LISTED_MAX);
    analysis->flows = calloc(analysis->listed_flows + 1, sizeof *analysis->flows);
    return analysis->flows != NULL;
}

static bool rank_groups(struct survey *survey, struct lh_analysis *analysis, size_t route_count)
{
    struct ranked *routes = calloc(route_count, sizeof *routes);
    survey->group_of_route = calloc(route_count, sizeof *survey->group_of_route);
    if (!routes || !survey->group_of_route) {
        free(routes);
        return false;
    }
    for (size_t i = 0; i < analysis->flow_count; i++) {
        struct ranked *route = &routes[survey->by_payload[i].route];
        analysis->group_count += route->bytes == 0;
        route->id = survey->by_payload[i].route;
        route->bytes += survey->by_payload[i].bytes + (route->bytes == 0); /* one more, to outrank unused routes */
    }
    qsort(routes, route_count, sizeof *routes, most_bytes_first);
    analysis->listed_groups = LH_MIN(analysis->group_count, LH_GROUPS_LISTED_MAX);
    for (uint32_t i = 0; i < analysis->listed_groups; i++)
        survey->group_of_route[routes[i].id] = i + 1;
    free(routes);
    analysis->groups = calloc(analysis->listed_groups + 1, sizeof *analysis->groups);
    survey->group_totals = calloc(analysis->listed_groups + 1, sizeof *survey->group_totals);
    return analysis->groups && survey->group_totals;
}

/* Stalls that are worth an alarm come before the everyday waits of another flow, however long those are. */
static bool outranks(const struct lh_stall *a, const struct lh_stall *b)
{
    return a->alarming != b->alarming ? a->alarming : a->length_ns > b->length_ns;
}

static void list_stalls(struct lh_analysis *analysis, const struct lh_flow_stats *stats, uint32_t place)
{
    const struct lh_traffic *traffic = &analysis->flows[place < analysis->listed_flows ? place : 0].traffic;
    for (const struct lh_stall *stall = stats->stalls; stall < stats->stalls + LH_FLOW_STALLS && stall->length_ns;
         stall++) {
        size_t at = analysis->stall_count;
        for (; at > 0 && outranks(stall, &analysis->stalls[at - 1].stall); at--)
            if (at < LH_STALLS_LISTED_MAX)
                analysis->stalls[at] = analysis->stalls[at - 1];
        if (at < LH_STALLS_LISTED_MAX)
            analysis->stalls[at] = (struct lh_listed_stall){place, *stall, lh_wait_name(stall->cause, traffic)};
        analysis->stall_count = LH_MIN(analysis->stall_count + 1, LH_STALLS_LISTED_MAX);
    }
}

static bool finish_flow(struct survey *survey, struct lh_analysis *analysis, uint32_t place)
{
    const struct lh_flow *flow = survey->flows[survey->by_payload[place].id];
    struct lh_flow_stats stats;
    if (!lh_inference_finish(survey->inference, flow, &stats, place == 0 ? &analysis->timeline : NULL))
        return false;
    analysis->missed_packets += stats.missed;
    analysis->unanswered_flows += lh_flow_is_reliable(flow) && !flow->route->heard;
    uint32_t group = survey->group_of_route[survey->by_payload[place].route];
    if (group)
        lh_totals_add(&survey->group_totals[group - 1], flow, &stats);
    if (place < analysis->listed_flows) {
        struct lh_flow_totals alone = {0};
        lh_totals_add(&alone, flow, &stats);
        analysis->flows[place] = (struct lh_flow_report){
            .id = flow->id,
            .qpn = flow->qpn,
            .transport = lh_transport_names[flow->transport],
            .missed_packets = stats.missed,
            .traffic = lh_traffic_of(&alone, survey->inference, &analysis->notes, false),
        };
    }
    list_stalls(analysis, &stats, place);
    return true;
}

/* The first flow of each pair of hosts saw the path empty, and the busiest flows show most of it. */
static bool measure_paths(const struct survey *survey, const struct lh_analysis *analysis)
{
    const struct lh_flow *chosen[LH_FLOWS_LISTED_MAX + LH_GROUPS_LISTED_MAX];
    size_t count = 0;
    for (size_t place = 0; place < analysis->flow_count && count < LH_COUNT_OF(chosen); place++) {
        const struct lh_flow *flow = survey->flows[survey->by_payload[place].id];
        bool first = flow->first_ns == flow->route->first_ns && survey->group_of_route[survey->by_payload[place].route];
        if (flow->answers && (first || place < analysis->listed_flows))
            chosen[count++] = flow;
    }
    return lh_inference_measure(survey->inference, chosen, count);
}

bool lh_analysis_times_in_doubt(const struct lh_analysis *analysis)
{
    const struct lh_source_totals *totals = &analysis->totals;
    int64_t rtt_ns = analysis->listed_groups ? analysis->groups[0].evidence.path.rtt_ns : 0;
    return totals->retimed_packets > totals->packets / 100 &&
           totals->largest_step_back_ns > LH_MAX(rtt_ns / 4, 2 * LH_NS_PER_MS);
}

/* A change counts only between named causes that each last for several round trips, queue included. */
static void find_phases(struct lh_analysis *analysis)
{
    enum { ROUND_TRIPS_LEAST = 3, PACKETS_LEAST = 200 };
    const struct lh_evidence *evidence = &analysis->flows[0].traffic.evidence;
    size_t count = lh_timeline_phases(analysis->timeline, analysis->phases);
    double least_ns = ROUND_TRIPS_LEAST * fmax((double)evidence->path.rtt_ns, evidence->loaded_rtt_ns);
    bool lasting = count > 1 && evidence->events.data_packets >= PACKETS_LEAST;
    for (const struct lh_phase *phase = analysis->phases; phase < analysis->phases + count; phase++)
        lasting &= phase->cause != LH_WAIT_UNKNOWN && (double)(phase->end_ns - phase->start_ns) >= least_ns;
    analysis->phase_count = lasting ? count : 0;
}

static void withdraw_verdicts(struct lh_analysis *analysis)
{
    const struct lh_verdict none = {
        .limit = LH_LIMIT_UNKNOWN,
        .doubt = "So many of the capture's timestamps are out of order that no wait can be timed."};
    for (size_t i = 0; i < analysis->listed_groups; i++)
        analysis->groups[i].verdict = none;
    for (size_t i = 0; i < analysis->listed_flows; i++)
        analysis->flows[i].traffic.verdict = none;
    analysis->phase_count = 0;
}

static bool conclude(struct lh_analysis *analysis, struct lh_tracker *tracker, struct lh_inference *inference)
{
    struct survey survey = {.tracker = tracker, .inference = inference};
    size_t route_count = 1;
    analysis->notes = *lh_tracker_notes(tracker);
    bool ok = rank_flows(&survey, analysis, &route_count) && rank_groups(&survey, analysis, route_count) &&
              measure_paths(&survey, analysis);
    for (uint32_t place = 0; ok && place < analysis->flow_count; place++)
        ok = finish_flow(&survey, analysis, place);
    for (size_t i = 0; ok && i < analysis->listed_groups; i++)
        analysis->groups[i] = lh_traffic_of(&survey.group_totals[i], inference, &analysis->notes, true);
    if (ok && analysis->timeline)
        find_phases(analysis);
    if (ok && lh_analysis_times_in_doubt(analysis))
        withdraw_verdicts(analysis);
    free(survey.group_totals);
    free(survey.group_of_route);
    free(survey.by_payload);
    return ok;
}

static uint64_t fresh_seed(void)
{
    uint64_t seed;
    return getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed ? seed : (uint64_t)lh_clock_wall_ns();
}

static bool read_all(struct lh_source *source, struct lh_tracker *tracker, struct lh_error *err)
{
    struct lh_batch batch;
    do
        if (!lh_source_next(source, &batch, err) || !lh_tracker_add(tracker, &batch, err))
            return false;
    while (batch.count);
    return true;
}

bool lh_analysis_read(struct lh_analysis *analysis, struct lh_source *source, const struct lh_analysis_options *options,
                      struct lh_error *err)
{
    *analysis = (struct lh_analysis){.given_rtt_ns = options ? options->rtt_ns : 0};
    struct lh_inference *inference = lh_inference_new(analysis->given_rtt_ns, options ? options->observer : NULL);
    struct lh_log_reader reader = lh_inference_reader(inference);
    struct lh_tracker *tracker = inference ? lh_tracker_new(fresh_seed(), &reader) : NULL;
    bool ok = tracker ? read_all(source, tracker, err) : lh_fail_memory(err);
    analysis->totals = *lh_source_totals(source);
    ok = ok && (conclude(analysis, tracker, inference) || lh_fail_memory(err));
    lh_tracker_free(tracker);
    lh_inference_free(inference);
    return ok;
}

bool lh_analysis_read_file(struct lh_analysis *analysis, const char *path, const struct lh_progress *progress,
                           struct lh_error *err)
{
    *analysis = (struct lh_analysis){0};
    struct lh_source *source = lh_source_open_files(&path, 1, &(struct lh_source_options){.progress = progress}, err);
    bool ok = source && lh_analysis_read(analysis, source, NULL, err);
    lh_source_close(source);
    return ok;
}

void lh_analysis_free(struct lh_analysis *analysis)
{
    free(analysis->timeline);
    free(analysis->groups);
    free(analysis->flows);
    *analysis = (struct lh_analysis){0};
}

struct lh_verdict lh_analysis_verdict(const struct lh_analysis *analysis)
{
    return analysis->listed_groups ? analysis->groups[0].verdict : (struct lh_verdict){.limit = LH_LIMIT_UNKNOWN};
}

void lh_analysis_explain(const struct lh_analysis *analysis, enum lh_app app, struct lh_findings *findings)
{
    if (analysis->listed_groups)
        lh_rules_apply(&analysis->groups[0].evidence, &analysis->groups[0].verdict, app, findings);
    lh_analysis_add_notes(analysis, findings);
    lh_one_pair_finding(findings);
    if (!findings->count) { /* RDMA packets, but none with data */
        struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_CAPTURE);
        lh_rules_apply(&evidence, &(struct lh_verdict){.doubt = "No packet in the capture carries data."}, app,
                       findings);
    }
}
