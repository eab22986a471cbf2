#include "advisors/mesh/mesh.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "advisors/mesh/sum.h"
#include "advisors/mesh/suspects.h"
#include "advisors/mesh/tuning.h"
#include "advisors/tune/trial.h"

const char *const lh_mesh_pattern_names[] = {"one-to-one", "all-to-all", "many-to-one", NULL};

enum { TIE_TRIALS_MAX = 2 };

static size_t rounds_of(enum lh_mesh_pattern pattern, size_t senders, size_t receivers)
{
    return pattern == LH_MESH_ALL_TO_ALL ? LH_MAX(senders, receivers) : 1;
}

/* Each round turns the longer list by one, so that no end of an all-to-all is in a round twice. -1 if it sits out. */
static ptrdiff_t receiver_of(enum lh_mesh_pattern pattern, const struct lh_mesh_side *from,
                             const struct lh_mesh_side *to, size_t sender, size_t round)
{
    size_t places = pattern == LH_MESH_ALL_TO_ALL ? LH_MAX(from->count, to->count) : to->count;
    size_t receiver = (sender + round) % LH_MAX(places, 1);
    return receiver < to->count && strcmp(from->names[sender], to->names[receiver]) != 0 ? (ptrdiff_t)receiver : -1;
}

bool lh_mesh_check_pattern(enum lh_mesh_pattern pattern, const struct lh_mesh_side *from, const struct lh_mesh_side *to,
                           struct lh_error *err)
{
    if (pattern == LH_MESH_ONE_TO_ONE && from->count != to->count)
        return lh_fail(err, "give lists of one length, or --pattern all-to-all or many-to-one",
                       "one to one needs as many senders as receivers, and there are %zu and %zu", from->count,
                       to->count);
    if (pattern == LH_MESH_MANY_TO_ONE && from->count < to->count)
        return lh_fail(err, "shorten --to, or give --pattern all-to-all",
                       "many to one has more receivers than senders: %zu and %zu", to->count, from->count);
    if (pattern == LH_MESH_ALL_TO_ALL && from->count * to->count > LH_MESH_PAIRS_MAX)
        return lh_fail(err, "shorten the lists, or give --pattern one-to-one",
                       "all to all makes %zu pairs, and the limit is %d", from->count * to->count, LH_MESH_PAIRS_MAX);
    if (pattern == LH_MESH_ALL_TO_ALL && from->count * to->count > 1)
        return true;
    for (size_t sender = 0; sender < from->count; sender++)
        if (receiver_of(pattern, from, to, sender, 0) < 0)
            return lh_fail(err, "take it out of one list, or give --pattern all-to-all", "%s would send to itself",
                           from->names[sender]);
    return true;
}

static bool plan_round(const struct lh_mesh_ends *ends, enum lh_mesh_pattern pattern, size_t index,
                       struct lh_mesh_round *round, struct lh_error *err)
{
    size_t count = 0;
    for (size_t sender = 0; sender < ends->from.count; sender++)
        count += receiver_of(pattern, &ends->from, &ends->to, sender, index) >= 0;
    if (!lh_round_init(round, count, err))
        return false;
    struct lh_mesh_pair *pair = round->pairs;
    for (uint32_t sender = 0; sender < ends->from.count; sender++) {
        ptrdiff_t receiver = receiver_of(pattern, &ends->from, &ends->to, sender, index);
        if (receiver >= 0) {
            pair->from = sender;
            pair++->to = (uint32_t)receiver;
        }
    }
    return true;
}

/* Puts the stage in front of what a round says, and remembers an interruption. */
struct stage {
    const struct lh_progress *progress;
    char name[48];
    bool interrupted;
};

static bool report_stage(void *context, double fraction, const char *status)
{
    struct stage *stage = context;
    char line[128];
    snprintf(line, sizeof line, "%s%s", stage->name, status);
    stage->interrupted |= !lh_progress_report(stage->progress, fraction, line);
    return !stage->interrupted;
}

