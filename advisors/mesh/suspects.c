#include "advisors/mesh/suspects.h"

#include <string.h>

#include "advisors/mesh/sum.h"
#include "advisors/mesh/tuning.h"

/* Three QPs on one member, beside two on another, get two thirds as much. One queue shares far more evenly. */
#define SLOW_SHARE 0.75

/* So much in flight makes a queue that shows, and that a usual buffer holds. */
#define CALM_ROUND_TRIPS 1.3

enum { SPREAD_LEAST_FACTOR = 4, SPREAD_MESSAGES = 4 };

static double goodput_of(const struct lh_mesh_pair *pair)
{
    return pair->seen.evidence.goodput_bps;
}

bool lh_is_slow_pair(const struct lh_mesh_pair *pair, const struct lh_mesh_round *round)
{
    return pair->counted && goodput_of(pair) < SLOW_SHARE * goodput_of(round->upper_quartile);
}

static bool has_slow_end(const struct lh_mesh_suspect *suspect, const struct lh_mesh_pair *pair)
{
    return (suspect->from_is_slow && suspect->pair->from == pair->from) ||
           (suspect->to_is_slow && suspect->pair->to == pair->to);
}

const struct lh_mesh_suspect *lh_suspect_that_explains(const struct lh_mesh_result *result,
                                                       const struct lh_mesh_pair *pair)
{
    for (const struct lh_mesh_suspect *suspect = result->suspects; suspect < result->suspects + result->suspect_count;
         suspect++)
        if (has_slow_end(suspect, pair) || (suspect->pair == pair && suspect->slow_alone))
            return suspect;
    return NULL;
}

struct lh_run_settings lh_extra_run_settings(const struct lh_mesh_task *task, const struct lh_workload *workload)
{
    struct lh_run_settings settings = lh_settings_with(&task->run, workload);
    settings.duration_ns = 0;
    return settings;
}

/* `seen` is blank if the pair failed, or would be an end and itself. */
static bool run_alone(struct lh_mesh_ends *ends, uint32_t from, uint32_t to, const struct lh_progress *progress,
                      struct lh_mesh_result *result, struct lh_observation *seen, struct lh_error *err)
{
    *seen = lh_observation_blank(LH_ORIGIN_RUN);
    if (strcmp(ends->from.names[from], ends->to.names[to]) == 0)
        return true;
    struct lh_run_settings settings = lh_extra_run_settings(&result->task, &result->task.run.workload);
    struct lh_mesh_round round;
    if (!lh_round_init(&round, 1, err))
        return false;
    round.pairs[0].from = from;
    round.pairs[0].to = to;
    bool ran = lh_round_run(ends, &settings, &round, progress, err);
    if (ran)
        *seen = round.pairs[0].seen;
    result->extra_runs += ran;
    lh_round_free(&round);
    return ran;
}

static bool examine(struct lh_mesh_ends *ends, struct lh_mesh_pair *pair, const struct lh_mesh_round *round,
                    const struct lh_progress *progress, struct lh_mesh_result *result, struct lh_error *err)
{
    struct lh_mesh_suspect suspect = {pair, goodput_of(round->upper_quartile)};
    double slow_bps = SLOW_SHARE * suspect.others_bps;
    struct lh_observation alone;
    if (!run_alone(ends, pair->from, pair->to, progress, result, &alone, err))
        return false;
    pair->alone_bps = alone.evidence.goodput_bps;
    suspect.alone = lh_diagnose(&alone);
    suspect.slow_alone = pair->alone_bps < slow_bps;

    const struct lh_mesh_pair *good = round->fastest;
    if (suspect.slow_alone) {
        struct lh_observation with_sender = alone, with_receiver = alone;
        if ((good->to != pair->to && !run_alone(ends, pair->from, good->to, progress, result, &with_sender, err)) ||
            !run_alone(ends, good->from, pair->to, progress, result, &with_receiver, err))
            return false;
        suspect.from_is_slow = with_sender.evidence.goodput_bps < slow_bps;
        suspect.to_is_slow = with_receiver.evidence.goodput_bps < slow_bps;
    }
    result->suspects[result->suspect_count++] = suspect;
    return true;
}

