/*
 * Each trial is sized for a rate of the shared link, of which every pair takes an equal part. The rate doubles until a
 * queue stands, which shows the link's. A queue that is too shallow to stand drops packets instead: the pairs are then
 * paced, and the rate is bisected. Rates are on the wire, and of all pairs together.
 */
#include "advisors/mesh/tuning.h"

#include "advisors/mesh/sum.h"
#include "advisors/mesh/suspects.h"
#include "advisors/tune/sizing.h"

/* A pair's share of what is in flight is at least twice so many messages, so that whole ones come near enough to it. */
enum { SHARE_BURSTS = 8 };

/* Counts scatter, so only losses beyond so many times those of the light trial, and a few more, are an overflow. */
enum { LOSS_FACTOR = 3, FEW_LOSSES = 3, LIGHT_LOAD = 4 };

/* Far enough above the rate so far to tell a gain from noise, and near enough for a usual queue to hold the excess. */
#define FURTHER 1.15

struct search {
    struct lh_mesh_ends *ends;
    const struct lh_mesh_task *task;
    struct lh_mesh_round *round;
    const struct lh_progress *progress;
    struct lh_mesh_tuning *tuning;

    double aim_bps;
    double most_bps;       /* that the ports and the user allow */
    double passed_bps;     /* the most that got through with no overflow */
    double overflowed_bps; /* the least aim that overflowed though it was paced */
    double qp_bytes;       /* the most that the NIC lets one QP have in flight */
    double loss;           /* the fraction of packets that are lost whatever the load */
    uint32_t least_qps;
    bool paced;
};

struct lh_run_settings lh_settings_with(const struct lh_run_settings *settings, const struct lh_workload *workload)
{
    struct lh_run_settings changed = *settings;
    changed.workload = *workload;
    changed.workload.pacing_bps = 0;
    if (workload->pacing_bps > 0)
        changed.rate_limit_bps = fmin(workload->pacing_bps, lh_unless_zero(settings->rate_limit_bps));
    return changed;
}

static struct lh_workload size_workload(const struct search *search)
{
    const struct lh_mesh_pair *pair = search->round->median;
    const struct lh_mesh_task *mesh = search->task;
    struct lh_tune_task task = {.path = pair->seen.evidence.path,
                                .start = search->tuning->trials[0].workload,
                                .hold.size = mesh->hold_size,
                                .max_qps = pair->facts.max_qps,
                                .max_depth = LH_MIN(pair->facts.max_depth, LH_USUAL_DEPTH_MAX),
                                .max_read_depth = pair->facts.max_read_depth,
                                .max_size_bytes = LH_USUAL_SIZE_MAX_BYTES,
                                .rate_limit_bps = mesh->run.rate_limit_bps};
    double share_bps = search->aim_bps / (double)search->round->counted;
    struct lh_estimate estimate = {.task = &task,
                                   .caps = lh_path_bounds_of(NULL, 0),
                                   .path = task.path,
                                   .aim_bps = share_bps,
                                   .needs_pacing = search->paced,
                                   .burst_bytes = share_bps / 8e9 * (double)task.path.rtt_ns /
                                                  LH_MAX(SHARE_BURSTS, 2 * search->least_qps),
                                   .most_qp_bytes = search->qp_bytes};
    estimate.path.rate_bps = fmin(search->aim_bps, pair->seen.evidence.port_rate_bps);
    estimate.path.loss = search->loss;
    estimate.results.items[0].seen = &pair->seen.evidence;
    task.start.qps = LH_MAX(task.start.qps, search->least_qps);
    return lh_size_workload(&estimate);
}

static bool has_overflowed(const struct search *search, const struct lh_observation *seen)
{
    const struct lh_events *events = &seen->evidence.events;
    bool held_back = events->cnps > 0 && lh_wire_bps(seen) < LH_FULL_SHARE * search->aim_bps;
    return held_back || events->losses > LOSS_FACTOR * search->loss * events->data_packets + FEW_LOSSES;
}

/* `*trial` is NULL if no pair ran. */
static bool run_trial(struct search *search, const struct lh_workload *workload, struct lh_mesh_trial **trial,
                      struct lh_error *err)
{
    struct lh_run_settings settings = lh_settings_with(&search->task->run, workload);
    struct lh_mesh_round *round = search->round;
    *trial = NULL;
    if (!lh_round_try(search->ends, &settings, round, search->progress, err))
        return false;
    if (round->counted == 0)
        return true;
    *trial = &search->tuning->trials[search->tuning->count++];
    **trial = (struct lh_mesh_trial){round->settings.workload, round->seen, has_overflowed(search, &round->seen)};
    (*trial)->workload.pacing_bps = workload->pacing_bps;
    return true;
}

