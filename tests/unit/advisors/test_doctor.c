/* The checks whose facts no copy of sysfs holds. */
#include "check.h"

#include "advisors/doctor/checks.h"
#include "core/base/numbers.h"

/* 25 MB in flight. */
static const struct lh_host_need long_path = {.rate_bps = 40e9, .rtt_ns = 5e6};

static void assert_quick(const struct lh_host_facts *facts, const char *id, const char *says)
{
    struct lh_findings findings = {0};
    lh_doctor_quick(facts, "the server", &long_path, &findings);
    assert_int_equal(findings.count, id != NULL);
    if (id) {
        assert_string_equal(findings.items[0]->id, id);
        assert_contains(findings.items[0]->summary, says);
    }
    lh_findings_free(&findings);
}

TEST(unknown_facts_raise_no_alarm)
{
    struct lh_host_facts facts = lh_host_facts_blank();
    assert_quick(&facts, NULL, NULL);
    assert_int_equal(lh_doctor_nic(&facts), LH_NIC_UNKNOWN);
}

TEST(a_peers_slow_bus_is_named)
{
    struct lh_device device = {"mlx5_0", .pcie = {2, {{"", 4, 16, 4, 16}, {"", 1, 8, 3, 8, 3, 8}}}};
    struct lh_host_facts facts = lh_host_facts_of(&device, &(struct lh_device_port){.rate_bps = 25e9});
    assert_near(facts.pcie_goodput_bps, 14.6e9, 0.01);
    assert_quick(&facts, "pcie", "above mlx5_0 on the server runs at Gen1 x8");
}

TEST(memlock_is_held_against_what_is_in_flight)
{
    struct lh_host_facts facts = lh_host_facts_blank();
    facts.memlock_bytes = 24e6;
    assert_quick(&facts, "memlock", "the server");
    facts.memlock_bytes = 26e6;
    assert_quick(&facts, NULL, NULL);
}

TEST(netem_on_hardware_and_a_remote_node_are_named)
{
    struct lh_host_facts facts = lh_host_facts_blank();
    facts.software = 0;
    facts.netem = 1;
    assert_quick(&facts, "netem", "does not delay");
    facts.netem = 0;
    facts.numa_node = 1;
    facts.numa_remote = 1;
    assert_quick(&facts, "numa", "node 1");
}

TEST(pfc_matters_only_on_a_long_path)
{
    struct lh_surveyed_port port = {
        .port = &(struct lh_device_port){.state = LH_PORT_ACTIVE, .rate_bps = 40e9},
        .facts = lh_host_facts_blank(),
        .flow = {.pfc_priorities = 8},
    };
    struct lh_findings findings = {0};
    lh_doctor_check_port(&port, false, &(struct lh_host_need){.rtt_ns = 5e3}, &findings);
    assert_int_equal(findings.count, 0);
    lh_doctor_check_port(&port, false, &long_path, &findings);
    assert_string_equal(findings.items[0]->id, "flow-control");
    assert_near(findings.items[0]->facts[0].number, 25e6, 0.001);
    lh_findings_free(&findings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unknown_facts_raise_no_alarm),
        cmocka_unit_test(a_peers_slow_bus_is_named),
        cmocka_unit_test(memlock_is_held_against_what_is_in_flight),
        cmocka_unit_test(netem_on_hardware_and_a_remote_node_are_named),
        cmocka_unit_test(pfc_matters_only_on_a_long_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
