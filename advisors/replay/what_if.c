#include "advisors/replay/what_if.h"

#include "advisors/replay/simulate.h"
#include "bdp/model.h"
#include "core/base/numbers.h"
#include "core/base/units.h"

/* A fit that is further off than this has missed something, and would carry the mistake into a prediction. */
#define WORST_FIT 0.25
#define ALIKE 0.05 /* predictions this near each other are one */
#define MOST_PACKETS 4e9

#define CHANGE(member, from) ((member) = (from) != 0 ? (from) : (member))

static struct lh_scenario changed(struct lh_scenario scenario, const struct lh_changes *changes)
{
    struct lh_path *path = &scenario.path.path;
    CHANGE(scenario.workload.qps, changes->workload.qps);
    CHANGE(scenario.workload.depth, changes->workload.depth);
    CHANGE(scenario.workload.read_depth, changes->workload.read_depth);
    CHANGE(scenario.workload.size_bytes, changes->workload.size_bytes);
    CHANGE(path->rate_bps, changes->path.rate_bps);
    CHANGE(path->rtt_ns, changes->path.rtt_ns);
    CHANGE(path->mtu, changes->path.mtu);
    CHANGE(path->window_packets, changes->path.window_packets);
    if (lh_known(changes->path.loss))
        path->loss = changes->path.loss;

    /* The port's rate and the queue follow from the path, so only the troubles carry over. */
    struct lh_sim_path fitted = scenario.path;
    fitted.path.port_bps = 0;
    fitted.path.queue_bytes = 0;
    scenario.path = lh_sim_path_of(&fitted.path);
    scenario.path.max_read_depth = fitted.max_read_depth;
    scenario.path.adaptive_ns = fitted.adaptive_ns;
    scenario.path.reorder = fitted.reorder;
    scenario.path.pause = fitted.pause;
    return scenario;
}

static bool simulate(const struct lh_scenario *scenario, const struct lh_progress *progress, struct lh_outcome *outcome,
                     struct lh_error *err)
{
    struct lh_prediction model = lh_model_predict(&scenario->path.path, &scenario->workload);
    double expected_bps = fmin(model.goodput_bps, lh_unless_zero(scenario->offered_bps));
    *outcome = (struct lh_outcome){
        .scenario = *scenario,
        .goodput_bps = expected_bps,
        .model_goodput_bps = expected_bps,
        .in_flight_packets = model.in_flight_packets,
        .limit = expected_bps < model.goodput_bps ? LH_LIMIT_SENDER : model.limit,
    };
    if (scenario->path.path.framing == LH_FRAMING_IWARP) { /* the simulator has no TCP, and the model has */
        outcome->limit = outcome->limit == LH_LIMIT_NIC_WINDOW ? LH_LIMIT_TCP_WINDOW : outcome->limit;
        return true;
    }
    struct lh_simulation simulation = {
        .path = scenario->path,
        .settings = {.workload = scenario->workload,
                     .mtu = scenario->path.path.mtu,
                     .duration_ns = lh_simulation_length_ns(&scenario->path, &scenario->workload, expected_bps),
                     .rate_limit_bps = scenario->offered_bps},
        .progress = progress,
        .path_known = true,
    };
    double payload_bytes = (double)LH_MIN(scenario->path.path.mtu, scenario->workload.size_bytes);
    double packets = expected_bps * (double)simulation.settings.duration_ns / 8e9 / payload_bytes;
    if (packets > MOST_PACKETS)
        return lh_fail(err, "calculate it with longhaul bdp",
                       "that would take %s packets to simulate, and the limit is %s", lh_format_count(packets).text,
                       lh_format_count(MOST_PACKETS).text);
    struct lh_simulated simulated;
    if (!lh_simulate(&simulation, &simulated, err)) {
        lh_error_prefix(err, "in the simulation");
        return false;
    }
    outcome->goodput_bps = simulated.evidence.goodput_bps;
    outcome->limit = simulated.verdict.limit;
    return true;
}

/* A capture shows how often CNPs or RNR NAKs came, but not what the NIC and the receiver made of them. So the chance of
 * one is moved until the simulated rate is the observed one. Without either, this is one simulation. */
