#include "advisors/runs/tie_break.h"

#include <stdlib.h>

#include "advisors/diagnosis/next_trial.h"
#include "advisors/runs/run_evidence.h"
#include "core/engine/latency.h"

/* Of a message with as many packets as get through between two losses, one try in three is whole. */
enum { CLEAN_TRIES = 4, LOSSY_TRIES = 12 };

/* The search for the window leaves a turn for larger messages, and one for more QPs. */
enum { KINDS_OF_STEADY_TRIAL = 2 };

/* A steady trial, and the time after which any trial is given up. */
enum { STEADY_ROUND_TRIPS = 12, PATIENT_ROUND_TRIPS = 40 };
#define STEADY_LEAST_NS (LH_NS_PER_S / 2)
#define PATIENT_LEAST_NS (3 * LH_NS_PER_S)

/* What a real host adds to one message and not to another: a cache miss, or a fetch across the bus. */
#define HOST_NOISE_NS 5e3

static void observe_message(const struct lh_session_facts *facts, const struct lh_latency *latency,
                            struct lh_timed_message *timed)
{
    const struct lh_workload *workload = &latency->settings.workload;
    double bits = 8 * (double)workload->size_bytes, tries = (double)latency->rtt_ns.count;
    timed->quickest_ns = (double)latency->rtt_ns.min;
    timed->median_ns = fmax(lh_latency_quantile_ns(latency, 0.5), timed->quickest_ns);

    struct lh_run_result run = {.settings = latency->settings, .started = true};
    run.transfers[LH_END_CLIENT] = lh_transfer_blank();
    run.transfers[LH_END_CLIENT].goodput_bps = bits / timed->quickest_ns * 1e9;
    run.transfers[LH_END_CLIENT].messages = tries;
    run.transfers[LH_END_CLIENT].longest_wait_ns = (double)latency->rtt_ns.max;
    for (enum lh_end end = 0; end < LH_END_COUNT; end++)
        run.counters[end] = latency->counters[end];
    struct lh_evidence evidence = lh_run_evidence(facts, &run, LH_END_CLIENT);
    struct lh_observation *observation = &timed->observation;
    *observation = lh_observation_of(&evidence, 0);
    observation->one_message = true;
    observation->lookalikes = lh_run_lookalikes_of_loss(&run, LH_END_CLIENT, observation, false);

    /* With fewer events than tries, one try was undisturbed. CNPs come too late for the first, and a few packets
     * pass between two pause frames. */
    const struct lh_events *events = &evidence.events;
    double packets = (double)lh_message_packets(workload->size_bytes, evidence.path.mtu);
    double recoveries = fmax(events->losses, 0) + fmax(events->reorderings, 0), pauses = fmax(events->pause_frames, 0);
    bool undisturbed = recoveries + (packets > LH_FEW_PACKETS ? pauses : 0) < tries;
    for (size_t limit = 0; limit < LH_LIMIT_COUNT; limit++)
        observation->time_share[limit] = (struct lh_range){0, undisturbed ? 0 : 1};

    /* A timer that is shorter than the path fires in every try, and its copies take their time on the wire. */
    double copies = lh_run_counted(&run.counters[LH_END_SERVER], LH_COUNTED_DUPLICATE) / tries;
    double copies_ns = copies * bits / packets / evidence.port_rate_bps * 1e9;
    if (undisturbed && events->early_resends > 0)
        observation->time_share[LH_LIMIT_EARLY_RESEND].high = fmin(copies_ns / timed->quickest_ns, 1);

    /* Jitter is in this time and in the round trip alike. They also differ by a packet that a switch stores whole. */
    double rtt_ns = (double)facts->rtt_ns;
    double paused_acks =
        fmax(lh_run_counted(&run.counters[lh_run_data_sink(&run.settings, LH_END_CLIENT)], LH_COUNTED_PAUSE), 0);
    double clean_tries = events->cnps > 0 ? 0 : tries - recoveries - pauses - paused_acks;
    double spread_ns = lh_latency_quantile_ns(latency, fmax(clean_tries, 2) / tries) - timed->quickest_ns;
    double noise_ns =
        fmax(spread_ns, 0) + fmax(timed->quickest_ns - rtt_ns, 0) / packets + (facts->virtual_time ? 0 : HOST_NOISE_NS);
    observation->rtt_ns = (struct lh_range){fmax(rtt_ns - noise_ns, 0), rtt_ns + noise_ns};
}

