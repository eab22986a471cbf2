#include "advisors/mesh/round.h"

#include <stdlib.h>

#include "advisors/mesh/sum.h"
#include "core/engine/rate.h"
#include "core/wire/timers.h"

/* In round trips. TCP, under iWARP, takes many to reach its rate. */
enum { COUNTED_RTTS = 12, TCP_COUNTED_RTTS = 60, SETTLING_RTTS = 3, COMPLETING_RTTS = 2, LOADED_RTTS = 8 };

/* The uncounted time at either end is a share of the counted time, but a soak needs no more than a long run. */
#define MARGINS_GROW_UNTIL_NS (20 * LH_NS_PER_S)

enum { LATE_STARTS_MAX = 3, LENGTHENING = 4 };

/* A round whose length is open is run again, longer, until its sum is known this well. */
#define STEADY_MARGIN 0.05

bool lh_round_init(struct lh_mesh_round *round, size_t count, struct lh_error *err)
{
    *round = (struct lh_mesh_round){.pairs = calloc(LH_MAX(count, 1), sizeof *round->pairs)};
    if (!round->pairs)
        return lh_fail_memory(err);
    for (; round->count < count; round->count++)
        lh_pair_clear(&round->pairs[round->count]);
    return true;
}

bool lh_round_init_like(struct lh_mesh_round *round, const struct lh_mesh_round *model, struct lh_error *err)
{
    if (!lh_round_init(round, model->counted, err))
        return false;
    struct lh_mesh_pair *copy = round->pairs;
    for (const struct lh_mesh_pair *pair = model->pairs; pair < model->pairs + model->count; pair++)
        if (pair->counted) {
            copy->from = pair->from;
            copy++->to = pair->to;
        }
    return true;
}

void lh_round_free(struct lh_mesh_round *round)
{
    free(round->pairs);
    *round = (struct lh_mesh_round){0};
}

struct attempt {
    struct lh_run_settings settings;
    int64_t counted_ns; /* 0 until it is chosen */
    int64_t skew_ns;
    uint32_t late_starts;
    size_t count;
    struct lh_pair_run *runs;
};

/* A pair that has failed stays out. */
static void choose_pairs(struct attempt *attempt, const struct lh_mesh_round *round)
{
    attempt->count = 0;
    for (const struct lh_mesh_pair *pair = round->pairs; pair < round->pairs + round->count; pair++)
        if (pair->counted || !pair->failure.cause[0]) {
            struct lh_pair_run *run = &attempt->runs[attempt->count++];
            run->from = pair->from;
            run->to = pair->to;
            run->failure.cause[0] = '\0';
            run->run.started = false;
        }
}

/* False if no pair has connected. */
static bool choose_times(struct attempt *attempt, const struct lh_mesh_ends *ends)
{
    int64_t rtt_ns = 0, counted_rtts = COUNTED_RTTS;
    for (const struct lh_pair_run *run = attempt->runs; run < attempt->runs + attempt->count; run++)
        if (!lh_pair_run_failed(run)) {
            rtt_ns = LH_MAX(rtt_ns, LH_MAX(run->facts.rtt_ns, 1));
            counted_rtts = run->facts.needs_cm ? TCP_COUNTED_RTTS : counted_rtts;
        }
    if (attempt->counted_ns == 0)
        attempt->counted_ns = LH_MAX(ends->usual_ns, counted_rtts * rtt_ns);
    int64_t open_ns = LH_MIN(attempt->counted_ns, MARGINS_GROW_UNTIL_NS);
    struct lh_run_settings *settings = &attempt->settings;
    settings->counted.from_ns = ends->skew_ns + LH_MAX(SETTLING_RTTS * rtt_ns, open_ns / 4);
    settings->counted.to_ns = settings->counted.from_ns + attempt->counted_ns;
    settings->duration_ns = settings->counted.to_ns + ends->skew_ns + LH_MAX(COMPLETING_RTTS * rtt_ns, open_ns / 8);
    return rtt_ns > 0;
}

static bool make_attempt(struct lh_mesh_ends *ends, struct attempt *attempt, const struct lh_progress *progress,
                         struct lh_error *err)
{
    bool made =
        ends->ops->connect(ends, attempt->runs, attempt->count, progress, err) &&
        (!choose_times(attempt, ends) || ends->ops->run(ends, &attempt->settings, &attempt->skew_ns, progress, err));
    ends->ops->disconnect(ends);
    return made;
}

/* An overflowing queue can starve a pair so that its path looks dead. That pair is not lost, and fares better with less
 * in flight. */
static void keep_starved_pairs(struct attempt *attempt)
{
    struct lh_pair_run *end = attempt->runs + attempt->count;
    double losses = 0;
    for (const struct lh_pair_run *pair = attempt->runs; pair < end; pair++)
        for (enum lh_end at = 0; at < LH_END_COUNT && pair->run.started && !pair->run.unreachable; at++)
            losses += lh_losses_counted(&pair->run.counters[at], attempt->settings.workload.op);
    for (struct lh_pair_run *pair = attempt->runs; pair < end && losses > 0; pair++)
        if (pair->run.started && pair->run.unreachable) {
            pair->run.unreachable = false;
            pair->run.retries_exceeded = true;
            lh_error_set(&pair->failure, "keep less in flight: --tune finds how much",
                         "a QP ran out of retries, while other pairs lost packets too");
        }
}

