#include "check.h"

#include <string.h>

#include "advisors/diagnosis/diagnosis.h"
#include "advisors/rules/rules.h"
#include "core/base/numbers.h"

/* One QP with `packets` in flight over 5 ms, from a 40 Gb/s port, with no queue and clean counters. */
static struct lh_evidence run_with(double packets)
{
    struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_RUN);
    evidence.path = (struct lh_path){.rtt_ns = 5 * LH_NS_PER_MS, .mtu = 1024};
    evidence.workload = (struct lh_workload){.size_bytes = 65536, .depth = 128, .qps = 1, .read_depth = 16};
    evidence.port_rate_bps = 40e9;
    evidence.goodput_bps = packets * 1024 * 8 / 5e-3;
    evidence.loaded_rtt_ns = 5.01e6;
    evidence.ack_timeout_ns = 268e6;
    evidence.events.data_packets = 1000 * packets;
    evidence.events.losses = 0;
    return evidence;
}

/* Leaves the conclusions in `evidence`. */
static struct lh_verdict verdict_on(struct lh_evidence *evidence)
{
    struct lh_observation seen = lh_observation_of(evidence, 0.01);
    seen.time_share[LH_LIMIT_SENDER] = lh_range_exactly(0);
    struct lh_diagnosis diagnosis = lh_diagnose(&seen);
    *evidence = diagnosis.evidence;
    return diagnosis.verdict;
}

static void assert_undecided_between(struct lh_evidence *evidence, enum lh_limit one, enum lh_limit other)
{
    struct lh_verdict verdict = verdict_on(evidence);
    uint32_t both = lh_limit_bit(one) | lh_limit_bit(other);
    assert_int_not_equal(verdict.confidence, LH_CONFIDENCE_HIGH);
    assert_int_equal(verdict.candidates & both, both);
}

TEST(less_in_flight_than_the_depth_with_no_queue_is_a_window)
{
    struct lh_evidence evidence = run_with(510);
    assert_int_equal(verdict_on(&evidence).limit, LH_LIMIT_NIC_WINDOW);
    assert_int_equal(evidence.path.window_packets, 512);
}

TEST(all_of_the_depth_in_flight_is_the_send_queue_or_the_read_depth)
{
    struct lh_evidence evidence = run_with(128 * 64 * 0.99);
    assert_int_equal(verdict_on(&evidence).limit, LH_LIMIT_SEND_QUEUE);
    evidence = run_with(16 * 64 * 0.99);
    evidence.workload.op = LH_OP_READ;
    assert_int_equal(verdict_on(&evidence).limit, LH_LIMIT_READ_DEPTH);
}

TEST(a_standing_queue_is_a_link_slower_than_the_port)
{
    struct lh_evidence evidence = run_with(565);
    evidence.loaded_rtt_ns = 20e6;
    assert_int_equal(verdict_on(&evidence).limit, LH_LIMIT_LINK);
    assert_near(evidence.path.rate_bps, 1e9, 0.005);
}

TEST(what_fits_two_limits_lists_both_and_is_not_sure)
{
    struct lh_evidence evidence = run_with(510);
    evidence.workload = (struct lh_workload){.size_bytes = 4096, .depth = 1024, .qps = 1};
    assert_undecided_between(&evidence, LH_LIMIT_NIC_WINDOW, LH_LIMIT_SEND_QUEUE);

    evidence = run_with(510);
    evidence.loaded_rtt_ns = LH_UNKNOWN;
    assert_undecided_between(&evidence, LH_LIMIT_NIC_WINDOW, LH_LIMIT_LINK);

    evidence = run_with(510);
    evidence.events.cnps = 40;
    assert_undecided_between(&evidence, LH_LIMIT_NIC_WINDOW, LH_LIMIT_CONGESTION);
}

TEST(loss_in_most_round_trips_is_the_limit_and_one_loss_is_not)
{
    struct lh_evidence evidence = run_with(200);
    evidence.events.losses = 800;
    assert_int_equal(verdict_on(&evidence).limit, LH_LIMIT_LOSS);
    evidence = run_with(510);
    evidence.events.losses = 1;
    assert_int_equal(verdict_on(&evidence).limit, LH_LIMIT_NIC_WINDOW);
}

TEST(a_slow_bus_is_not_blamed_on_the_window)
{
    struct lh_evidence evidence = run_with(4000);
    evidence.pcie_goodput_bps = 7e9;
    assert_int_equal(verdict_on(&evidence).limit, LH_LIMIT_PCIE);
}

