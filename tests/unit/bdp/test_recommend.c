#include "check.h"

#include "bdp/ways.h"
#include "core/base/numbers.h"
#include "core/base/random.h"

static const struct lh_path stalled = {
    .rate_bps = 40e9, .rtt_ns = 5 * LH_NS_PER_MS, .mtu = 1024, .window_packets = 512, .ack_every = 16};
static const struct lh_workload usual = {.size_bytes = 65536, .depth = 128, .qps = 1, .read_depth = 16};

TEST(a_window_binds_until_enough_qps_fill_the_link)
{
    struct lh_workload workload = usual;
    struct lh_prediction one = lh_model_predict(&stalled, &workload);
    assert_near(one.goodput_bps, 512 * 1024 * 8 / 5e-3, 0.002);
    assert_int_equal(one.limit, LH_LIMIT_NIC_WINDOW);
    assert_int_equal(one.next, LH_CEILING_SEND_QUEUE);

    workload.qps = 64;
    assert_near(lh_model_predict(&stalled, &workload).goodput_bps, 37.03e9, 0.001);
    assert_int_equal(lh_model_predict(&stalled, &workload).limit, LH_LIMIT_LINK);
}

TEST(one_message_at_a_time_rounds_up_to_whole_windows)
{
    /* 600 packets take two round trips, though either cap alone would let 512 or more through in one. */
    struct lh_workload workload = {.size_bytes = 600 << 10, .depth = 1, .qps = 1};
    assert_near(lh_model_predict(&stalled, &workload).goodput_bps, 600 * 1024 * 8 / 10e-3, 0.005);
}

TEST(go_back_n_pays_a_round_trip_for_each_loss)
{
    /* 10,000 packets of 3.34 us between losses, then 100 ms of waste. */
    struct lh_path path = {.rate_bps = 10e9, .rtt_ns = 100 * LH_NS_PER_MS, .mtu = 4096, .loss = 1e-4};
    struct lh_workload workload = {.size_bytes = 1 << 20, .depth = 1024, .qps = 1};
    struct lh_prediction prediction = lh_model_predict(&path, &workload);
    assert_near(prediction.goodput_bps, 1e4 * 4096 * 8 / 133.4e-3, 0.005);
    assert_int_equal(prediction.limit, LH_LIMIT_LOSS);

    path.recovery = LH_RECOVERY_SELECTIVE;
    assert_int_equal(lh_model_predict(&path, &workload).limit, LH_LIMIT_LINK);
}

TEST(a_missing_round_trip_predicts_nothing)
{
    assert_false(lh_known(lh_model_predict(&(struct lh_path){.rate_bps = 1e9, .mtu = 1024}, &usual).goodput_bps));
}

TEST(the_ways_are_ranked_by_cost)
{
    struct lh_way ways[LH_WAY_COUNT];
    assert_int_equal(lh_ways_to_fill(&stalled, &usual, ways), 3);
    assert_int_equal(ways[0].kind, LH_WAY_MORE_QPS);
    assert_between(ways[0].plan.workload.qps, 44, 45);
    assert_int_equal(ways[1].kind, LH_WAY_LARGER_MTU);
    assert_int_equal(ways[1].plan.workload.qps, 12);
    assert_int_equal(ways[2].kind, LH_WAY_LARGER_WINDOW);
    assert_int_equal(ways[2].plan.path.window_packets, 32768);
    assert_near(lh_window_needed_packets(&stalled, &usual), 25e6 / 1106.25, 0.01);
}

TEST(reads_get_larger_before_they_get_more_qps)
{
    struct lh_path path = stalled;
    path.window_packets = 0;
    struct lh_workload reads = usual;
    reads.op = LH_OP_READ;
    struct lh_plan plan = lh_recommend(&path, &reads, NULL);
    assert_int_equal(plan.workload.qps, 1);
    assert_int_equal(plan.workload.size_bytes, 2 << 20);
}

TEST(a_recommendation_fills_the_link_with_no_qp_to_spare)
{
    struct lh_random random = {2};
    for (int i = 0; i < 300; i++) {
        struct lh_path path = stalled;
        path.rate_bps = 1e9 * pow(400, lh_random_fraction(&random));
        path.rtt_ns = llround(2e4 * pow(1000, lh_random_fraction(&random)));
        path.window_packets = 128 + (uint32_t)(lh_random_next(&random) % 2000);
        struct lh_plan plan = lh_recommend(&path, &usual, NULL);
        assert_true(plan.fills_link);
        assert_int_equal(plan.prediction.limit, LH_LIMIT_LINK);
        if (plan.workload.qps > 1)
            assert_false(lh_recommend(&path, &usual, &(struct lh_bounds){.max_qps = plan.workload.qps - 1}).fills_link);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_binds_until_enough_qps_fill_the_link),
        cmocka_unit_test(one_message_at_a_time_rounds_up_to_whole_windows),
        cmocka_unit_test(go_back_n_pays_a_round_trip_for_each_loss),
        cmocka_unit_test(a_missing_round_trip_predicts_nothing),
        cmocka_unit_test(the_ways_are_ranked_by_cost),
        cmocka_unit_test(reads_get_larger_before_they_get_more_qps),
        cmocka_unit_test(a_recommendation_fills_the_link_with_no_qp_to_spare),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
