#include "advisors/apps/profile.h"

#include <string.h>

#include "advisors/apps/limits.h"
#include "advisors/rules/command_lines.h"
#include "bdp/model.h"
#include "bdp/needs.h"
#include "core/base/append.h"
#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/wire/timers.h"
#include "core/wire/usual.h"

/* A rate within this fraction of another is as good. */
static const double as_good = 0.99;

/* What some settings get. */
struct reach {
    double way_bps[LH_APP_WAYS_MAX]; /* unknown for a way that the profile lacks */
    double goodput_bps;              /* of the slower way, as are the rest */
    double line_bps;
    enum lh_limit limit;
    double loaded_rtt_ns; /* the longest of any way */
    bool overloads;       /* in a search, the rates are then only upper bounds */
};

/*
 * Two things bound a way: what the NIC lets each QP have on the wire, and the application's slots, which are held for
 * longer than the data is on the wire. The second is the same model on a longer path with no NIC in it.
 */
static struct lh_prediction predict(const struct lh_evidence *evidence, const struct lh_app_way *way,
                                    struct lh_app_load load, bool searching)
{
    struct lh_path searched = lh_path_for_search(&evidence->path);
    const struct lh_path *path = searching ? &searched : &evidence->path;
    uint32_t busy_qps = LH_MIN(load.qps, load.slots);
    struct lh_workload on_wire = {
        .op = way->op,
        .size_bytes = load.size_bytes,
        .depth = (uint32_t)lh_divide_up(load.slots, busy_qps),
        .qps = busy_qps,
        .read_depth = evidence->workload.read_depth ? evidence->workload.read_depth : LH_USUAL_READS,
    };
    struct lh_prediction by_nic =
        searching ? lh_model_estimate(path, &on_wire, &(struct lh_model_memo){0}) : lh_model_predict(path, &on_wire);

    struct lh_path held = {.rate_bps = path->rate_bps,
                           .rtt_ns = path->rtt_ns * way->round_trips,
                           .mtu = path->mtu,
                           .hosts = path->hosts,
                           .framing = path->framing};
    struct lh_workload slots = {.op = LH_OP_WRITE, .size_bytes = load.size_bytes, .depth = load.slots, .qps = 1};
    struct lh_prediction by_slots = lh_model_estimate(&held, &slots, &(struct lh_model_memo){0});
    if (by_slots.goodput_bps < by_nic.goodput_bps) {
        by_nic.goodput_bps = by_slots.goodput_bps;
        by_nic.limit = by_slots.limit;
    }
    return by_nic;
}

static struct reach reach_of(const struct lh_profile *profile, const struct lh_evidence *evidence,
                             const uint32_t *knobs, bool searching)
{
    struct lh_app_load load = profile->load(knobs);
    struct reach reach = {.way_bps = {LH_UNKNOWN, LH_UNKNOWN}, .goodput_bps = LH_UNKNOWN};
    for (size_t i = 0; i < LH_APP_WAYS_MAX && profile->ways[i].round_trips; i++) {
        struct lh_prediction prediction = predict(evidence, &profile->ways[i], load, searching);
        reach.overloads |= prediction.overloads;
        reach.way_bps[i] = prediction.goodput_bps;
        reach.loaded_rtt_ns = fmax(reach.loaded_rtt_ns, prediction.loaded_rtt_ns);
        if (i == 0 || prediction.goodput_bps < reach.goodput_bps) {
            reach.goodput_bps = prediction.goodput_bps;
            reach.line_bps = prediction.ceilings_bps[LH_CEILING_LINK];
            reach.limit = prediction.limit;
        }
    }
    return reach;
}

/* The most that the settings can put on the wire at once. */
static double in_flight_bytes(const struct lh_path *path, struct lh_app_load load)
{
    return fmin((double)load.slots * (double)load.size_bytes,
                lh_unless_zero((double)load.qps * path->window_packets * path->mtu));
}

/* A walk through all the settings that keep the limits, the lowest first. */
struct search {
    const struct lh_profile *profile;
    const struct lh_evidence *evidence;
    const struct lh_app_limits *limits;
    uint32_t knobs[LH_KNOBS_MAX];
};

