#include "advisors/runs/latency_findings.h"
#include "check.h"

static struct lh_latency latency;
static struct lh_session_facts facts;

/* A path of 10 ms with an ACK timeout of 268 ms, and these spikes, which end with 0. */
static void measure(const int64_t *spikes_ms)
{
    latency = (struct lh_latency){.settings.ack_timeout = 16};
    facts = (struct lh_session_facts){.ends[LH_END_CLIENT].host = lh_host_facts_blank()};
    lh_histogram_add(&latency.rtt_ns, 10 * LH_NS_PER_MS);
    lh_quantiles_add(&latency.quantiles_ns, 10 * LH_NS_PER_MS);
    for (; *spikes_ms; spikes_ms++)
        latency.spikes[latency.spike_count++].rtt_ns = *spikes_ms * LH_NS_PER_MS;
}

static void measure_soft_roce(const int64_t *spikes_ms, uint64_t resends, uint64_t duplicates)
{
    measure(spikes_ms);
    facts.ends[LH_END_CLIENT].host.software = 1;
    lh_counters_add(&latency.counters[LH_END_CLIENT], "completer_retry_err", resends);
    lh_counters_add(&latency.counters[LH_END_SERVER], "duplicate_request", duplicates);
}

static bool is_timeout(int64_t spike_ms)
{
    return lh_spike_cause(&facts, &latency, spike_ms * LH_NS_PER_MS) == LH_SPIKE_ACK_TIMEOUT;
}

TEST(soft_roce_resends_at_any_phase_so_only_its_counters_tell)
{
    measure_soft_roce((const int64_t[]){933, 47, 16, 0}, 17, 14);
    assert_true(is_timeout(933));
    assert_true(is_timeout(47));
    assert_false(is_timeout(16));
}

TEST(soft_roces_needless_resends_explain_no_spike)
{
    measure_soft_roce((const int64_t[]){278, 0}, 14, 14);
    assert_false(is_timeout(278));
}

TEST(nvidias_timer_is_twice_as_long_and_has_a_floor)
{
    measure((const int64_t[]){547, 0});
    latency.settings.ack_timeout = 12;
    lh_counters_add(&latency.counters[LH_END_CLIENT], "local_ack_timeout_err", 1);
    assert_false(is_timeout(547));
    facts.ends[LH_END_CLIENT].host.pci_vendor = LH_PCI_VENDOR_NVIDIA;
    assert_true(is_timeout(547));
    latency.counters[LH_END_CLIENT].items[0].value = 0;
    assert_false(is_timeout(547));
}

TEST(a_driver_that_ignores_the_timers_has_no_spike_put_down_to_them)
{
    measure((const int64_t[]){278, 0});
    assert_true(is_timeout(278));
    facts.ends[LH_END_CLIENT].host.pci_vendor = LH_PCI_VENDOR_INTEL;
    facts.ends[LH_END_CLIENT].host.protocol = LH_PROTOCOL_ROCE;
    assert_false(is_timeout(278));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(soft_roce_resends_at_any_phase_so_only_its_counters_tell),
        cmocka_unit_test(soft_roces_needless_resends_explain_no_spike),
        cmocka_unit_test(nvidias_timer_is_twice_as_long_and_has_a_floor),
        cmocka_unit_test(a_driver_that_ignores_the_timers_has_no_spike_put_down_to_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
