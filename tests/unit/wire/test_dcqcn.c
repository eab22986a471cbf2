/* Expected rates are hand arithmetic on NVIDIA's description of each parameter. */
#include "check.h"
#include "core/wire/dcqcn.h"

#define US 1e3

static const struct lh_dcqcn_nic usual = {&lh_dcqcn_defaults, 100e9};

static void notify(struct lh_dcqcn *qp, struct lh_dcqcn_nic nic, double now_ns)
{
    lh_dcqcn_advance(qp, nic, now_ns);
    lh_dcqcn_on_cnp(qp, nic, now_ns);
}

TEST(the_first_cnp_halves_the_rate_and_cuts_are_4_us_apart)
{
    struct lh_dcqcn qp = {0};
    notify(&qp, usual, 0);
    notify(&qp, usual, 3 * US);
    assert_near(qp.rate_bps, 50e9, 0.001);
    notify(&qp, usual, 4 * US);
    assert_near(qp.rate_bps, 25e9, 0.02);
}

/* (1019/1024)^142 is a half. */
TEST(alpha_halves_in_142_us)
{
    struct lh_dcqcn qp = {0};
    notify(&qp, usual, 0);
    notify(&qp, usual, 142 * US);
    assert_near(qp.rate_bps, 50e9 * 0.75, 0.005);
}

TEST(cuts_in_a_row_keep_the_target_unless_it_is_clamped)
{
    struct lh_dcqcn_settings clamping = lh_dcqcn_defaults;
    clamping.clamp_tgt_rate = 1;
    struct lh_dcqcn kept = {0}, clamped = {0};
    for (int i = 0; i < 2; i++) {
        notify(&kept, usual, i * 4 * US);
        notify(&clamped, (struct lh_dcqcn_nic){&clamping, 100e9}, i * 4 * US);
    }
    assert_near(kept.target_bps, 100e9, 0);
    assert_near(clamped.target_bps, 50e9, 0.001);
}

TEST(a_stage_has_one_raise)
{
    struct lh_dcqcn qp = {0};
    notify(&qp, usual, 0);
    notify(&qp, usual, 300 * US); /* the first raise gave 75 Gb/s, which is now the target */
    double target_bps = qp.target_bps;
    assert_near(target_bps, 75e9, 0.001);
    static const double added_bps[] = {0, 5e6, 55e6, 105e6};
    for (int i = 0; i < 4; i++) {
        lh_dcqcn_advance(&qp, usual, (600 + 300 * i) * US);
        assert_near(qp.target_bps, target_bps + added_bps[i], 1e-9);
    }
    lh_dcqcn_advance(&qp, usual, 160000 * US); /* 25 Gb/s at 50 Mb/s a raise take 150 ms */
    assert_true(qp.rate_bps == 0);
}

TEST(two_mebibytes_sent_raise_the_rate_as_the_timer_does)
{
    struct lh_dcqcn qp = {0};
    notify(&qp, usual, 0);
    lh_dcqcn_on_sent(&qp, usual, 2 << 20);
    assert_near(qp.rate_bps, 75e9, 0.001);
}

TEST(a_cut_keeps_the_share_that_is_set)
{
    struct lh_dcqcn_settings gentle = lh_dcqcn_defaults;
    gentle.rpg_min_dec_fac = 95;
    struct lh_dcqcn qp = {0};
    notify(&qp, (struct lh_dcqcn_nic){&gentle, 100e9}, 0);
    assert_near(qp.rate_bps, 95e9, 1e-9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_cnp_halves_the_rate_and_cuts_are_4_us_apart),
        cmocka_unit_test(alpha_halves_in_142_us),
        cmocka_unit_test(cuts_in_a_row_keep_the_target_unless_it_is_clamped),
        cmocka_unit_test(a_stage_has_one_raise),
        cmocka_unit_test(two_mebibytes_sent_raise_the_rate_as_the_timer_does),
        cmocka_unit_test(a_cut_keeps_the_share_that_is_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
