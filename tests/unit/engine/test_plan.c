#include "check.h"
#include "core/engine/workers.h"
#include "core/wire/timers.h"
#include "engine/rig.h"

/* Much as two ConnectX ports 5 ms apart. */
static struct lh_session_facts hardware(void)
{
    struct lh_port_facts port = {.rate_bps = 100e9,
                                 .mtu = 4096,
                                 .max_depth = 32768,
                                 .max_completions = 1 << 22,
                                 .max_read_depth = 16,
                                 .max_size_bytes = 1 << 30};
    return (struct lh_session_facts){.ends = {{.port = port}, {.port = port}},
                                     .max_qps = LH_QPS_MAX,
                                     .max_depth = 32768,
                                     .max_read_depth = 16,
                                     .rtt_ns = 5 * LH_NS_PER_MS,
                                     .mtu = 1024,
                                     .port_mtu = 4096};
}

static struct lh_adjustments adjustments;

/* Whatever the client plans, a server with the same device and caps must accept. */
static struct lh_run_plan plan_of(const struct lh_session_facts *facts, const struct lh_run_settings *settings)
{
    struct lh_run_plan plan;
    struct lh_error err;
    adjustments.count = 0;
    if (!lh_run_plan_make(facts, settings, &plan, &adjustments, &err) ||
        !lh_run_plan_check(&plan, &facts->ends[LH_END_SERVER].port, &facts->caps, &err))
        fail_msg("%s", err.cause);
    return plan;
}

TEST(every_setting_that_is_lowered_is_noted)
{
    struct lh_session_facts facts = hardware();
    facts.caps = (struct lh_caps){.qps = 8, .run_ns = 60 * LH_NS_PER_S, .rate_bps = 1e9};
    facts.max_qps = 8;
    struct lh_run_settings asked = {.workload = {LH_OP_READ, UINT64_C(1) << 31, 100000, 64, 128},
                                    .mtu = 4096,
                                    .threads = 16,
                                    .duration_ns = 600 * LH_NS_PER_S};
    plan_of(&facts, &asked);
    const struct {
        const char *option;
        double used;
    } expected[] = {{"mtu", 1024},      {"size", 1 << 30}, {"qps", 8},     {"depth", 32768},
                    {"read-depth", 16}, {"threads", 8},    {"time", 60e9}, {"rate-limit", 1e9}};
    assert_int_equal(adjustments.count, 8);
    for (size_t i = 0; i < 8; i++) {
        assert_string_equal(adjustments.items[i].option, expected[i].option);
        assert_near(adjustments.items[i].used, expected[i].used, 0);
    }
}

TEST(the_ack_timeout_and_the_length_follow_the_round_trip)
{
    struct lh_session_facts facts = hardware();
    struct lh_run_settings asked = usual_settings();
    for (facts.rtt_ns = 1000; facts.rtt_ns <= LH_RTT_MAX_NS; facts.rtt_ns *= 10) {
        struct lh_run_plan plan = plan_of(&facts, &asked);
        assert_true(lh_ack_timeout_ns(plan.settings.ack_timeout) >= 3 * facts.rtt_ns);
        assert_true(plan.settings.duration_ns >= 20 * facts.rtt_ns);
        assert_int_equal(adjustments.count, 0);
    }
}

TEST(the_buffer_does_not_grow_with_the_qps_or_the_depth)
{
    struct lh_session_facts facts = hardware();
    struct lh_run_settings asked = {.workload = {LH_OP_SEND, 1 << 20, 1024, 512}};
    struct lh_run_plan plan = plan_of(&facts, &asked);
    assert_between(lh_worker_layout(&plan, LH_END_SERVER, 0).group.buffer_bytes, 1 << 20, (1 << 20) + 64);

    asked.verify = true;
    asked.workload.qps = 16;
    plan = plan_of(&facts, &asked);
    assert_between(lh_worker_layout(&plan, LH_END_SERVER, 0).group.buffer_bytes, 200 << 20, 300 << 20);
    assert_string_equal(adjustments.items[0].option, "depth");
}

TEST(a_small_completion_queue_is_never_overrun)
{
    struct lh_session_facts facts = hardware();
    facts.ends[LH_END_SERVER].port.max_completions = 32767;
    for (uint32_t qps = 1; qps <= 8192; qps *= 2)
        for (enum lh_op op = LH_OP_WRITE; op <= LH_OP_SEND; op++) {
            struct lh_run_settings asked = {.workload = {op, 65536, 1000, qps}, .direction = LH_RUN_BOTH};
            struct lh_run_plan plan = plan_of(&facts, &asked);
            assert_between(lh_worker_layout(&plan, LH_END_CLIENT, 0).group.completions, qps, 32767);
            assert_true(plan.settings.workload.depth == 1000 || adjustments.count == 1);
        }
}