static bool advises(const struct lh_finding *finding, const char *words)
{
    for (const struct lh_remedy *remedy = finding->remedies; remedy < finding->remedies + finding->remedy_count;
         remedy++) {
        if (strstr(remedy->summary, words))
            return true;
        for (size_t i = 0; i < remedy->line_count; i++)
            if (strstr(remedy->lines[i], words))
                return true;
    }
    return false;
}

static bool finding_advises(const struct lh_evidence *evidence, enum lh_limit limit, const char *words)
{
    struct lh_findings findings = {0};
    lh_rules_apply(evidence, &(struct lh_verdict){.limit = limit}, LH_APP_NONE, &findings);
    bool found = advises(findings.items[0], words);
    lh_findings_free(&findings);
    return found;
}

TEST(firmware_is_advised_only_where_the_device_may_have_it)
{
    struct lh_evidence evidence = run_with(512);
    verdict_on(&evidence);
    evidence.nic = LH_NIC_NVIDIA;
    evidence.device = "mlx5_0";
    assert_true(finding_advises(&evidence, LH_LIMIT_NIC_WINDOW,
                                "mlxconfig -d mlx5_0 set LOG_TX_PSN_WINDOW=15 LOG_MAX_OUTSTANDING_WQE=9"));
    evidence.nic = LH_NIC_SOFT_ROCE;
    assert_false(finding_advises(&evidence, LH_LIMIT_NIC_WINDOW, "mlxconfig"));
}

TEST(a_simulated_path_gets_no_advice_on_firewalls)
{
    struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_RUN);
    assert_true(finding_advises(&evidence, LH_LIMIT_UNREACHABLE, "4791"));
    evidence.host = "sim:rate=1G,rtt=1ms,loss=100%";
    assert_false(finding_advises(&evidence, LH_LIMIT_UNREACHABLE, "4791"));
}

TEST(each_early_timer_gets_its_own_cure)
{
    struct lh_evidence evidence = run_with(512);
    evidence.path.rtt_ns = 100 * LH_NS_PER_MS;
    evidence.ack_timeout_ns = LH_UNKNOWN;
    evidence.resend_after_ns = 68e6;
    assert_true(finding_advises(&evidence, LH_LIMIT_EARLY_RESEND, "-u 17"));
    assert_false(finding_advises(&evidence, LH_LIMIT_EARLY_RESEND, "roce_adp_retrans_en"));

    evidence.resend_after_ns = 2.1e6;
    evidence.resend_growth = 2;
    assert_false(finding_advises(&evidence, LH_LIMIT_EARLY_RESEND, "-u 17"));
    assert_true(finding_advises(&evidence, LH_LIMIT_EARLY_RESEND, "roce_adp_retrans_en=0"));
}

TEST(every_limit_has_its_finding_however_little_is_known)
{
    const struct lh_evidence cases[] = {run_with(512), lh_evidence_blank(LH_ORIGIN_CAPTURE)};
    for (size_t i = 0; i < LH_COUNT_OF(cases); i++) {
        for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++) {
            struct lh_findings findings = {0};
            lh_rules_apply(&cases[i], &(struct lh_verdict){.limit = limit}, LH_APP_LUSTRE, &findings);
            assert_int_equal(findings.count, 1);
            assert_string_equal(findings.items[0]->id, limit ? lh_limit_name(limit) : "inconclusive");
            lh_findings_free(&findings);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(less_in_flight_than_the_depth_with_no_queue_is_a_window),
        cmocka_unit_test(all_of_the_depth_in_flight_is_the_send_queue_or_the_read_depth),
        cmocka_unit_test(a_standing_queue_is_a_link_slower_than_the_port),
        cmocka_unit_test(what_fits_two_limits_lists_both_and_is_not_sure),
        cmocka_unit_test(loss_in_most_round_trips_is_the_limit_and_one_loss_is_not),
        cmocka_unit_test(a_slow_bus_is_not_blamed_on_the_window),
        cmocka_unit_test(firmware_is_advised_only_where_the_device_may_have_it),
        cmocka_unit_test(a_simulated_path_gets_no_advice_on_firewalls),
        cmocka_unit_test(each_early_timer_gets_its_own_cure),
        cmocka_unit_test(every_limit_has_its_finding_however_little_is_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