/* A QP that had much less in flight than it posted, with nothing to hold it back, has met a cap of the NIC. */
static bool learn_qp_cap(struct search *search, const struct lh_mesh_trial *trial)
{
    const struct lh_observation *seen = &search->round->median->seen;
    const struct lh_evidence *pair = &seen->evidence;
    double bytes = pair->goodput_bps / 8e9 * fmax(pair->loaded_rtt_ns, (double)pair->path.rtt_ns);
    if (bytes * LH_HEADROOM >= LH_FULL_SHARE * lh_outstanding_bytes(&trial->workload) || pair->events.losses > 0 ||
        pair->events.pause_frames > 0 || pair->events.cnps > 0 || seen->obstacle ||
        pair->goodput_bps >= LH_FULL_SHARE * pair->rate_limit_bps ||
        lh_wire_bps(seen) >= LH_FULL_SHARE * pair->port_rate_bps)
        return false;
    search->qp_bytes = fmin(search->qp_bytes, (1 + LH_SAME_RATE) * bytes / trial->workload.qps);
    return true;
}

/* After a trial that did not overflow. False if there is no more to learn. */
static bool aim_after_passing(struct search *search, const struct lh_mesh_trial *trial)
{
    double wire_bps = lh_wire_bps(&trial->seen), before_bps = search->passed_bps, *link_bps = &search->tuning->link_bps;
    bool capped = learn_qp_cap(search, trial);
    search->passed_bps = fmax(before_bps, wire_bps);
    double reached_bps = wire_bps / (1 - LH_SAME_RATE);
    bool held_up = lh_queue_stands(&trial->seen) || trial->seen.evidence.events.pause_frames > 0;
    if (reached_bps >= search->most_bps || (held_up && reached_bps < search->aim_bps && *link_bps == 0)) {
        search->paced &= *link_bps > 0 || !held_up; /* a queue that can stand may hold the first burst too */
        search->aim_bps = *link_bps = search->passed_bps;
        return true;
    }
    if (*link_bps > 0) { /* slow hosts leave part of their share to the others */
        search->aim_bps *= capped ? 1 : *link_bps / wire_bps;
        return reached_bps < *link_bps;
    }
    if (!lh_known(search->aim_bps)) {
        search->aim_bps = search->task->link_bps > 0 ? search->most_bps : fmin(2 * wire_bps, search->most_bps);
        return true;
    }
    if (capped)
        return true;
    if (search->aim_bps >= search->most_bps) { /* the same, where the ports are the limit */
        search->aim_bps *= search->most_bps / wire_bps;
        return (1 - LH_SAME_RATE) * wire_bps > before_bps;
    }
    bool gained = LH_FULL_SHARE * wire_bps > before_bps || wire_bps > LH_FULL_SHARE * search->aim_bps;
    search->aim_bps = fmin(2 * search->aim_bps, search->most_bps);
    return gained;
}

/* Chooses the next aim. False if there is no more to learn. */
static bool learn(struct search *search, const struct lh_mesh_trial *trial)
{
    if (!trial->overflowed && !aim_after_passing(search, trial))
        return false;
    if (trial->overflowed && search->paced)
        search->overflowed_bps = search->aim_bps;
    if (!lh_known(search->aim_bps))
        search->aim_bps = lh_wire_bps(&trial->seen);
    search->paced |= trial->overflowed;
    if (search->aim_bps < search->overflowed_bps)
        return true;
    double low_bps = fmax(search->passed_bps, search->overflowed_bps / 4);
    search->aim_bps = sqrt(low_bps * search->overflowed_bps);
    if (search->overflowed_bps > (1 + 2 * LH_SAME_RATE) * low_bps)
        return true;
    search->tuning->link_bps = low_bps;
    return false;
}

/* Loss that stays when the pairs send far less than they got through is the link's own. */
static bool measure_own_loss(struct search *search, const struct lh_mesh_trial *first, struct lh_error *err)
{
    search->aim_bps = lh_wire_bps(&first->seen) / LIGHT_LOAD;
    search->paced = true;
    struct lh_workload workload = size_workload(search);
    struct lh_mesh_trial *light;
    if (!run_trial(search, &workload, &light, err))
        return false;
    search->paced = false;
    if (light) {
        search->loss = light->seen.evidence.path.loss;
        light->overflowed = false;
        search->passed_bps = lh_wire_bps(&light->seen);
        search->aim_bps = lh_wire_bps(&first->seen);
    }
    return true;
}

static bool was_tried(const struct lh_mesh_tuning *tuning, const struct lh_workload *workload)
{
    for (const struct lh_mesh_trial *trial = tuning->trials; trial < tuning->trials + tuning->count; trial++) {
        const struct lh_workload *tried = &trial->workload;
        if (tried->qps == workload->qps && tried->depth == workload->depth &&
            tried->size_bytes == workload->size_bytes && tried->pacing_bps == workload->pacing_bps)
            return true;
    }
    return false;
}

