/* How watched QPs are grouped, and what the groups share. The ports run at 100 Gb/s, and the round trip is 1 ms. */
#include <stdlib.h>

#include "advisors/watch/judge.h"
#include "check.h"

/* Of a full port, at MTU 4096 with 82 bytes of headers on each packet. */
#define LINE_BPS (100e9 * 4096 / (4096 + 82))

static struct lh_watched_qp sender(uint32_t pid, uint8_t peer, double goodput_bps, int64_t start_s, int64_t end_s)
{
    struct lh_watched_qp qp = lh_watched_qp_blank();
    qp.pid = pid;
    qp.peer = (struct in6_addr){.s6_addr = {[10] = 0xff, 0xff, 192, 0, 2, peer}};
    qp.start_ns = start_s * LH_NS_PER_S;
    qp.end_ns = end_s * LH_NS_PER_S;
    qp.payload_bytes = goodput_bps / 8 * (double)(end_s - start_s);
    struct lh_evidence evidence = qp.observation.evidence;
    evidence.workload = (struct lh_workload){.size_bytes = 1 << 20, .depth = 64, .qps = 1};
    evidence.path.mtu = 4096;
    evidence.goodput_bps = goodput_bps;
    qp.observation = lh_observation_of(&evidence, 0.01);
    qp.observation.time_share[LH_LIMIT_SENDER] = lh_range_exactly(0);
    qp.observation.rtt_ns.high = 1.2e6;
    qp.tcp_rtt_ns = 1e6;
    return qp;
}

static struct lh_watch_groups judge(struct lh_watched_qp *qps, size_t count)
{
    static struct lh_watched_port port;
    port = (struct lh_watched_port){.facts = lh_host_facts_blank()};
    port.facts.port_rate_bps = 100e9;
    struct lh_watch_groups groups;
    assert_true(lh_watch_judge(&(struct lh_watched){count, 1, qps, &port}, &(struct lh_watch_request){0}, &groups));
    return groups;
}

TEST(processes_that_do_the_same_at_one_time_are_one_group)
{
    struct lh_watched_qp qps[] = {sender(1, 1, LINE_BPS / 2, 1, 9), sender(2, 1, LINE_BPS / 2, 1, 9)};
    struct lh_watch_groups groups = judge(qps, 2);
    assert_int_equal(groups.count, 1);
    assert_true(groups.items[0].several_processes);
    assert_near(groups.items[0].diagnosis.evidence.goodput_bps, LINE_BPS, 0.001);
    assert_int_equal(groups.items[0].diagnosis.verdict.limit, LH_LIMIT_LINK);
    free(groups.items);
}

TEST(rates_at_different_times_do_not_add_up_and_the_busiest_comes_first)
{
    struct lh_watched_qp qps[] = {sender(1, 1, 4e9, 1, 3), sender(2, 1, 4e9, 3, 9)};
    struct lh_watch_groups groups = judge(qps, 2);
    assert_int_equal(groups.count, 2);
    assert_int_equal(qps[0].pid, 2);
    assert_int_equal(qps[0].group, 0);
    assert_near(groups.items[0].diagnosis.evidence.goodput_bps, 4e9, 0.001);
    free(groups.items);
}

TEST(a_port_that_several_peers_fill_together_is_full)
{
    struct lh_watched_qp qps[] = {sender(1, 1, LINE_BPS / 3, 1, 9), sender(1, 2, LINE_BPS / 3, 1, 9),
                                  sender(1, 3, LINE_BPS / 3, 1, 9)};
    struct lh_watch_groups groups = judge(qps, 3);
    assert_int_equal(groups.count, 3);
    assert_int_equal(groups.items[0].diagnosis.verdict.limit, LH_LIMIT_LINK);
    assert_near(groups.items[0].diagnosis.evidence.path.rate_bps, 100e9, 0.02);
    free(groups.items);
}

TEST(a_tcp_round_trip_that_is_longer_than_a_request_took_is_of_another_path)
{
    struct lh_watched_qp qp = sender(1, 1, 4e9, 1, 9);
    qp.tcp_rtt_ns = 30e6;
    struct lh_watch_groups groups = judge(&qp, 1);
    assert_int_equal(groups.items[0].diagnosis.evidence.path.rtt_ns, 0);
    assert_near(groups.items[0].observation.rtt_ns.high, 1.2e6, 0);
    free(groups.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(processes_that_do_the_same_at_one_time_are_one_group),
        cmocka_unit_test(rates_at_different_times_do_not_add_up_and_the_busiest_comes_first),
        cmocka_unit_test(a_port_that_several_peers_fill_together_is_full),
        cmocka_unit_test(a_tcp_round_trip_that_is_longer_than_a_request_took_is_of_another_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