static bool simulate_unchanged(struct lh_what_if *what_if, const struct lh_progress *progress, struct lh_error *err)
{
    enum { RUNS_MAX = 8 };
    struct lh_fit *fit = &what_if->fit;
    struct lh_path *path = &fit->scenarios[0].path.path;
    double *chance = path->marks > 0 ? &path->marks : &path->rnr, low = LH_LEAST_CHANCE, high = LH_MOST_CHANCE;
    for (int run = 1; simulate(&fit->scenarios[0], progress, &what_if->unchanged, err); run++) {
        if (*chance == 0 || fabs(lh_fit_error(what_if)) <= ALIKE || run == RUNS_MAX) {
            fit->scenarios[1].path.path.marks = path->marks;
            fit->scenarios[1].path.path.rnr = path->rnr;
            return true;
        }
        *(lh_fit_error(what_if) > 0 ? &low : &high) = *chance;
        *chance = fmin(fmax(sqrt(low * high), *chance / 4), *chance * 4);
    }
    return false;
}

/* A fit that is poor and too hopeful under a cap on what is in flight is as much so under that cap after a change. */
static void correct(const struct lh_what_if *what_if, struct lh_outcome *outcome)
{
    double error = lh_fit_error(what_if);
    if (error <= LH_POOR_FIT || outcome->limit != what_if->unchanged.limit ||
        outcome->limit != outcome->scenario.ceiling)
        return;
    outcome->goodput_bps /= 1 + error;
    outcome->corrected = true;
}

/* Merges two predictions that agree. If they do not and the capture favours neither, the lower goes first. */
static void choose(struct lh_what_if *what_if, bool favoured)
{
    struct lh_outcome *predicted = what_if->predicted;
    if (what_if->count < 2)
        return;
    what_if->undecided = !favoured && predicted[0].limit != predicted[1].limit;
    if (fabs(predicted[1].goodput_bps / predicted[0].goodput_bps - 1) <= ALIKE) {
        what_if->count = 1;
    } else if (!favoured) {
        struct lh_outcome first = predicted[0];
        bool swap = predicted[1].goodput_bps < first.goodput_bps;
        predicted[0] = swap ? predicted[1] : first;
        predicted[1] = swap ? first : predicted[1];
        what_if->undecided = true;
    }
}

bool lh_what_if(const struct lh_evidence *evidence, const struct lh_verdict *verdict, double burst_bps,
                const struct lh_changes *changes, const struct lh_progress *progress, struct lh_what_if *what_if,
                struct lh_error *err)
{
    *what_if = (struct lh_what_if){.observed_bps = evidence->goodput_bps, .unchanged.goodput_bps = LH_UNKNOWN};
    struct lh_fit *fit = &what_if->fit;
    if (!lh_fit(evidence, verdict, burst_bps, fit, &what_if->refusal))
        return true;
    if (!simulate_unchanged(what_if, progress, err))
        return false;
    /* In a short capture a few timeouts decide what loss costs. That does not matter if the change removes the loss. */
    bool removes_cause = verdict->limit == LH_LIMIT_LOSS && changes->path.loss == 0;
    if (!(fabs(lh_fit_error(what_if)) <= WORST_FIT) && !removes_cause) {
        lh_error_set(&what_if->refusal, "choose a steady part with --from and --to, or one flow with --flow",
                     "the fit gives %s where the capture has %s, so it misses something",
                     lh_format_rate(what_if->unchanged.goodput_bps).text, lh_format_rate(what_if->observed_bps).text);
        return true;
    }
    for (; what_if->count < fit->count; what_if->count++) {
        struct lh_scenario scenario = changed(fit->scenarios[what_if->count], changes);
        if (!simulate(&scenario, progress, &what_if->predicted[what_if->count], err))
            return false;
        if (!removes_cause)
            correct(what_if, &what_if->predicted[what_if->count]);
    }
    choose(what_if, verdict->limit == fit->scenarios[0].ceiling);
    return true;
}

bool lh_assumption_stands(const struct lh_what_if *what_if, const struct lh_changes *changes, enum lh_setting setting)
{
    const bool replaced[LH_SETTING_COUNT] = {
        [LH_SETTING_RATE] = changes->path.rate_bps > 0,
        [LH_SETTING_RTT] = changes->path.rtt_ns > 0,
        [LH_SETTING_WINDOW] = changes->path.window_packets > 0,
        [LH_SETTING_DEPTH] = changes->workload.depth > 0,
        [LH_SETTING_READ_DEPTH] = changes->workload.read_depth > 0,
        [LH_SETTING_ACK_EVERY] = changes->workload.size_bytes == 0 && changes->path.mtu == 0, /* no longer messages */
        [LH_SETTING_MTU] = changes->path.mtu > 0,
        [LH_SETTING_LOSS] = changes->path.loss == 0,
    };
    return what_if->fit.assumed[setting][0] != '\0' && !replaced[setting];
}