static bool is_capped(const struct lh_app_limits *limits)
{
    return limits->in_flight_bytes > 0 || limits->max_qps > 0;
}

static uint32_t first_value(const struct search *search, size_t i)
{
    const struct lh_knob *knob = &search->profile->knobs[i];
    return is_capped(search->limits) && knob->least_to_cap ? knob->least_to_cap : knob->least;
}

static bool step(struct search *search)
{
    for (size_t i = LH_KNOBS_MAX; i-- > 0;) {
        const struct lh_knob *knob = &search->profile->knobs[i];
        uint32_t value = search->knobs[i];
        if (value < knob->most) {
            /* Doubling could leave half of what a cap allows unused. */
            bool fine = is_capped(search->limits) && !knob->power_of_two;
            search->knobs[i] = LH_MIN(value + (fine ? LH_MAX(value / 8, 1) : value), knob->most);
            return true;
        }
        search->knobs[i] = first_value(search, i);
    }
    return false;
}

static void restart(struct search *search)
{
    for (size_t i = 0; i < LH_KNOBS_MAX; i++)
        search->knobs[i] = first_value(search, i);
}

/* Whether the settings keep the limits, and have enough in flight that they could reach `goodput_bps`. */
static bool is_eligible(const struct search *search, double goodput_bps)
{
    const struct lh_path *path = &search->evidence->path;
    struct lh_app_load load = search->profile->load(search->knobs);
    double bytes = in_flight_bytes(path, load);
    return !(load.qps > lh_unless_zero(search->limits->max_qps)) &&
           !(bytes > lh_unless_zero(search->limits->in_flight_bytes)) &&
           8 * bytes * lh_path_hosts(path) * LH_NS_PER_S >= goodput_bps * (double)path->rtt_ns;
}

/* Whether `reach` is below `share` of `other` for the slower way, or equal there and so for the other. */
static bool falls_behind(const struct reach *reach, const struct reach *other, double share)
{
    if (reach->goodput_bps > other->goodput_bps / share)
        return false;
    for (size_t i = 0; i < LH_APP_WAYS_MAX; i++)
        if (reach->way_bps[i] < share * other->way_bps[i])
            return true;
    return false;
}

/*
 * The highest settings need not be the best, since too much in flight overflows a queue; so all are tried.
 * False if none keeps the limits.
 */
static bool choose_knobs(struct search *search)
{
    struct reach best = {0};
    restart(search);
    do {
        if (!is_eligible(search, best.goodput_bps))
            continue;
        struct reach reach = reach_of(search->profile, search->evidence, search->knobs, true);
        if (!reach.overloads && falls_behind(&best, &reach, 1))
            best = reach;
    } while (step(search));
    do {
        if (!is_eligible(search, as_good * best.goodput_bps))
            continue;
        struct reach reach = reach_of(search->profile, search->evidence, search->knobs, true);
        if (!reach.overloads && !falls_behind(&reach, &best, as_good))
            return true;
    } while (step(search));
    return false;
}

/* The best settings may be just short of the line, and the chosen ones just short of those. */
static bool fills_link(const struct reach *reach)
{
    return reach->goodput_bps >= as_good * as_good * reach->line_bps;
}

struct summary {
    char text[768];
};

#define add_words(summary, ...) lh_append((summary)->text, sizeof((summary)->text), __VA_ARGS__)

static void describe_reach(const struct search *search, const struct reach *reach, struct summary *summary)
{
    const struct lh_profile *profile = search->profile;
    for (size_t i = 0; i < LH_APP_WAYS_MAX; i++) {
        double way_bps = lh_app_promise_bps(reach->way_bps[i], search->limits);
        if (reach->way_bps[i] > 0 && way_bps > 1.05 * reach->goodput_bps)
            add_words(summary, " The rate given is that of %s; %s reach %s.", profile->ways[1 - i].name,
                      profile->ways[i].name, lh_format_rate(way_bps).text);
    }
    if (!fills_link(reach))
        add_words(summary, "%s",
                  lh_shortfall(lh_app_promise_bps(reach->goodput_bps, search->limits), reach->line_bps, reach->limit,
                               search->limits, profile->beyond)
                      .text);
}

