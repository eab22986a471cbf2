/* The model and the simulator were written apart, so each checks the other; and both check the verdict of a run. */
#include "check.h"
#include "core/base/numbers.h"
#include "random_path.h"

TEST(without_loss_they_agree_within_5_percent_and_a_run_names_a_true_limit)
{
    static const uint32_t hard[] = {3771, 4885, 6858};
    struct seeds seeds = seeds_of(400, hard, LH_COUNT_OF(hard));
    uint32_t count = seeds.count, faults = 0, decided = 0;
    double error_sum = 0, worst_error = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t seed = seed_at(&seeds, i);
        struct trial trial = trial_draw(seed, 8, 4000);
        if (seed % 3 == 0)
            trial_add_queue(&trial);
        trial_settle(&trial);
        struct lh_simulated simulated;
        if (trial_run(&trial, &simulated)) {
            faults++;
            continue;
        }
        double error = trial.model.goodput_bps / simulated.evidence.goodput_bps - 1;
        if (!(fabs(error) <= 0.05))
            faults += trial_fault(&trial, "the model is off by %+.1f%%", 100 * error);
        faults += trial_check_verdict(&trial, simulated.evidence.goodput_bps, &simulated.verdict);
        decided += simulated.verdict.limit != LH_LIMIT_UNKNOWN;
        error_sum += fabs(error);
        worst_error = fmax(worst_error, fabs(error));
    }
    print_message("%u paths: the model's error is %.2f%% on average and %.1f%% at worst; %u runs name a limit\n", count,
                  100 * error_sum / count, 100 * worst_error, decided);
    assert_int_equal(faults, 0);
    assert_between(decided, 0.8 * count, count);
}

TEST(a_run_on_a_troubled_path_names_a_true_limit)
{
    /* Counters cannot tell reordering from loss, so that is left to captures. */
    static const enum lh_limit troubles[] = {LH_LIMIT_CONGESTION, LH_LIMIT_PAUSE, LH_LIMIT_LOSS,
                                             LH_LIMIT_RECEIVER_NOT_READY};
    static const uint32_t hard[] = {7418, 7737};
    struct seeds seeds = seeds_of(120, hard, LH_COUNT_OF(hard));
    uint32_t count = seeds.count, faults = 0, named = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t seed = seed_at(&seeds, i);
        struct trial trial = trial_draw(1000000 + seed, 32, 1000);
        trial_trouble(&trial, troubles[seed % LH_COUNT_OF(troubles)]);
        trial_settle(&trial);
        struct lh_simulated simulated;
        if (trial_run(&trial, &simulated)) {
            faults++;
            continue;
        }
        faults += trial_check_verdict(&trial, simulated.evidence.goodput_bps, &simulated.verdict);
        named += simulated.verdict.limit == trial.trouble;
    }
    print_message("%u troubled paths: %u runs name the trouble\n", count, named);
    assert_int_equal(faults, 0);
    assert_between(named, 0.3 * count, count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_loss_they_agree_within_5_percent_and_a_run_names_a_true_limit),
        cmocka_unit_test(a_run_on_a_troubled_path_names_a_true_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
