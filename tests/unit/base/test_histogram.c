#include "check.h"

#include "core/base/histogram.h"
#include "core/base/numbers.h"

TEST(quantiles_are_near_the_true_samples)
{
    struct lh_histogram histogram = {0};
    for (int64_t i = 1; i <= 10000; i++)
        lh_histogram_add(&histogram, i * 1000);
    assert_near(lh_histogram_quantile(&histogram, 0.5), 5e6, 0.004);
    assert_near(lh_histogram_quantile(&histogram, 0.999), 9.99e6, 0.004);
    assert_near(lh_histogram_quantile(&histogram, 1), 10e6, 0);
    assert_near(histogram.mean, 5000500, 1e-9);
}

TEST(small_jitter_on_a_long_path_is_kept)
{
    struct lh_histogram histogram = {0};
    for (int64_t i = -1; i <= 1; i++)
        lh_histogram_add(&histogram, 1000000000000 + i * 10);
    assert_near(lh_histogram_stdev(&histogram), 10, 1e-4);
}

TEST(the_extremes_fit_and_nothing_is_unknown)
{
    struct lh_histogram histogram = {0};
    assert_false(lh_known(lh_histogram_quantile(&histogram, 0.5)));
    lh_histogram_add(&histogram, -5);
    lh_histogram_add(&histogram, INT64_MAX);
    assert_int_equal(histogram.min, 0);
    assert_int_equal(histogram.buckets[LH_HISTOGRAM_BUCKETS - 1], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantiles_are_near_the_true_samples),
        cmocka_unit_test(small_jitter_on_a_long_path_is_kept),
        cmocka_unit_test(the_extremes_fit_and_nothing_is_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