/* The first round that has pairs tunes them all. */
static bool run_round(struct lh_mesh_ends *ends, struct stage *stage, struct lh_mesh_result *result,
                      struct lh_mesh_round *round, struct lh_error *err)
{
    const struct lh_progress progress = {report_stage, stage};
    struct lh_mesh_task *task = &result->task;
    if (task->tune && result->tuning.count == 0) {
        struct stage searching = {&progress, "tuning: "};
        if (!lh_mesh_tune(ends, task, round, &(struct lh_progress){report_stage, &searching}, &result->tuning, err))
            return false;
        if (result->tuning.count == 0)
            return true;
        task->run = lh_settings_with(&task->run, &result->tuning.workload);
    }
    return lh_round_run(ends, &task->run, round, &progress, err);
}

static bool run_rounds(struct lh_mesh_ends *ends, struct stage *stage, struct lh_mesh_result *result,
                       struct lh_error *err)
{
    size_t planned = rounds_of(result->task.pattern, ends->from.count, ends->to.count);
    result->rounds = calloc(planned, sizeof *result->rounds);
    bool going = result->rounds || lh_fail_memory(err);
    for (size_t index = 0; going && index < planned; index++) {
        struct lh_mesh_round *round = &result->rounds[result->round_count];
        if (planned > 1)
            snprintf(stage->name, sizeof stage->name, "round %zu of %zu: ", index + 1, planned);
        going = plan_round(ends, result->task.pattern, index, round, err) &&
                (round->count == 0 || run_round(ends, stage, result, round, err));
        if (going && round->count > 0)
            result->round_count++;
        else
            lh_round_free(round);
    }
    return going;
}

static void find_main_round(struct lh_mesh_result *result)
{
    struct lh_mesh_round *end = result->rounds + result->round_count;
    size_t measured = 0, least_rank = SIZE_MAX;
    double sum_bps = 0;
    for (const struct lh_mesh_round *round = result->rounds; round < end; round++) {
        measured += round->counted > 0;
        sum_bps += fmax(round->seen.evidence.goodput_bps, 0) + fmax(round->reverse_bps, 0);
    }
    result->goodput_bps = sum_bps / lh_unless_zero((double)measured);
    for (struct lh_mesh_round *round = result->rounds; round < end; round++) {
        size_t rank = 0;
        for (const struct lh_mesh_round *other = result->rounds; other < end; other++)
            rank += other->seen.evidence.goodput_bps <= round->seen.evidence.goodput_bps;
        if (rank > measured / 2 && rank < least_rank) {
            least_rank = rank;
            result->main = round;
        }
    }
}

/* A queue that stands in front of a full link leaves each pair what it gets, and no more. */
static void diagnose_pair(struct lh_mesh_pair *pair, const struct lh_mesh_round *round,
                          const struct lh_mesh_result *result)
{
    struct lh_observation seen = pair->seen;
    bool shares_full_link = !result->spread.shows_collision && round->diagnosis.verdict.limit == LH_LIMIT_LINK;
    if (pair->counted && (shares_full_link || (result->spread.shows_collision && lh_queue_stands(&seen))))
        seen.link_bps = lh_range_exactly(lh_wire_bps(&seen));
    struct lh_path_bounds path = lh_path_bounds_of(&seen, 1);
    const struct lh_path_bounds *common = &result->main->diagnosis.path;
    if (!lh_is_slow_pair(pair, round)) {
        path.window_packets = lh_range_narrow(path.window_packets, common->window_packets);
        path.max_requests = lh_range_narrow(path.max_requests, common->max_requests);
    }
    pair->verdict = lh_diagnose_on(&path, &seen, 1, 0).verdict;
}

/* What some rounds saw, as sums and at their median pairs. The first of each is the one to diagnose. */
struct sums {
    size_t count, median_count;
    struct lh_observation items[1 + TIE_TRIALS_MAX + LH_MESH_TRIALS_MAX], medians[1 + TIE_TRIALS_MAX];
};

/* Pairs that nothing shared holds up each have a limit of their own. If their rates differ, the sum fits none of those.
 */
static bool pairs_differ_by_themselves(const struct lh_mesh_round *round)
{
    const struct lh_events *events = &round->seen.evidence.events;
    return round->counted > 1 && !lh_queue_stands(&round->median->seen) &&
           !(events->losses > 0 || events->cnps > 0 || events->pause_frames > 0) &&
           round->slowest->seen.evidence.goodput_bps < LH_FULL_SHARE * round->fastest->seen.evidence.goodput_bps;
}

