/* What the diagnosis and its remedies make of bonds, InfiniBand, irdma and a site's traffic class. */
#include "check.h"

#include <string.h>

#include "advisors/diagnosis/diagnosis.h"
#include "advisors/doctor/quick.h"
#include "advisors/rules/rules.h"

/* A deep queue of large messages over 1 ms, between bonds of 2 x 100 Gb/s, with clean counters. */
static struct lh_diagnosis on_a_bond(uint32_t qps, double wire_bps)
{
    struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_RUN);
    evidence.path = (struct lh_path){.rtt_ns = LH_NS_PER_MS, .mtu = 4096};
    evidence.workload = (struct lh_workload){.size_bytes = 1 << 20, .depth = 128, .qps = qps};
    evidence.port_rate_bps = 200e9;
    evidence.member_rate_bps = 100e9;
    evidence.goodput_bps = wire_bps * 4096 / (4096 + 82);
    evidence.events.losses = 0;
    struct lh_observation observation = lh_observation_of(&evidence, 0.01);
    observation.time_share[LH_LIMIT_SENDER] = lh_range_exactly(0);
    return lh_diagnose(&observation);
}

static bool says(const struct lh_evidence *evidence, enum lh_limit limit, const char *words)
{
    struct lh_findings findings = {0};
    lh_rules_apply(evidence, &(struct lh_verdict){.limit = limit, .confidence = LH_CONFIDENCE_HIGH}, LH_APP_NONE,
                   &findings);
    const struct lh_finding *finding = findings.items[0];
    bool found = strstr(finding->summary, words);
    for (const struct lh_remedy *remedy = finding->remedies; remedy < finding->remedies + finding->remedy_count;
         remedy++) {
        found |= strstr(remedy->summary, words) != NULL;
        for (size_t line = 0; line < remedy->line_count; line++)
            found |= strstr(remedy->lines[line], words) != NULL;
    }
    lh_findings_free(&findings);
    return found;
}

TEST(one_qp_fills_a_member_and_not_the_bond)
{
    struct lh_diagnosis one = on_a_bond(1, 100e9);
    assert_int_equal(one.verdict.limit, LH_LIMIT_LINK);
    assert_true(says(&one.evidence, LH_LIMIT_LINK, "One member of the bond"));
    assert_true(says(&one.evidence, LH_LIMIT_LINK, "-q 8"));
    assert_false(says(&one.evidence, LH_LIMIT_LINK, "it is full"));

    struct lh_diagnosis many = on_a_bond(8, 200e9);
    assert_int_equal(many.verdict.limit, LH_LIMIT_LINK);
    assert_true(says(&many.evidence, LH_LIMIT_LINK, "it is full"));
}

TEST(an_unreachable_peer_gets_the_advice_of_its_fabric)
{
    struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_CAPTURE);
    assert_true(says(&evidence, LH_LIMIT_UNREACHABLE, "4791"));
    const enum lh_framing infiniband[] = {LH_FRAMING_INFINIBAND, LH_FRAMING_INFINIBAND_GRH};
    for (size_t i = 0; i < LH_COUNT_OF(infiniband); i++) {
        evidence.path.framing = infiniband[i];
        assert_false(says(&evidence, LH_LIMIT_UNREACHABLE, "4791"));
        assert_true(says(&evidence, LH_LIMIT_UNREACHABLE, "partition"));
    }
}

TEST(irdma_is_not_told_to_change_timers_that_it_ignores)
{
    struct lh_evidence evidence = on_a_bond(1, 1e9).evidence;
    evidence.rnr_wait_ns = 655e6;
    evidence.nic = LH_NIC_OTHER;
    assert_true(says(&evidence, LH_LIMIT_EARLY_RESEND, "ACK timeout to"));
    assert_true(says(&evidence, LH_LIMIT_RECEIVER_NOT_READY, "min_rnr_timer"));

    struct lh_host_facts host = lh_host_facts_blank();
    host.pci_vendor = LH_PCI_VENDOR_INTEL;
    host.protocol = LH_PROTOCOL_ROCE;
    evidence.nic = lh_doctor_nic(&host);
    assert_false(says(&evidence, LH_LIMIT_EARLY_RESEND, "ACK timeout to"));
    assert_false(says(&evidence, LH_LIMIT_RECEIVER_NOT_READY, "min_rnr_timer"));
}

TEST(a_line_to_paste_keeps_the_traffic_class)
{
    struct lh_evidence evidence = on_a_bond(1, 100e9).evidence;
    assert_false(says(&evidence, LH_LIMIT_LINK, "--tclass"));
    evidence.tos = 104;
    assert_true(says(&evidence, LH_LIMIT_LINK, "--tclass=104"));
    evidence.by_cm = true;
    assert_true(says(&evidence, LH_LIMIT_LINK, "--tos=104"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_qp_fills_a_member_and_not_the_bond),
        cmocka_unit_test(an_unreachable_peer_gets_the_advice_of_its_fabric),
        cmocka_unit_test(irdma_is_not_told_to_change_timers_that_it_ignores),
        cmocka_unit_test(a_line_to_paste_keeps_the_traffic_class),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