static bool climb(struct search *search, struct lh_error *err)
{
    for (bool goes_on = true; goes_on && search->tuning->count < LH_MESH_TRIALS_MAX && search->round->counted > 0;) {
        struct lh_workload workload = size_workload(search);
        struct lh_mesh_trial *trial;
        if (was_tried(search->tuning, &workload))
            break;
        if (!run_trial(search, &workload, &trial, err))
            return false;
        goes_on = trial && learn(search, trial);
    }
    return true;
}

/* What few QPs fill may be only some members of the link. If many more get further, the search goes on with those. */
static bool climb_on_more_paths(struct search *search, struct lh_error *err)
{
    const struct lh_mesh_round *round = search->round;
    struct lh_mesh_tuning *tuning = search->tuning;
    if (round->counted == 0 || tuning->count == LH_MESH_TRIALS_MAX || search->passed_bps == 0 ||
        search->passed_bps >= LH_FULL_SHARE * search->most_bps)
        return true;
    search->aim_bps = fmin(search->passed_bps * FURTHER, search->most_bps);
    const struct lh_evidence *pair = &round->median->seen.evidence;
    double least_message_bytes = search->task->hold_size ? (double)pair->workload.size_bytes : pair->path.mtu;
    double messages = search->aim_bps / 8e9 * (double)pair->path.rtt_ns / least_message_bytes; /* a QP needs one */
    search->least_qps = lh_to_u32(ceil(fmin(LH_SPREAD_QPS, messages) / (double)round->counted));
    if (search->least_qps < 2 * pair->workload.qps)
        return true;
    struct lh_workload workload = size_workload(search);
    struct lh_mesh_trial *trial;
    if (!run_trial(search, &workload, &trial, err))
        return false;
    if (!trial || LH_FULL_SHARE * lh_wire_bps(&trial->seen) < search->passed_bps)
        return true;
    tuning->link_bps = 0;
    search->overflowed_bps = INFINITY;
    return !learn(search, trial) || climb(search, err);
}

/* Of those that got as much as any, the one with the least in flight. One that overflowed must be far ahead. */
static size_t best_trial(const struct lh_mesh_tuning *tuning)
{
    double scores[LH_MESH_TRIALS_MAX], top = 0, least_bytes = INFINITY;
    for (size_t i = 0; i < tuning->count; i++) {
        scores[i] = tuning->trials[i].seen.evidence.goodput_bps / (tuning->trials[i].overflowed ? M_SQRT2 : 1);
        top = fmax(top, scores[i]);
    }
    size_t best = 0;
    for (size_t i = 0; i < tuning->count; i++)
        if (scores[i] >= (1 - LH_SAME_RATE) * top && lh_outstanding_bytes(&tuning->trials[i].workload) < least_bytes) {
            least_bytes = lh_outstanding_bytes(&tuning->trials[i].workload);
            best = i;
        }
    return best;
}

bool lh_mesh_tune(struct lh_mesh_ends *ends, const struct lh_mesh_task *task, struct lh_mesh_round *round,
                  const struct lh_progress *progress, struct lh_mesh_tuning *tuning, struct lh_error *err)
{
    struct lh_mesh_task short_task = *task;
    short_task.run = lh_extra_run_settings(task, &task->run.workload);
    if (task->run.direction == LH_RUN_BOTH)
        short_task.run.direction = LH_RUN_FORWARD;
    struct search search = {ends,
                            &short_task,
                            round,
                            progress,
                            tuning,
                            .aim_bps = INFINITY,
                            .overflowed_bps = INFINITY,
                            .qp_bytes = INFINITY};
    struct lh_mesh_trial *trial;
    if (!run_trial(&search, &task->run.workload, &trial, err))
        return false;
    if (!trial)
        return true;
    const struct lh_evidence *sum = &trial->seen.evidence;
    double limit_bps = sum->rate_limit_bps * lh_wire_factor(&sum->path, &sum->workload);
    search.most_bps = fmin(fmin(sum->port_rate_bps, lh_unless_zero(task->link_bps)), fmin(limit_bps, LH_RATE_MAX_BPS));

    bool goes_on = sum->goodput_bps > 0;
    if (goes_on && trial->overflowed && sum->events.losses > 0) {
        if (!measure_own_loss(&search, trial, err))
            return false;
        trial->overflowed = has_overflowed(&search, &trial->seen);
        goes_on = round->counted > 0;
    } else {
        goes_on = goes_on && learn(&search, trial);
    }
    if (goes_on && !(climb(&search, err) && climb_on_more_paths(&search, err)))
        return false;
    tuning->best = best_trial(tuning);
    /* Both ways, ACKs wait behind the other direction's data and come in bursts, unless pacing keeps the queues empty.
     */
    const struct lh_mesh_trial *best = &tuning->trials[tuning->best];
    tuning->workload = best->workload;
    if (task->run.direction == LH_RUN_BOTH && round->counted > 0)
        tuning->workload.pacing_bps = (1 - LH_SAME_RATE) * best->seen.evidence.goodput_bps / (double)round->counted;
    return true;
}