bool lh_time_message(struct lh_session *session, const struct lh_run_settings *settings, uint32_t tries,
                     const struct lh_progress *progress, struct lh_timed_message *timed, struct lh_error *err)
{
    struct lh_latency *latency = malloc(sizeof *latency);
    if (!latency)
        return lh_fail_memory(err);
    struct lh_run_settings counted = *settings;
    counted.iterations = tries;
    counted.duration_ns = 0;
    counted.verify = false;
    bool sent = lh_session_latency(session, &counted, 0, &(struct lh_run_observer){.progress = progress}, latency, err);
    if (sent && latency->rtt_ns.count == 0)
        sent = lh_fail(err, NULL, "the trial was stopped before a message completed");
    if (sent)
        observe_message(lh_session_facts(session), latency, timed);
    free(latency);
    return sent;
}

struct patience {
    const struct lh_progress *progress;
    int64_t until_ns;
    bool interrupted;
};

static bool is_patient(void *context, double fraction, const char *status)
{
    (void)fraction, (void)status;
    struct patience *patience = context;
    patience->interrupted |= !lh_progress_report(patience->progress, LH_UNKNOWN, "telling the limits apart");
    return !patience->interrupted && lh_clock_now_ns() < patience->until_ns;
}

static bool run_steadily(struct lh_session *session, struct lh_run_settings settings, enum lh_end poster,
                         const struct lh_progress *progress, struct lh_observation *observation, struct lh_error *err)
{
    const struct lh_session_facts *facts = lh_session_facts(session);
    settings.iterations = 0;
    settings.interval_ns = 0;
    /* TCP, under iWARP, takes many round trips to reach its rate, and the engine knows how many. */
    settings.duration_ns =
        facts->needs_cm ? 0 : LH_MAX(STEADY_ROUND_TRIPS * facts->rtt_ns, facts->virtual_time ? 0 : STEADY_LEAST_NS);
    struct lh_run_result result;
    bool ran = lh_session_run(session, &settings, &(struct lh_run_observer){.progress = progress}, &result, err);
    if (ran)
        *observation = lh_run_observation(facts, &result, poster);
    lh_run_result_free(&result);
    return ran;
}

static bool make_trial(struct lh_session *session, const struct lh_run_settings *run, enum lh_end poster,
                       const struct lh_next_trial *trial, const struct lh_progress *progress,
                       const struct lh_events *events, struct lh_observation *observation, struct lh_error *err)
{
    struct lh_run_settings settings = *run;
    settings.workload = trial->workload;
    if (trial->kind == LH_TRIAL_STEADY)
        return run_steadily(session, settings, poster, progress, observation, err);
    bool lossy = events->losses > 0 || events->reorderings > 0 || events->pause_frames > 0;
    struct lh_timed_message timed;
    if (!lh_time_message(session, &settings, lossy ? LOSSY_TRIES : CLEAN_TRIES, progress, &timed, err))
        return false;
    *observation = timed.observation;
    return true;
}

struct lh_diagnosis lh_break_tie(struct lh_session *session, const struct lh_run_settings *settings, enum lh_end poster,
                                 const struct lh_observation *seen, const struct lh_progress *progress,
                                 uint32_t *trials, struct lh_error *failure)
{
    const struct lh_session_facts *facts = lh_session_facts(session);
    bool may_time_messages = poster == LH_END_CLIENT && !facts->needs_cm;
    struct lh_observation observations[1 + LH_TIE_BREAK_TRIALS_MAX] = {*seen};
    struct lh_diagnosis diagnosis = lh_diagnose(seen);
    struct patience patience = {.progress = progress};
    for (*trials = 0; *trials < LH_TIE_BREAK_TRIALS_MAX && !settings->uc && !patience.interrupted;) {
        bool has_spare_trials = *trials + KINDS_OF_STEADY_TRIAL < LH_TIE_BREAK_TRIALS_MAX;
        struct lh_next_trial trial =
            lh_next_trial(&diagnosis, observations, 1 + *trials, may_time_messages && has_spare_trials);
        int64_t patient_ns = LH_MAX(PATIENT_ROUND_TRIPS * facts->rtt_ns * (facts->needs_cm ? 2 : 1), PATIENT_LEAST_NS);
        patience.until_ns = facts->virtual_time ? INT64_MAX : lh_clock_now_ns() + patient_ns;
        if (trial.kind == LH_TRIAL_NONE ||
            !make_trial(session, settings, poster, &trial, &(struct lh_progress){is_patient, &patience},
                        &seen->evidence.events, &observations[1 + *trials], failure))
            break;
        ++*trials;

        diagnosis = lh_diagnose_among(observations, 1 + *trials, 0);
    }
    return diagnosis;
}
