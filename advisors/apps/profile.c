#include "advisors/apps/profile.h"

#include <stdio.h>

#include "advisors/rules/command_lines.h"
#include "bdp/model.h"
#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/wire/overhead.h"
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
};

/*
 * Two things bound a way: what the NIC lets each QP have on the wire, and the application's slots, which are held for
 * longer than the data is on the wire. The second is the same model on a longer path with no NIC in it.
 */
static struct lh_prediction predict(const struct lh_evidence *evidence, const struct lh_app_way *way,
                                    struct lh_app_load load)
{
    const struct lh_path *path = &evidence->path;
    uint32_t busy_qps = LH_MIN(load.qps, load.slots);
    struct lh_workload on_wire = {
        .op = way->op,
        .size_bytes = load.size_bytes,
        .depth = (uint32_t)lh_divide_up(load.slots, busy_qps),
        .qps = busy_qps,
        .read_depth = evidence->workload.read_depth ? evidence->workload.read_depth : LH_USUAL_READS,
    };
    struct lh_prediction by_nic = lh_model_predict(path, &on_wire);

    struct lh_path held = {.rate_bps = path->rate_bps,
                           .rtt_ns = path->rtt_ns * way->round_trips,
                           .mtu = path->mtu,
                           .framing = path->framing};
    struct lh_workload slots = {.op = LH_OP_WRITE, .size_bytes = load.size_bytes, .depth = load.slots, .qps = 1};
    struct lh_prediction by_slots = lh_model_predict(&held, &slots);
    if (by_slots.goodput_bps < by_nic.goodput_bps) {
        by_nic.goodput_bps = by_slots.goodput_bps;
        by_nic.limit = by_slots.limit;
    }
    return by_nic;
}

static struct reach reach_of(const struct lh_profile *profile, const struct lh_evidence *evidence,
                             const uint32_t *knobs)
{
    struct lh_app_load load = profile->load(knobs);
    struct reach reach = {.way_bps = {LH_UNKNOWN, LH_UNKNOWN}, .goodput_bps = LH_UNKNOWN};
    for (size_t i = 0; i < LH_APP_WAYS_MAX && profile->ways[i].round_trips; i++) {
        struct lh_prediction prediction = predict(evidence, &profile->ways[i], load);
        reach.way_bps[i] = prediction.goodput_bps;
        reach.loaded_rtt_ns = fmax(reach.loaded_rtt_ns, prediction.loaded_rtt_ns);
        if (i == 0 || prediction.goodput_bps < reach.goodput_bps) {
            reach.goodput_bps = prediction.goodput_bps;
            reach.line_bps = lh_line_goodput_bps(&evidence->path, profile->ways[i].op, load.size_bytes);
            reach.limit = prediction.limit;
        }
    }
    return reach;
}

static bool falls_behind(struct reach reach, const struct reach *best)
{
    for (size_t i = 0; i < LH_APP_WAYS_MAX; i++)
        if (reach.way_bps[i] < as_good * best->way_bps[i])
            return true;
    return false;
}

static struct reach choose_knobs(const struct lh_profile *profile, const struct lh_evidence *evidence, uint32_t *knobs)
{
    for (size_t i = 0; i < LH_KNOBS_MAX; i++)
        knobs[i] = profile->knobs[i].most;
    struct reach best = reach_of(profile, evidence, knobs);
    for (size_t i = 0; i < LH_KNOBS_MAX; i++) {
        const struct lh_knob *knob = &profile->knobs[i];
        knobs[i] = knob->least;
        while (knobs[i] < knob->most && falls_behind(reach_of(profile, evidence, knobs), &best))
            knobs[i] = LH_MIN(2 * knobs[i], knob->most);
    }
    return reach_of(profile, evidence, knobs);
}

/* The best settings may be just short of the line, and the chosen ones just short of those. */
static bool fills_link(const struct reach *reach)
{
    return reach->goodput_bps >= as_good * as_good * reach->line_bps;
}

struct lh_shortfall lh_shortfall(double goodput_bps, double line_bps, enum lh_limit limit, const char *beyond)
{
    if (limit == LH_LIMIT_LOSS)
        beyond = "cure the loss";
    else if (limit == LH_LIMIT_NIC_WINDOW)
        beyond = "widen the NIC's window or add hosts";
    struct lh_shortfall shortfall;
    snprintf(shortfall.text, sizeof shortfall.text,
             " Safe settings cannot fill this link: they reach %s of %s. To get further, %s.",
             lh_format_rate(goodput_bps).text, lh_format_rate(line_bps).text, beyond);
    return shortfall;
}

static void add_remedy(const struct lh_profile *profile, const struct lh_evidence *evidence, const uint32_t *knobs,
                       const struct reach *reach, struct lh_finding *finding)
{
    struct lh_shortfall shortfall = {""};
    char faster[96] = "";
    if (!fills_link(reach))
        shortfall = lh_shortfall(reach->goodput_bps, reach->line_bps, reach->limit, profile->beyond);
    for (size_t i = 0; i < LH_APP_WAYS_MAX; i++)
        if (reach->way_bps[i] > 1.05 * reach->goodput_bps)
            snprintf(faster, sizeof faster, " The rate given is that of %s; %s reach %s.", profile->ways[1 - i].name,
                     profile->ways[i].name, lh_format_rate(reach->way_bps[i]).text);
    struct lh_remedy *remedy = lh_finding_remedy(finding, LH_STANDING_PREDICTED, reach->goodput_bps, "%s.%s%s",
                                                 profile->action, faster, shortfall.text);
    const char *host = lh_is_simulated_host(evidence->host) ? NULL : evidence->host;
    profile->write(remedy, knobs, lh_ack_timeout_for(reach->loaded_rtt_ns), host);
}

void lh_profile_advise(const struct lh_profile *profile, const struct lh_evidence *evidence, struct lh_finding *finding)
{
    for (double to_beat_bps = 0; profile; profile = profile->fallback) {
        uint32_t knobs[LH_KNOBS_MAX];
        struct reach reach = choose_knobs(profile, evidence, knobs);
        if (reach.goodput_bps > to_beat_bps)
            add_remedy(profile, evidence, knobs, &reach, finding);
        if (fills_link(&reach))
            return;
        to_beat_bps = 1.05 * reach.goodput_bps;
    }
}
