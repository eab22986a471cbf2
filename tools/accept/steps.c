/* The order of an acceptance test. docs/accepting.md describes it. */
#include <string.h>

#include "advisors/runs/run_findings.h"
#include "advisors/tune/trial.h"
#include "core/base/numbers.h"
#include "tools/accept/accept.h"
#include "tools/cli/console.h"

#define USUAL_SOAK_NS (60 * LH_NS_PER_S)

/* A soak has at least so many round trips. A simulated one ends after so many packets, since each costs real time. */
enum { SOAK_ROUND_TRIPS = 40, SIMULATED_SOAK_PACKETS = 2000000 };

/* A rate this near to another is no reason to look for better settings. */
#define NEARLY (1 - 2 * LH_SAME_RATE)

static const char *const prefixes[LH_ACCEPT_STEPS] = {"Forward: ", "Reverse: ", "Both ways: ", "Soak: "};

static bool may_go_on(const struct lh_accept_link *link)
{
    return !link->lost && !link->out_of_memory && !lh_interrupted();
}

/* Says which step the findings from `first` on are of, and adds one for its failure, if it has one. */
static void end_step(struct lh_accept_link *link, const char *prefix, size_t first, const struct lh_error *failure)
{
    struct lh_findings *findings = &link->call->findings;
    bool told = false;
    for (size_t i = first; i < findings->count; i++)
        told |= strcmp(findings->items[i]->id, "run-failed") == 0;
    if (failure && !told && !lh_interrupted())
        lh_failure_finding(failure, findings);
    link->out_of_memory |= failure && strstr(failure->cause, LH_OUT_OF_MEMORY_CAUSE);
    for (size_t i = first; i < findings->count; i++) {
        link->out_of_memory |= findings->out_of_memory || strstr(findings->items[i]->summary, LH_OUT_OF_MEMORY_CAUSE);
        lh_finding_prefix(findings->items[i], prefix);
    }
}

static bool ping(struct lh_accept_link *link, const struct lh_run_settings *start, struct lh_error *err)
{
    lh_console_note("Timing the round trip.");
    size_t first = link->call->findings.count;
    bool done = link->ops->ping(link, start, err);
    end_step(link, "Idle: ", first, done ? NULL : err);
    return done || link->connected;
}

static bool tune(struct lh_accept_link *link, enum lh_accept_step step, struct lh_run_settings *settings)
{
    if (!may_go_on(link))
        return false;
    lh_console_note("%stuning.", prefixes[step]);
    struct lh_error failure;
    size_t first = link->call->findings.count;
    bool tuned = link->ops->tune(link, settings, &failure);
    end_step(link, prefixes[step], first, tuned ? NULL : &failure);
    struct lh_accept_run *run = &link->measured.runs[step];
    if (!tuned && !lh_known(run->elapsed_ns))
        run->failure = failure;
    return tuned;
}

/* The goodput of a run that broke off counts for nothing. */
static double score_bps(const struct lh_accept_run *run)
{
    return run->failure.cause[0] ? 0 : fmax(lh_accept_goodput_bps(run), 0);
}

static bool has_loss(const struct lh_accept_run *run)
{
    return run->directions[LH_END_CLIENT].losses > 0 || run->directions[LH_END_SERVER].losses > 0;
}

/* Of two that are nearly as fast, the one that loses nothing. */
static bool is_better(const struct lh_accept_run *run, const struct lh_accept_run *other)
{
    if (has_loss(run) == has_loss(other))
        return score_bps(run) > score_bps(other);
    return has_loss(other) ? score_bps(run) >= NEARLY * score_bps(other) : NEARLY * score_bps(run) > score_bps(other);
}

/* Keeps the better of this run and an earlier one of the same step. */
static void run(struct lh_accept_link *link, enum lh_accept_step step, const struct lh_run_settings *settings)
{
    if (!may_go_on(link))
        return;
    struct lh_accept_run made = lh_accept_run_blank(), *kept = &link->measured.runs[step];
    struct lh_error failure;
    size_t first = link->call->findings.count;
    lh_console_note("%srunning %s.", prefixes[step], lh_format_settings(&settings->workload).text);
    made.settings = *settings;
    if (!link->ops->run(link, step, settings, &made, &failure))
        made.failure = failure;
    end_step(link, prefixes[step], first, made.failure.cause[0] ? &failure : NULL);
    lh_console_note("   %s", made.failure.cause[0] ? failure.cause : lh_format_rate(score_bps(&made)).text);
    if (!lh_known(kept->elapsed_ns) || is_better(&made, kept))
        *kept = made;
}

