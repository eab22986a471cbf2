#include "check.h"

#include "core/wire/status.h"

TEST(statuses_have_the_numbers_that_verbs_gives_them)
{
    assert_string_equal(lh_status_of(5)->name, "IBV_WC_WR_FLUSH_ERR");
    assert_string_equal(lh_status_of(10)->name, "IBV_WC_REM_ACCESS_ERR");
    assert_string_equal(lh_status_of(12)->name, "IBV_WC_RETRY_EXC_ERR");
    assert_string_equal(lh_status_of(13)->name, "IBV_WC_RNR_RETRY_EXC_ERR");
    assert_string_equal(lh_status_of(21)->name, "IBV_WC_GENERAL_ERR");
}

TEST(any_number_has_a_cause_and_a_next_step)
{
    for (uint32_t number = 0; number < 300; number++) {
        const struct lh_status *status = lh_status_of(number);
        assert_true(status->name && status->meaning && status->causes && status->remedy);
    }
    assert_contains(lh_status_of(UINT32_MAX)->name, "unknown");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statuses_have_the_numbers_that_verbs_gives_them),
        cmocka_unit_test(any_number_has_a_cause_and_a_next_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
