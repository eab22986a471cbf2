/* Loss and reordering by Soft-RoCE's counters. Most figures are from the lab, at 100 Mb/s and 50 ms. */
#include "check.h"

#include "advisors/diagnosis/diagnosis.h"
#include "advisors/runs/run_evidence.h"

struct lab_run {
    uint32_t qps;
    double goodput_mbps, margin_mbps, messages, longest_wait_ms;
    uint64_t gaps, go_backs, duplicates;
};

/* Three seconds of WRITEs of 256 packets. */
static struct lh_observation observed(struct lab_run run)
{
    static struct lh_session_facts facts = {.rtt_ns = 50055872};
    for (enum lh_end end = 0; end < LH_END_COUNT; end++)
        facts.ends[end].host =
            (struct lh_host_facts){.software = 1, .member_rate_bps = LH_UNKNOWN, .pcie_goodput_bps = LH_UNKNOWN};
    static struct lh_run_result result;
    result = (struct lh_run_result){.settings = {.workload = {.size_bytes = 256 << 10, .depth = 128, .qps = run.qps},
                                                 .mtu = 1024,
                                                 .ack_timeout = 17},
                                    .started = true};
    struct lh_transfer *transfer = &result.transfers[LH_END_CLIENT];
    *transfer = lh_transfer_blank();
    transfer->goodput_bps = run.goodput_mbps * 1e6;
    transfer->margin_bps = run.margin_mbps * 1e6;
    transfer->steady = true;
    transfer->elapsed_ns = 3e9;
    transfer->messages = run.messages;
    transfer->loaded_rtt_ns = (double)facts.rtt_ns;
    transfer->longest_wait_ns = run.longest_wait_ms * 1e6;
    lh_counters_add(&result.counters[LH_END_CLIENT], "rcvd_seq_err", run.gaps);
    lh_counters_add(&result.counters[LH_END_CLIENT], "completer_retry_err", run.go_backs);
    lh_counters_add(&result.counters[LH_END_SERVER], "out_of_seq_request", run.gaps);
    lh_counters_add(&result.counters[LH_END_SERVER], "duplicate_request", run.duplicates);
    return lh_run_observation(&facts, &result, LH_END_CLIENT);
}

static const struct lab_run lost_nak = {1, 6.1, 4.7, 9, 773, 21, 24, 60},
                            lost_nak_unseen = {1, 6.1, 4.7, 9, 1326, 11, 10, 47},
                            no_duplicates = {1, 5.0, 4.0, 7, 1318, 12, 11, 0},
                            reordered = {1, 6.1, 6.6, 9, 1355, 31, 29, 2912},
                            reordered_with_few_duplicates = {1, 1.0, 0.9, 2, 2500, 14, 17, 11};

/* What trials can show of the path amid such loss: the link's rate, and a window of at least 129. */
static enum lh_limit limit_of(const struct lh_observation *observations, size_t count)
{
    struct lh_path_bounds path = {{129, INFINITY}, {32, INFINITY}, {99e6, 101e6}};
    return lh_diagnose_on(&path, observations, count, 0).verdict.limit;
}

TEST(timeouts_that_the_counters_miss_are_not_taken_for_a_small_window)
{
    static const struct lab_run runs[] = {
        {1, 7.1, 7.6, 7, 1464, 17, 20, 3}, {1, 6.8, 5.7, 7, 847, 16, 20, 3}, {1, 12.6, 11.0, 8, 1353, 20, 23, 4}};
    for (size_t i = 0; i < LH_COUNT_OF(runs); i++) {
        struct lh_observation seen = observed(runs[i]);
        assert_int_equal(limit_of(&seen, 1), LH_LIMIT_LOSS);
    }
}

TEST(a_window_is_still_the_limit_beside_one_loss)
{
    struct lh_observation seen = observed((struct lab_run){1, 13.1, 0.5, 18, 210, 1, 5, 4});
    assert_int_equal(limit_of(&seen, 1), LH_LIMIT_NIC_WINDOW);
}

TEST(a_duplicate_from_an_unseen_timeout_is_not_reordering)
{
    struct lh_observation seen = observed((struct lab_run){2, 4.5, 4.6, 6, 782, 15, 14, 1});
    assert_int_equal(limit_of(&seen, 1), LH_LIMIT_LOSS);
}

TEST(gaps_without_duplicates_outweigh_the_duplicates_of_a_lost_nak)
{
    struct lh_observation seen[] = {observed(lost_nak), observed(lost_nak_unseen), observed(no_duplicates)};
    assert_int_equal(limit_of(seen, 3), LH_LIMIT_LOSS);
    assert_int_equal(limit_of(seen + 1, 2), LH_LIMIT_LOSS);
}

TEST(reordering_is_named_where_every_run_has_duplicates)
{
    struct lh_observation seen[] = {observed(reordered_with_few_duplicates), observed(reordered)};
    assert_true(lh_diagnose(seen).verdict.candidates & lh_limit_bit(LH_LIMIT_REORDERING));
    assert_int_equal(limit_of(seen, 2), LH_LIMIT_REORDERING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timeouts_that_the_counters_miss_are_not_taken_for_a_small_window),
        cmocka_unit_test(a_window_is_still_the_limit_beside_one_loss),
        cmocka_unit_test(a_duplicate_from_an_unseen_timeout_is_not_reordering),
        cmocka_unit_test(gaps_without_duplicates_outweigh_the_duplicates_of_a_lost_nak),
        cmocka_unit_test(reordering_is_named_where_every_run_has_duplicates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