/* As they were asked for: with the length and the timeout left to the engine again. */
static struct lh_run_settings settings_of(const struct lh_accept_run *run, const struct lh_run_settings *start,
                                          enum lh_run_direction direction)
{
    struct lh_run_settings settings = *start;
    settings.workload = run->settings.workload;
    settings.rate_limit_bps = run->settings.rate_limit_bps;
    settings.by_cm = run->settings.by_cm;
    settings.direction = direction;
    return settings;
}

/* Most links are alike in both directions, so the way back is tuned only if the same settings do worse on it. */
static void measure_reverse(struct lh_accept_link *link, const struct lh_run_settings *start, double required_bps)
{
    const struct lh_accept_run *forward = &link->measured.runs[LH_ACCEPT_FORWARD],
                               *reverse = &link->measured.runs[LH_ACCEPT_REVERSE];
    struct lh_run_settings settings = settings_of(forward, start, LH_RUN_REVERSE);
    if (score_bps(forward) > 0)
        run(link, LH_ACCEPT_REVERSE, &settings);
    bool alike = score_bps(reverse) >= NEARLY * score_bps(forward) && score_bps(reverse) >= required_bps &&
                 has_loss(reverse) <= has_loss(forward);
    settings = *start;
    settings.direction = LH_RUN_REVERSE;
    if (!alike && tune(link, LH_ACCEPT_REVERSE, &settings))
        run(link, LH_ACCEPT_REVERSE, &settings);
}

/*
 * ACKs now wait behind the other direction's data, and come in bursts. So the least settings for one way may be too
 * little, or overflow a queue, and neither is the link's fault. Pacing just below the one-way rate keeps the queues
 * empty, and more QPs make up for a longer round trip.
 */
static void measure_both(struct lh_accept_link *link, const struct lh_run_settings *start, double required_bps)
{
    const struct lh_accept_run *runs = link->measured.runs, *both = &runs[LH_ACCEPT_BOTH];
    const struct lh_accept_run *slower =
        &runs[score_bps(&runs[LH_ACCEPT_REVERSE]) < NEARLY * score_bps(&runs[LH_ACCEPT_FORWARD]) ? LH_ACCEPT_REVERSE
                                                                                                 : LH_ACCEPT_FORWARD];
    if (score_bps(slower) == 0)
        return;
    struct lh_run_settings settings = settings_of(slower, start, LH_RUN_BOTH);
    run(link, LH_ACCEPT_BOTH, &settings);
    double one_way_bps = score_bps(slower);
    if (score_bps(both) >= NEARLY * one_way_bps && !has_loss(both))
        return;
    double pace_bps = fmin(fmax((1 - LH_SAME_RATE) * one_way_bps, (1 + LH_SAME_RATE / 4) * required_bps), one_way_bps);
    settings.rate_limit_bps = fmin(lh_unless_zero(settings.rate_limit_bps), pace_bps / (double)slower->senders);
    run(link, LH_ACCEPT_BOTH, &settings);
    if (score_bps(both) >= NEARLY * one_way_bps || has_loss(both))
        return;
    settings.workload.qps = LH_MIN(settings.workload.qps + (settings.workload.qps + 1) / 2, LH_QPS_MAX);
    run(link, LH_ACCEPT_BOTH, &settings);
}

static int64_t usual_soak_ns(const struct lh_accept_measured *measured)
{
    const struct lh_accept_run *both = &measured->runs[LH_ACCEPT_BOTH];
    double soak_ns = USUAL_SOAK_NS;
    if (measured->simulated)
        soak_ns = fmin(soak_ns, 8e9 * SIMULATED_SOAK_PACKETS * both->settings.mtu / score_bps(both));
    return (int64_t)fmax(soak_ns, SOAK_ROUND_TRIPS * measured->rtt_ns);
}

bool lh_accept_measure(struct lh_accept_link *link, const struct lh_run_settings *start,
                       struct lh_accept_criteria *criteria, struct lh_error *err)
{
    if (!ping(link, start, err))
        return false;
    struct lh_run_settings settings = *start;
    if (tune(link, LH_ACCEPT_FORWARD, &settings))
        run(link, LH_ACCEPT_FORWARD, &settings);
    measure_reverse(link, start, lh_accept_required_bps(criteria, &link->measured));
    measure_both(link, start, lh_accept_required_bps(criteria, &link->measured));

    const struct lh_accept_run *both = &link->measured.runs[LH_ACCEPT_BOTH];
    if (score_bps(both) == 0)
        return true;
    if (criteria->soak_ns == 0)
        criteria->soak_ns = usual_soak_ns(&link->measured);
    settings = settings_of(both, start, LH_RUN_BOTH);
    settings.duration_ns = criteria->soak_ns;
    run(link, LH_ACCEPT_SOAK, &settings);
    return true;
}