static struct lh_diagnosis diagnose_round(const struct lh_mesh_round *round, const struct lh_mesh_result *result,
                                          struct sums *sums)
{
    struct lh_observation *seen = &sums->items[0];
    *seen = round->seen;
    if (result->spread.shows_collision && round->counted > 0) {
        seen->link_bps = lh_range_exactly(lh_wire_bps(seen)); /* all that these QPs can reach of it */
        return lh_diagnose(seen);
    }
    seen->evidence.port_rate_bps = fmin(seen->evidence.port_rate_bps, lh_unless_zero(result->task.link_bps));
    if (result->tuning.link_bps > 0)
        seen->link_bps = lh_range_around(result->tuning.link_bps, LH_SAME_RATE);
    struct lh_diagnosis diagnosis = lh_diagnose_among(sums->items, sums->count, 0);
    bool is_full = lh_wire_bps(seen) >= LH_FULL_SHARE * fmin(seen->evidence.port_rate_bps, seen->link_bps.high);
    if (is_full || !pairs_differ_by_themselves(round))
        return diagnosis;
    sums->medians[0] = round->median->seen;
    diagnosis = lh_diagnose_among(sums->medians, sums->median_count, 0);
    diagnosis.evidence.goodput_bps = seen->evidence.goodput_bps;
    return diagnosis;
}

static bool run_trial(struct lh_mesh_ends *ends, const struct lh_workload *workload, const struct lh_progress *progress,
                      struct lh_mesh_result *result, struct sums *sums, struct lh_error *err)
{
    struct lh_run_settings settings = lh_extra_run_settings(&result->task, workload);
    struct lh_mesh_round trial;
    bool ran = lh_round_init_like(&trial, result->main, err) && lh_round_try(ends, &settings, &trial, progress, err);
    /* Loss hides what else held a trial back, unless it still gained, or a queue stood at the same rate as before. */
    double gain = lh_wire_bps(&trial.seen) / lh_wire_bps(&result->main->seen);
    bool lost = trial.seen.evidence.events.losses > 0;
    bool met_link = lost && lh_queue_stands(&trial.seen) && fabs(gain - 1) < LH_SAME_RATE;
    if (met_link)
        trial.seen.link_bps = lh_range_around(lh_wire_bps(&trial.seen), LH_SAME_RATE);
    if (ran && trial.counted == result->main->counted && (!lost || met_link || LH_FULL_SHARE * gain > 1)) {
        sums->items[sums->count++] = trial.seen;
        sums->medians[sums->median_count++] = trial.median->seen;
    }
    result->extra_runs += ran;
    lh_round_free(&trial);
    return ran;
}

/* Both ways, a queue also holds ACKs and releases them in bursts, so it can stand while the link is often idle. */
static bool try_one_way(struct lh_mesh_ends *ends, const struct lh_progress *progress, struct lh_mesh_result *result,
                        struct lh_error *err)
{
    struct lh_mesh_round *main = result->main, trial;
    struct lh_run_settings settings = lh_extra_run_settings(&result->task, &main->settings.workload);
    settings.direction = LH_RUN_FORWARD;
    bool ran = lh_round_init_like(&trial, main, err) && lh_round_try(ends, &settings, &trial, progress, err);
    if (ran && LH_FULL_SHARE * trial.seen.goodput_bps.low > main->seen.goodput_bps.high) {
        main->seen.obstacle = "One way alone gets more: ACKs wait behind the other way's data, which pacing prevents.";
        for (size_t i = 0; i < main->count; i++)
            main->pairs[i].seen.obstacle = main->seen.obstacle;
    }
    result->extra_runs += ran;
    lh_round_free(&trial);
    return ran;
}

/*
 * A third more QPs get a third more under any cap on a QP. On a full link they gain nothing, and a usual queue holds
 * the excess; but where packets are lost, they would only lose more. The same bytes in smaller messages pass a window
 * as before, but not a cap on requests.
 */
