/* What `bw` concludes on seeded random paths, against the truth of truth.h. */
#include "advisors/runs/run_evidence.h"
#include "advisors/runs/tie_break.h"
#include "check.h"
#include "random_path.h"
#include "truth.h"

struct outcome {
    struct lh_diagnosis alone, with_trials;

    uint32_t trials;
};

static struct outcome outcome_of(const struct lh_simulation *simulation)
{
    struct lh_port *client, *server;
    struct lh_error err;
    assert_true(lh_sim_open(&simulation->path, NULL, &client, &server, &err));
    struct lh_session *session = lh_session_open_pair(client, server, &err);
    assert_non_null(session);
    struct lh_run_result result;
    lh_session_run(session, &simulation->settings, &(struct lh_run_observer){0}, &result, &err);
    struct lh_observation seen = lh_run_observation(lh_session_facts(session), &result, LH_END_CLIENT);
    struct outcome outcome = {.alone = lh_diagnose(&seen)};
    outcome.with_trials =
        lh_break_tie(session, &simulation->settings, LH_END_CLIENT, &seen, NULL, &outcome.trials, &err);
    lh_run_result_free(&result);
    lh_session_close(session);
    return outcome;
}

/* Half have a port that is faster than the link, a third have jitter, and half have a fault or a paced sender. */
static struct trial unkind_trial(uint32_t seed)
{
    static const enum lh_limit faults[] = {
        LH_LIMIT_LOSS, LH_LIMIT_LOSS,      LH_LIMIT_CONGESTION, LH_LIMIT_PAUSE, LH_LIMIT_RECEIVER_NOT_READY,
        LH_LIMIT_LOSS, LH_LIMIT_REORDERING};
    struct trial trial = trial_draw(5000000 + seed, 32, 2000);
    trial_settle(&trial);
    const struct lh_path *path = &trial.simulation.path.path;
    if (draw_chance(&trial, 0.5)) {
        trial_add(&trial, ",port=%.0fM", ceil(path->rate_bps / 1e6 * draw(&trial, 1.5, 10)));
        if (draw_chance(&trial, 0.3))
            trial_add(&trial, ",queue=%.0f", fmax(lh_bdp_bytes(path) * draw(&trial, 0.1, 10), 16.0 * path->mtu));
    }
    if (draw_chance(&trial, 0.33))
        trial_add(&trial, ",jitter=%.0fns", ceil((double)path->rtt_ns * draw(&trial, 0.001, 0.03)));
    if (draw_chance(&trial, 0.45))
        trial_trouble(&trial, faults[seed % LH_COUNT_OF(faults)]);
    else if (draw_chance(&trial, 0.1))
        trial_add(&trial, ",adaptive=%.0fns", ceil((double)path->rtt_ns * draw(&trial, 0.1, 0.8)));
    else if (draw_chance(&trial, 0.1))
        trial.simulation.settings.rate_limit_bps = round(trial.model.goodput_bps * draw(&trial, 0.3, 1.5));
    trial_settle(&trial);
    return trial;
}

static uint32_t check_honesty(const struct trial *trial, const struct lh_verdict *verdict, uint32_t truth,
                              const char *of)
{
    if (verdict->confidence != LH_CONFIDENCE_HIGH || lh_limit_bit(verdict->limit) & truth)
        return 0;
    return trial_fault(trial, "%s is sure of %s, and the truth is %s", of, lh_limit_name(verdict->limit),
                       limit_list_of(truth).text);
}

static uint32_t check_window(const struct trial *trial, const struct lh_diagnosis *diagnosis)
{
    double found = diagnosis->evidence.path.window_packets, window = trial->simulation.path.path.window_packets;
    if (found == 0 || diagnosis->verdict.confidence != LH_CONFIDENCE_HIGH || fabs(found / window - 1) <= 0.06)
        return 0;
    return trial_fault(trial, "the window is given as %.0f packets", found);
}

TEST(bw_names_the_true_limit_on_97_paths_in_100_and_is_never_sure_of_a_wrong_one)
{
    struct seeds seeds = seeds_of(400, NULL, 0);
    uint32_t faults = 0, right = 0, right_alone = 0, sure = 0, trials = 0;
    for (uint32_t i = 0; i < seeds.count; i++) {
        struct trial trial = unkind_trial(seed_at(&seeds, i));
        uint32_t truth = truth_of(&trial.simulation).limits;
        struct outcome outcome = outcome_of(&trial.simulation);
        const struct lh_verdict *verdict = &outcome.with_trials.verdict;
        faults += check_honesty(&trial, verdict, truth, "bw") + check_window(&trial, &outcome.with_trials);
        faults += check_honesty(&trial, &outcome.alone.verdict, truth, "the run alone");
        if (lh_limit_bit(verdict->limit) & truth)
            right++;
        else if (verdict->confidence != LH_CONFIDENCE_HIGH)
            trial_fault(&trial, "a miss: %s among (%s), and the truth is %s", lh_limit_name(verdict->limit),
                        limit_list_of(verdict->candidates).text, limit_list_of(truth).text);
        right_alone += (lh_limit_bit(outcome.alone.verdict.limit) & truth) != 0;
        sure += verdict->confidence == LH_CONFIDENCE_HIGH;
        trials += outcome.trials;
    }
    print_message("%u paths: %u right, %u of them from the run alone; %u sure; %.1f extra trials a path\n", seeds.count,
                  right, right_alone, sure, (double)trials / seeds.count);
    assert_int_equal(faults, 0);
    assert_between(right, 0.97 * seeds.count, seeds.count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bw_names_the_true_limit_on_97_paths_in_100_and_is_never_sure_of_a_wrong_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
