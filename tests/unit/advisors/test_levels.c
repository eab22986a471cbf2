#include "advisors/history/levels.h"
#include "check.h"
#include "core/base/numbers.h"
#include "core/base/random.h"

enum { NIGHTS = 30, HISTORIES = 1000 };

/* A rate of 100 with a standard deviation of 5, which is `step` lower from night 20 on. */
static void make_history(struct lh_random *random, double step, struct lh_measured measured[NIGHTS])
{
    for (size_t night = 0; night < NIGHTS; night++) {
        double normal = -6;
        for (size_t i = 0; i < 12; i++)
            normal += lh_random_fraction(random);
        measured[night] = (struct lh_measured){100 + 5 * normal - (night >= 20 ? step : 0)};
    }
}

/* The night on which the decline began, or 0. */
static size_t decline_in(const struct lh_measured *measured, size_t count)
{
    struct lh_levels levels;
    assert_true(lh_levels_find(&levels, measured, count, (struct lh_tolerance){LH_UNKNOWN}, &(struct lh_error){0}));
    struct lh_decline decline = lh_levels_decline(&levels, true);
    size_t night = decline.best ? decline.since->first : 0;
    lh_levels_free(&levels);
    return night;
}

TEST(chance_alone_is_seldom_a_decline)
{
    struct lh_random random = {1};
    size_t alarms = 0;
    for (size_t i = 0; i < HISTORIES; i++) {
        struct lh_measured measured[NIGHTS];
        make_history(&random, 0, measured);
        alarms += decline_in(measured, NIGHTS) != 0;
    }
    print_message("%zu false alarms in %d histories\n", alarms, HISTORIES);
    assert_in_range(alarms, 0, HISTORIES / 50);
}

TEST(a_step_of_six_deviations_is_dated_to_the_night)
{
    struct lh_random random = {2};
    size_t dated = 0;
    for (size_t i = 0; i < HISTORIES; i++) {
        struct lh_measured measured[NIGHTS];
        make_history(&random, 30, measured);
        dated += decline_in(measured, NIGHTS) == 20;
    }
    print_message("%zu of %d steps dated to the night\n", dated, HISTORIES);
    assert_in_range(dated, HISTORIES * 9 / 10, HISTORIES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chance_alone_is_seldom_a_decline),
        cmocka_unit_test(a_step_of_six_deviations_is_dated_to_the_night),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