static bool break_ties(struct lh_mesh_ends *ends, const struct lh_progress *progress, struct lh_mesh_result *result,
                       struct sums *sums, struct lh_error *err)
{
    const struct lh_observation *seen = &result->main->seen;
    if (seen->evidence.events.losses > 0 || seen->obstacle)
        return true;
    if (result->task.run.direction == LH_RUN_BOTH && lh_queue_stands(seen))
        return try_one_way(ends, progress, result, err);
    struct lh_workload more_qps = result->main->settings.workload, smaller = more_qps;
    more_qps.qps = LH_MIN(more_qps.qps + (more_qps.qps + 2) / 3, LH_QPS_MAX);
    if (diagnose_round(result->main, result, sums).verdict.candidates & lh_limit_bit(LH_LIMIT_LINK) &&
        !result->task.tune && !run_trial(ends, &more_qps, progress, result, sums, err))
        return false;
    uint32_t caps = lh_limit_bit(LH_LIMIT_NIC_WINDOW) | lh_limit_bit(LH_LIMIT_SEND_QUEUE);
    if ((diagnose_round(result->main, result, sums).verdict.candidates & caps) != caps)
        return true;
    smaller.size_bytes = LH_MAX(smaller.size_bytes / 2, 1);
    smaller.depth = LH_MIN(2 * smaller.depth, LH_DEPTH_MAX);
    return run_trial(ends, &smaller, progress, result, sums, err);
}

static void diagnose(struct lh_mesh_result *result, struct sums *sums)
{
    struct lh_mesh_round *end = result->rounds + result->round_count;
    for (struct lh_mesh_round *round = result->rounds; round < end; round++)
        round->diagnosis = diagnose_round(round, result, sums);
    for (struct lh_mesh_round *round = result->rounds; round < end; round++)
        for (struct lh_mesh_pair *pair = round->pairs; pair < round->pairs + round->count; pair++) {
            const struct lh_mesh_suspect *suspect = lh_suspect_that_explains(result, pair);
            if (suspect && pair->counted)
                pair->verdict = suspect->alone.verdict;
            else
                diagnose_pair(pair, round, result);
        }
}

static bool fail_without_pairs(const struct lh_mesh_ends *ends, const struct lh_mesh_result *result,
                               struct lh_error *err)
{
    const struct lh_mesh_pair *first = &result->rounds[0].pairs[0];
    *err = first->failure;
    lh_error_prefix(err, "no pair ran; %s to %s", ends->from.names[first->from], ends->to.names[first->to]);
    return false;
}

bool lh_mesh_run(struct lh_mesh_ends *ends, const struct lh_mesh_task *task, const struct lh_progress *progress,
                 struct lh_mesh_result *result, struct lh_error *err)
{
    *result = (struct lh_mesh_result){.task = *task, .goodput_bps = LH_UNKNOWN};
    if (!lh_mesh_check_pattern(task->pattern, &ends->from, &ends->to, err))
        return false;
    struct stage stage = {progress};
    bool going = run_rounds(ends, &stage, result, err);
    if (result->round_count > 0)
        find_main_round(result);
    if (!result->main && stage.interrupted)
        return lh_fail(err, NULL, "interrupted before anything was measured");
    if (!result->main)
        return going && fail_without_pairs(ends, result, err);

    struct sums sums = {1, 1};
    for (size_t i = 0; i < result->tuning.count; i++)
        if (!result->tuning.trials[i].overflowed)
            sums.items[sums.count++] = result->tuning.trials[i].seen;
    if (going && task->investigate) {
        const struct lh_progress extra = {report_stage, &stage};
        snprintf(stage.name, sizeof stage.name, "extra run: ");
        going = lh_run_suspects_alone(ends, &extra, result, err) && lh_try_more_paths(ends, &extra, result, err) &&
                break_ties(ends, &extra, result, &sums, err);
    }
    diagnose(result, &sums);
    result->interrupted = stage.interrupted;
    return going || stage.interrupted;
}

void lh_mesh_result_free(struct lh_mesh_result *result)
{
    for (size_t i = 0; i < result->round_count; i++)
        lh_round_free(&result->rounds[i]);
    free(result->rounds);
    *result = (struct lh_mesh_result){0};
}