static bool was_examined(const struct lh_mesh_result *result, const struct lh_mesh_pair *pair)
{
    for (size_t i = 0; i < result->suspect_count; i++)
        if (result->suspects[i].pair == pair || has_slow_end(&result->suspects[i], pair))
            return true;
    return false;
}

static bool has_sound_ends(const struct lh_mesh_result *result, const struct lh_mesh_pair *pair)
{
    bool from_is_sound = false, to_is_sound = false;
    for (const struct lh_mesh_suspect *suspect = result->suspects; suspect < result->suspects + result->suspect_count;
         suspect++) {
        from_is_sound |= suspect->pair->from == pair->from && !suspect->from_is_slow;
        to_is_sound |= suspect->pair->to == pair->to && !suspect->to_is_slow;
    }
    return from_is_sound && to_is_sound;
}

/* The slowest first; but before any whose ends have both been cleared, one that may show a slow host. */
static bool goes_before(const struct lh_mesh_result *result, const struct lh_mesh_pair *pair,
                        const struct lh_mesh_pair *other)
{
    bool sound = has_sound_ends(result, pair);
    return sound == has_sound_ends(result, other) ? goodput_of(pair) < goodput_of(other) : !sound;
}

bool lh_run_suspects_alone(struct lh_mesh_ends *ends, const struct lh_progress *progress, struct lh_mesh_result *result,
                           struct lh_error *err)
{
    for (;;) {
        struct lh_mesh_pair *slowest = NULL;
        const struct lh_mesh_round *its_round = NULL;

        for (const struct lh_mesh_round *round = result->rounds; round < result->rounds + result->round_count; round++)
            for (struct lh_mesh_pair *pair = round->pairs; pair < round->pairs + round->count; pair++) {
                if (lh_is_slow_pair(pair, round) && !was_examined(result, pair) &&
                    (!slowest || goes_before(result, pair, slowest))) {
                    slowest = pair;
                    its_round = round;
                }
            }
        if (!slowest || result->suspect_count == LH_MESH_SUSPECTS_MAX)
            return true;
        if (!examine(ends, slowest, its_round, progress, result, err))
            return false;
    }
}

/* All that passes one queue waits about as long, and loses about as much. */
static bool meets_another_queue(const struct lh_observation *slow, const struct lh_observation *fast)
{
    double extra_ns = (slow->evidence.loaded_rtt_ns - (double)slow->evidence.path.rtt_ns) -
                      (fast->evidence.loaded_rtt_ns - (double)fast->evidence.path.rtt_ns);
    return extra_ns > (1 - LH_FULL_SHARE) * fast->evidence.loaded_rtt_ns && !(fast->evidence.events.losses > 0);
}

static bool is_on_a_slow_host(const struct lh_mesh_result *result, const struct lh_mesh_pair *pair)
{
    const struct lh_mesh_suspect *suspect = lh_suspect_that_explains(result, pair);
    return suspect && has_slow_end(suspect, pair);
}

/* As much in flight as the median pair had, by Little's law. */
static struct lh_workload spread_workload(const struct lh_mesh_round *round)
{
    const struct lh_evidence *median = &round->median->seen.evidence;
    struct lh_workload workload = median->workload;
    uint32_t factor = LH_MAX(LH_SPREAD_QPS / round->seen.evidence.workload.qps, SPREAD_LEAST_FACTOR);
    workload.qps = LH_MIN(workload.qps * factor, LH_QPS_MAX);
    double qp_bytes =
        median->goodput_bps / 8e9 * fmax(median->loaded_rtt_ns, (double)median->path.rtt_ns) / workload.qps;
    while (qp_bytes < SPREAD_MESSAGES * (double)workload.size_bytes && workload.size_bytes / 2 >= median->path.mtu)
        workload.size_bytes /= 2;
    double messages = qp_bytes / (double)workload.size_bytes;
    workload.depth = LH_MAX(lh_to_u32(rint(messages)), 1);
    workload.qps = LH_MIN(LH_MAX(lh_to_u32(rint(workload.qps * messages / workload.depth)), 1), LH_QPS_MAX);
    if (workload.op == LH_OP_READ)
        workload.read_depth = LH_MIN(workload.depth, workload.read_depth);
    return workload;
}

