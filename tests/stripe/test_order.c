/* test_stripe_order [PROGRAMS]: a striped QP against a plain one, on seeded random programs. */
#include <stdlib.h>

#include "check.h"
#include "preload/stripe/rules.h"
#include "trial.h"

enum lh_rule lh_removed_rule = LH_RULES;

static uint64_t programs = 5000;

TEST(a_striped_qp_keeps_every_promise)
{
    uint64_t striping = 0, failing = 0;
    for (uint64_t seed = 0; seed < programs; seed++) {
        struct trial_result result = trial_run(seed);
        if (result.violation)
            fail_msg("seed %llu broke a promise: %s", (unsigned long long)seed, result.violation);
        striping += result.striped_bytes > 0;
        failing += result.failed_completions > 0;
    }
    /* Passing everything through would keep the promises too. */
    assert_between((double)striping / (double)programs, 0.5, 1);
    assert_between((double)failing / (double)programs, 0.2, 0.5);
}

TEST(the_removal_of_any_rule_is_caught)
{
    for (lh_removed_rule = 0; lh_removed_rule < LH_RULES; lh_removed_rule++) {
        uint64_t seed = 0;
        const char *violation = NULL;
        while (seed < programs && !violation)
            violation = trial_run(seed++).violation;
        if (!violation)
            fail_msg("no program noticed that rule %d was removed", lh_removed_rule);
        print_message("without rule %2d, program %3llu breaks: %s\n", lh_removed_rule, (unsigned long long)seed,
                      violation);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1)
        programs = strtoull(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_striped_qp_keeps_every_promise),
        cmocka_unit_test(the_removal_of_any_rule_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