TEST(batches_are_long_on_a_short_path_and_short_on_a_long_one)
{
    struct lh_session_facts facts = hardware();
    struct lh_run_settings asked = {.workload = {LH_OP_WRITE, 64, 128, 1}};
    assert_int_equal(plan_of(&facts, &asked).stride, 8);
    facts.rtt_ns = 3000;
    assert_int_equal(plan_of(&facts, &asked).stride, 32);
}

TEST(a_server_refuses_a_plan_beyond_its_caps)
{
    struct lh_session_facts facts = hardware();
    struct lh_run_settings asked = {.workload = {LH_OP_WRITE, 64 << 20, 16, 32}};
    struct lh_run_plan plan = plan_of(&facts, &asked);
    const struct {
        struct lh_caps caps;
        const char *option;
    } cases[] = {{{.memory_bytes = 32 << 20}, "--max-memory"},
                 {{.qps = 31}, "--max-qps"},
                 {{.run_ns = LH_NS_PER_S}, "--max-time"},
                 {{.rate_bps = 1e9}, "--max-rate"}};
    for (size_t i = 0; i < 4; i++) {
        struct lh_error err;
        assert_false(lh_run_plan_check(&plan, &facts.ends[LH_END_SERVER].port, &cases[i].caps, &err));
        assert_contains(err.remedy, cases[i].option);
    }
}

TEST(a_run_that_would_take_hours_must_be_asked_for)
{
    struct lh_session_facts facts = hardware();
    struct lh_run_settings asked = {.workload = {.size_bytes = 1 << 30, .depth = 1, .qps = LH_QPS_MAX}};
    struct lh_run_plan plan;
    struct lh_error err;
    assert_false(lh_run_plan_make(&facts, &asked, &plan, &adjustments, &err));
    assert_contains(err.cause, "16 TiB, which takes 1407 s at the port's 100 Gb/s");
    asked.duration_ns = 1500 * LH_NS_PER_S;
    plan_of(&facts, &asked);
}

TEST(no_end_pins_more_than_its_host_has)
{
    struct lh_session_facts facts = hardware();
    struct lh_run_settings asked = {.workload = {.size_bytes = 1 << 30, .depth = 1, .qps = LH_QPS_MAX},
                                    .duration_ns = 1500 * LH_NS_PER_S,
                                    .verify = true};
    struct lh_run_plan plan = plan_of(&facts, &asked);
    struct lh_port *client, *server;
    struct lh_error err;
    rig_open("sim:rate=10G,rtt=1ms", &client, &server);
    assert_null(lh_workers_open(client, &plan, LH_END_CLIENT, &err));
    assert_contains(err.cause, "would pin 48 TiB, and the host has");
    lh_port_close(client);
    lh_port_close(server);
}

TEST(two_infiniband_subnets_are_joined_by_rdma_cm)
{
    struct lh_session_facts facts = hardware();
    struct lh_run_settings asked = usual_settings();
    facts.ends[LH_END_SERVER].port.address.gid[7] = 1;
    assert_false(plan_of(&facts, &asked).settings.by_cm);
    facts.ends[LH_END_CLIENT].port.framing = facts.ends[LH_END_SERVER].port.framing = LH_FRAMING_INFINIBAND;
    assert_true(plan_of(&facts, &asked).settings.by_cm);
    facts.ends[LH_END_CLIENT].port.address.gid[7] = 1;
    assert_false(plan_of(&facts, &asked).settings.by_cm);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_setting_that_is_lowered_is_noted),
        cmocka_unit_test(the_ack_timeout_and_the_length_follow_the_round_trip),
        cmocka_unit_test(the_buffer_does_not_grow_with_the_qps_or_the_depth),
        cmocka_unit_test(a_small_completion_queue_is_never_overrun),
        cmocka_unit_test(batches_are_long_on_a_short_path_and_short_on_a_long_one),
        cmocka_unit_test(a_server_refuses_a_plan_beyond_its_caps),
        cmocka_unit_test(a_run_that_would_take_hours_must_be_asked_for),
        cmocka_unit_test(no_end_pins_more_than_its_host_has),
        cmocka_unit_test(two_infiniband_subnets_are_joined_by_rdma_cm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