/* `keeps_limits` is false where these are the lowest settings, and still too high. */
static void add_remedy(const struct search *search, const struct reach *reach, bool keeps_limits,
                       struct lh_finding *finding)
{
    const struct lh_profile *profile = search->profile;
    const struct lh_app_limits *limits = search->limits;
    struct lh_app_load load = profile->load(search->knobs);
    double bytes = in_flight_bytes(&search->evidence->path, load);
    bool too_much = bytes > lh_unless_zero(limits->in_flight_bytes);
    struct summary summary = {""};
    add_words(&summary, "%s.", profile->action);
    if (load.qps > lh_unless_zero(limits->max_qps))
        add_words(&summary, " %s cannot use fewer than %u QPs.", profile->name, load.qps);
    if (limits->in_flight_bytes > 0)
        add_words(&summary,
                  too_much ? " %s cannot keep less than %s in flight, and the path holds only %s%s."
                           : " %s then keeps at most %s in flight, within the %s that the path holds%s.",
                  profile->name, lh_format_size(bytes).text, lh_format_size(limits->in_flight_bytes).text,
                  search->evidence->path.hosts > 1 ? " for each host" : "");
    if (limits->rate_limit_bps > 0)
        add_words(&summary, " This path needs a sender that is paced at %s, and %s cannot pace itself.",
                  lh_format_rate(limits->rate_limit_bps / lh_path_hosts(&search->evidence->path)).text, profile->name);

    double goodput_bps = lh_app_promise_bps(reach->goodput_bps, limits);
    if (too_much || limits->rate_limit_bps > 0)
        goodput_bps = limits->unlimited_goodput_bps > 0 ? fmin(limits->unlimited_goodput_bps, goodput_bps) : LH_UNKNOWN;
    else if (keeps_limits)
        describe_reach(search, reach, &summary);

    const char *host = search->evidence->host;
    struct lh_app_choice choice = {.ack_timeout = lh_ack_timeout_for(reach->loaded_rtt_ns),
                                   .exact = is_capped(limits),
                                   .host = lh_is_simulated_host(host) ? NULL : host};
    memcpy(choice.knobs, search->knobs, sizeof choice.knobs);
    profile->write(lh_finding_remedy(finding, LH_STANDING_PREDICTED, goodput_bps, "%s", summary.text), &choice);
}

/* DCB's limit counts headers, and applies to all that the port sends in that traffic class. */
static void advise_pacing_in_nic(const struct lh_path *paced, double goodput_bps, struct lh_finding *finding)
{
    if (lh_framing_is_infiniband(paced->framing))
        return;
    struct lh_remedy *remedy =
        lh_finding_remedy(finding, LH_STANDING_DOCUMENTED, goodput_bps,
                          "With those settings, have the sender's NIC do the pacing, by a rate limit on the traffic "
                          "class that carries RDMA. The NIC may round the rate, so measure afterwards.");
    lh_remedy_line(remedy, "dcb maxrate set dev \"$NETDEV\" tc-maxrate \"$TC\":%.0fMbit",
                   floor(paced->rate_bps / lh_path_hosts(paced) / 1e6));
}

void lh_profile_advise(const struct lh_profile *profile, const struct lh_evidence *evidence,
                       const struct lh_app_limits *limits, struct lh_finding *finding)
{
    struct lh_evidence paced = *evidence;
    paced.path = lh_app_paced_path(evidence, limits);
    double reached_bps = 0;
    for (bool full = false; profile && !full; profile = profile->fallback) {
        struct lh_app_limits known = *limits;
        struct search search = {.profile = profile, .evidence = &paced, .limits = &known};
        bool keeps_limits = choose_knobs(&search);
        struct reach reach = reach_of(profile, &paced, search.knobs, false);
        if (evidence->origin == LH_ORIGIN_MODEL && lh_path_has_bottleneck(&evidence->path))
            known.unlimited_goodput_bps = reach_of(profile, evidence, search.knobs, false).goodput_bps;
        if (reach.goodput_bps > 1.05 * reached_bps) {
            add_remedy(&search, &reach, keeps_limits, finding);
            reached_bps = reach.goodput_bps;
        }
        full = fills_link(&reach);
    }
    if (limits->rate_limit_bps > 0)
        advise_pacing_in_nic(&paced.path, lh_app_promise_bps(reached_bps, limits), finding);
}