static bool run_like_main(struct lh_mesh_ends *ends, const struct lh_workload *workload,
                          const struct lh_progress *progress, struct lh_mesh_result *result,
                          struct lh_mesh_round *round, struct lh_error *err)
{
    struct lh_run_settings settings = lh_extra_run_settings(&result->task, workload);
    bool ran = lh_round_init_like(round, result->main, err) && lh_round_run(ends, &settings, round, progress, err);
    result->extra_runs += ran;
    return ran;
}

/* Whether few QPs fell short of any rate that the link is known to have. */
static bool may_have_room(const struct lh_mesh_result *result)
{
    const struct lh_observation *sum = &result->main->seen;
    double known_bps = fmin(sum->evidence.port_rate_bps, lh_unless_zero(result->task.link_bps));
    return sum->evidence.workload.qps < LH_SPREAD_QPS && !(lh_wire_bps(sum) >= LH_FULL_SHARE * known_bps);
}

static bool only_meets_a_queue(const struct lh_mesh_result *result, const struct lh_mesh_round *round)
{
    bool queue_stands = false;
    for (const struct lh_mesh_pair *pair = round->pairs; pair < round->pairs + round->count; pair++)
        queue_stands |= pair->counted && !is_on_a_slow_host(result, pair) && lh_queue_stands(&pair->seen);
    return queue_stands && !(round->seen.evidence.events.losses > 0);
}

static bool spread(struct lh_mesh_ends *ends, const struct lh_mesh_round *few, bool queues_differ,
                   const struct lh_progress *progress, struct lh_mesh_result *result, struct lh_error *err)
{
    struct lh_workload workload = spread_workload(few);
    struct lh_mesh_round trial;
    bool ran = run_like_main(ends, &workload, progress, result, &trial, err);
    if (ran && trial.counted == few->counted) {
        bool evened = queues_differ;
        for (const struct lh_mesh_pair *pair = trial.pairs; pair < trial.pairs + trial.count; pair++)
            evened &= !lh_is_slow_pair(pair, &trial) || is_on_a_slow_host(result, pair);
        bool gained = LH_FULL_SHARE * trial.seen.goodput_bps.low > few->seen.goodput_bps.high;
        result->spread = (struct lh_mesh_spread){workload, trial.seen.evidence.goodput_bps, lh_round_fairness(&trial),
                                                 few->seen.evidence.goodput_bps, .shows_collision = gained || evened};
    }
    lh_round_free(&trial);
    return ran;
}

/* Where packets are lost, more QPs gain on any link. So they are held against the same QPs with less in flight. */
static bool spread_after_overflow(struct lh_mesh_ends *ends, const struct lh_progress *progress,
                                  struct lh_mesh_result *result, struct lh_error *err)
{
    const struct lh_evidence *sum = &result->main->seen.evidence;
    struct lh_workload workload = result->main->settings.workload;
    double bytes = CALM_ROUND_TRIPS * sum->goodput_bps / 8e9 * (double)sum->path.rtt_ns;
    uint32_t depth = lh_to_u32(fmax(bytes / sum->workload.qps / (double)workload.size_bytes, 0));
    if (depth == 0 || depth >= workload.depth)
        return true;
    workload.depth = depth;
    struct lh_mesh_round calm;
    bool ran = run_like_main(ends, &workload, progress, result, &calm, err);
    if (ran && calm.counted == result->main->counted && only_meets_a_queue(result, &calm))
        ran = spread(ends, &calm, false, progress, result, err);
    lh_round_free(&calm);
    return ran;
}

bool lh_try_more_paths(struct lh_mesh_ends *ends, const struct lh_progress *progress, struct lh_mesh_result *result,
                       struct lh_error *err)
{
    const struct lh_mesh_round *main = result->main;
    bool queues_differ = false;
    for (const struct lh_mesh_pair *pair = main->pairs; pair < main->pairs + main->count; pair++)
        queues_differ |= lh_is_slow_pair(pair, main) && !is_on_a_slow_host(result, pair) &&
                         meets_another_queue(&pair->seen, &main->fastest->seen);
    if (queues_differ || (may_have_room(result) && only_meets_a_queue(result, main)))
        return spread(ends, main, queues_differ, progress, result, err);
    return !(may_have_room(result) && main->seen.evidence.events.losses > 0) ||
           spread_after_overflow(ends, progress, result, err);
}