/* Whether the pairs did not all run side by side throughout; if so, it prepares an attempt in which they will. */
static bool must_repeat(struct attempt *attempt, struct lh_mesh_ends *ends)
{
    bool repeat = false;
    for (const struct lh_pair_run *pair = attempt->runs; pair < attempt->runs + attempt->count; pair++) {
        const struct lh_run_result *run = &pair->run;
        repeat |= run->started && lh_pair_run_failed(pair) && !run->retries_exceeded;
        if (run->started && run->needs_longer_timeout && run->settings.ack_timeout + 2 <= LH_ACK_TIMEOUT_MAX) {
            attempt->settings.least_ack_timeout =
                LH_MAX(attempt->settings.least_ack_timeout, run->settings.ack_timeout + 2);
            repeat = true;
        }
    }
    if (repeat || attempt->skew_ns <= ends->skew_ns)
        return repeat;
    ends->skew_ns = 2 * attempt->skew_ns;
    attempt->late_starts++;
    return true;
}

static bool has_stalled_qp(const struct lh_mesh_round *round)
{
    for (const struct lh_mesh_pair *pair = round->pairs; pair < round->pairs + round->count; pair++)
        if (pair->longest_wait_ns > round->counted_ns / 2)
            return true;
    return false;
}

static bool is_steady(const struct lh_mesh_round *round, bool is_trial)
{
    const struct lh_evidence *sum = &round->seen.evidence;
    if (!(round->margin_bps <= STEADY_MARGIN * sum->goodput_bps) || round->seen.obstacle)
        return false;
    if (!(sum->events.losses > 0))
        return !(round->counted_ns < LOADED_RTTS * sum->loaded_rtt_ns);
    bool awaits_ack_timer = round->slowest->seen.evidence.goodput_bps == 0 || (!is_trial && has_stalled_qp(round));
    return !awaits_ack_timer || round->counted_ns > 2 * sum->ack_timeout_ns;
}

static bool lengthen(struct attempt *attempt, const struct lh_mesh_ends *ends, const struct lh_mesh_round *round)
{
    if (round->counted == 0 || round->steady || 2 * attempt->counted_ns > ends->longest_ns)
        return false;
    attempt->counted_ns = LH_MIN(LENGTHENING * attempt->counted_ns, ends->longest_ns);
    return true;
}

static bool run(struct lh_mesh_ends *ends, const struct lh_run_settings *settings, bool is_trial,
                struct lh_mesh_round *round, const struct lh_progress *progress, struct lh_error *err)
{
    struct attempt attempt = {*settings, settings->duration_ns,
                              .runs = calloc(LH_MAX(round->count, 1), sizeof *attempt.runs)};
    bool going = attempt.runs || lh_fail_memory(err);
    for (bool again = going; again;) {
        choose_pairs(&attempt, round);
        attempt.skew_ns = 0;
        going = make_attempt(ends, &attempt, progress, err);
        keep_starved_pairs(&attempt);
        again = going && must_repeat(&attempt, ends);
        going = going && lh_round_sum(round, attempt.runs, attempt.count, err);
        round->counted_ns = (double)attempt.counted_ns;
        round->skew_ns = (double)attempt.skew_ns;
        round->setup_ns = ends->setup_ns;
        round->steady = round->counted > 0 && is_steady(round, is_trial);
        if (attempt.late_starts > LATE_STARTS_MAX)
            going = lh_fail(err, "start it from a host that is less busy", "the ends keep starting too far apart: %s",
                            lh_format_time(round->skew_ns).text);
        again = going && (again || (settings->duration_ns == 0 && lengthen(&attempt, ends, round)));
        for (size_t i = 0; i < attempt.count; i++)
            lh_run_result_free(&attempt.runs[i].run);
    }
    free(attempt.runs);
    return going;
}

bool lh_round_run(struct lh_mesh_ends *ends, const struct lh_run_settings *settings, struct lh_mesh_round *round,
                  const struct lh_progress *progress, struct lh_error *err)
{
    return run(ends, settings, false, round, progress, err);
}

bool lh_round_try(struct lh_mesh_ends *ends, const struct lh_run_settings *settings, struct lh_mesh_round *round,
                  const struct lh_progress *progress, struct lh_error *err)
{
    return run(ends, settings, true, round, progress, err);
}

double lh_round_fairness(const struct lh_mesh_round *round)
{
    double squares = 0, sum_bps = round->seen.evidence.goodput_bps;
    for (const struct lh_mesh_pair *pair = round->pairs; pair < round->pairs + round->count; pair++)
        if (pair->counted)
            squares += pair->seen.evidence.goodput_bps * pair->seen.evidence.goodput_bps;
    return sum_bps * sum_bps / lh_unless_zero((double)round->counted * squares);
}
