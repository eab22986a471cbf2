/* What `watch` reads from PSNs and port counters, against QPs whose behaviour is worked out by hand. */
#include "check.h"

#include <stdio.h>

#include "advisors/diagnosis/diagnosis.h"
#include "advisors/watch/from_outside.h"
#include "core/base/clock.h"
#include "core/wire/psn.h"

static const struct lh_port_framing jumbo = {.mtu = 4096, .header_bytes = 58, .netdev_mtu = 9000};

/* Reads a PSN every 100 ms, for 5 s, as `psn_at` gives it. */
static struct lh_track_span follow(uint32_t (*psn_at)(int reading))
{
    struct lh_psn_track track = {0};
    uint32_t highest = psn_at(0);
    for (int reading = 0; reading <= 50; reading++)
        lh_psn_track_add(&track, (reading + 1) * (100 * LH_NS_PER_MS), lh_psn_advance(&highest, psn_at(reading)),
                         &(struct lh_port_totals){0});
    return lh_psn_track_span(&track, false);
}

/* 120 million packets a second wrap the PSN seven times a second, and each reading is more than half way round. */
static uint32_t very_fast(int reading)
{
    return lh_psn_add(LH_PSN_MAX - 5, (int64_t)reading * 12000000);
}

/* Every third reading finds it gone back by 1,500 packets, across the wrap too. */
static uint32_t going_back(int reading)
{
    return lh_psn_add(LH_PSN_MAX - 1800, reading * 1000 - (reading % 3 == 0 ? 1500 : 0));
}

/* Busy from late in the tenth interval until early in the thirtieth. */
static uint32_t coming_and_going(int reading)
{
    return (uint32_t)LH_MIN(LH_MAX(reading * 1000 - 9900, 0), 19200);
}

/* A window of 128 packets in every 105.6 ms, which most readings find just once. */
static uint32_t in_bursts(int reading)
{
    return 128 * (uint32_t)((reading * 100 + 50) / 105.6);
}

static uint32_t moving_once(int reading)
{
    return reading < 7 ? 0 : 123456;
}

TEST(a_psn_that_wraps_gives_its_rate)
{
    struct lh_track_span span = follow(very_fast);
    assert_near(lh_span_packets_per_second(&span), 120e6, 1e-9);
}

TEST(the_error_of_a_rate_covers_its_bursts)
{
    struct lh_track_span span = follow(in_bursts);
    assert_near(lh_span_packets_per_second(&span), 128 / 0.1056, span.error);
    assert_true(span.error < 0.03);
}

TEST(resent_packets_count_once)
{
    struct lh_track_span span = follow(going_back);
    assert_near(lh_span_packets_per_second(&span), 10000, 1e-9);
}

TEST(the_intervals_in_which_a_qp_starts_and_stops_do_not_count)
{
    struct lh_track_span span = follow(coming_and_going);
    assert_near(lh_span_packets_per_second(&span), 10000, 1e-9);
    assert_near(follow(moving_once).packets, 0, 0);
}

/* `data` packets of `payload_bytes` one way, and an ACK or a READ request the other way for every 64. */
static struct lh_port_totals one_way(enum lh_port_direction direction, enum lh_qp_half half, double payload_bytes)
{
    enum { DATA = 64000, ANSWERS = 1000 };
    struct lh_port_totals rise = {0};
    rise.psns[half] = rise.traffic.packets[direction] = DATA;
    rise.traffic.bytes[direction] = DATA * (payload_bytes + 58) + ANSWERS * 16;
    rise.traffic.packets[!direction] = ANSWERS;
    rise.traffic.bytes[!direction] = ANSWERS * 62;
    return rise;
}

TEST(the_ports_bytes_give_the_mtu_and_tell_a_read)
{
    const struct {
        enum lh_port_direction direction;
        enum lh_qp_half half;
        bool is_read;
    } cases[] = {{LH_SENT, LH_REQUESTER, false},
                 {LH_RECEIVED, LH_REQUESTER, true},
                 {LH_RECEIVED, LH_RESPONDER, false},
                 {LH_SENT, LH_RESPONDER, true}};
    for (size_t i = 0; i < LH_COUNT_OF(cases); i++) {
        struct lh_port_totals rise = one_way(cases[i].direction, cases[i].half, 1024);
        struct lh_payload payload = lh_payload_of(&rise, &jumbo, cases[i].half, 1);
        assert_near(payload.bytes, 1024, 0);
        assert_int_equal(payload.mtu, 1024);
        assert_int_equal(payload.is_read, cases[i].is_read);
    }
}

TEST(resends_do_not_make_packets_look_larger)
{
    struct lh_port_totals rise = one_way(LH_SENT, LH_REQUESTER, 1024);
    rise.psns[LH_REQUESTER] /= 3;
    assert_near(lh_payload_of(&rise, &jumbo, LH_REQUESTER, 1).bytes, 1024, 0);
}

TEST(full_packets_on_the_port_say_nothing_of_a_qp_that_sends_few)
{
    struct lh_port_totals rise = one_way(LH_SENT, LH_REQUESTER, 1020);
    assert_near(lh_payload_of(&rise, &jumbo, LH_REQUESTER, 0.3).bytes, 1020, 0.01);
    assert_false(lh_known(lh_payload_of(&rise, &jumbo, LH_REQUESTER, 0.004).bytes));
}

TEST(a_small_write_is_a_whole_message_and_its_reth_is_no_payload)
{
    struct lh_port_totals rise = {{.bytes = {1000 * (58 + 16 + 64), 1000 * 62}, .packets = {1000, 1000}}, {1000}};
    struct lh_payload payload = lh_payload_of(&rise, &jumbo, LH_REQUESTER, 1);
    assert_near(payload.bytes, 64, 0);
    assert_int_equal(payload.size_bytes, 64);
}

TEST(a_mixture_of_sizes_gives_a_range_and_no_figure)
{
    /* Half of the packets have 4096 bytes, and the other half 1024. */
    struct lh_port_totals rise = one_way(LH_SENT, LH_REQUESTER, 2560);
    struct lh_payload half = lh_payload_of(&rise, &jumbo, LH_REQUESTER, 0.5);
    assert_false(lh_known(half.bytes));
    assert_true(lh_range_holds(half.range_bytes, 1024) && lh_range_holds(half.range_bytes, 4096));
    assert_near(lh_payload_of(&rise, &jumbo, LH_REQUESTER, 1).bytes, 2560, 0.01);

    /* As much TCP again on the netdev of a software device. */
    rise = one_way(LH_SENT, LH_REQUESTER, 1024);
    rise.traffic.other_packets[LH_SENT] = 8000;
    rise.traffic.packets[LH_SENT] += 8000;
    rise.traffic.bytes[LH_SENT] += 8000 * 9000.0;
    struct lh_payload beside_tcp = lh_payload_of(&rise, &jumbo, LH_REQUESTER, 1);
    assert_true(lh_range_holds(beside_tcp.range_bytes, 1024));
    assert_false(beside_tcp.bytes > 1024 * 1.1);
}

/* Things that happen `count` times, `gap_ms` apart, from `offset_ms` in every `period_ms`. */
struct pattern {
    double period_ms, offset_ms, gap_ms;
    int count;
};

static double so_far(const struct pattern *pattern, double at_ms)
{
    double total = 0;
    for (int i = 0; i < pattern->count; i++)
        total += floor((at_ms - pattern->offset_ms - i * pattern->gap_ms) / pattern->period_ms) + 10;
    return total;
}

static struct lh_staircase trace(struct pattern steps, struct pattern acks)
{
    static struct lh_psn_sample samples[LH_TRACE_SAMPLES];
    for (int i = 0; i < LH_TRACE_SAMPLES; i++)
        samples[i] = (struct lh_psn_sample){i * LH_NS_PER_MS, 64 * so_far(&steps, i), so_far(&acks, i)};
    return lh_staircase_read(samples, LH_TRACE_SAMPLES, true);
}

/* 64 packets take 5.6 ms on a link of 100 Mb/s, so a round trip of 100 ms repeats every 105.6. */
TEST(bunched_steps_give_the_round_trip_and_a_faster_link)
{
    for (int steps = 2; steps <= 14; steps += 4) {
        struct pattern window = {105.6, 0.3, 5.6, steps};
        struct lh_staircase staircase = trace(window, window);
        assert_true(lh_range_holds(staircase.rtt_ns, 100e6));
        assert_true(staircase.rtt_ns.high < 1.1 * staircase.rtt_ns.low);
        assert_true(staircase.idle_share.high < 0.02);
        assert_true(staircase.link_speedup > 1.2 && staircase.link_speedup <= 105.6 / (5.6 * steps));
    }
}

TEST(even_steps_may_be_a_full_link_and_give_no_round_trip)
{
    struct pattern full = {56.7, 0.3, 0, 1};
    struct lh_staircase staircase = trace(full, full);
    assert_false(lh_known(staircase.rtt_ns.high));
    assert_near(staircase.link_speedup, 1, 0);
    assert_near(staircase.loaded_rtt_ns.low, 56.7e6, 0.03);
}

TEST(steps_that_no_ack_released_are_the_senders)
{
    struct lh_staircase staircase = trace((struct pattern){130, 0, 7, 2}, (struct pattern){130, 40, 7, 2});
    assert_true(staircase.idle_share.low > 0.55 && staircase.idle_share.high > 0.9);
    assert_false(lh_known(staircase.rtt_ns.high));
}

TEST(on_a_port_that_is_never_quiet_the_steps_say_nothing)
{
    struct lh_staircase staircase = trace((struct pattern){105.6, 0, 5.6, 2}, (struct pattern){0.7, 0, 0, 1});
    assert_false(lh_known(staircase.idle_share.high));
    assert_false(lh_known(staircase.rtt_ns.high));
}

static struct lh_qp_owner pinning(double pinned_bytes, const char *line)
{
    struct lh_qp_owner owner = lh_qp_owner_blank();
    sscanf(line, "%31s", owner.command);
    lh_qp_owner_read_command_line(&owner, line, pinned_bytes);
    return owner;
}

static struct lh_qp_owner owner_of(const char *line)
{
    return pinning(0, line);
}

/* perftest overwrites the K or the M of -s with a NUL, which reads as a second space. */
TEST(the_unit_that_perftest_erased_follows_from_its_pinned_memory)
{
    assert_int_equal(pinning(8192, "ib_write_bw -s 1  far").workload.size_bytes, 1 << 10);
    assert_int_equal(pinning(2 << 20, "ib_write_bw -s 1  far").workload.size_bytes, 1 << 20);
    assert_int_equal(pinning(2 << 20, "ib_write_bw -q 64 --size=16 ").workload.size_bytes, 16 << 10);
    assert_int_equal(pinning(8192, "ib_write_bw -s 1  --use_cuda=0 far").workload.size_bytes, 0);
}

TEST(with_no_size_a_send_queue_fits_any_rate)
{
    struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_WATCH);
    evidence.path = (struct lh_path){.rtt_ns = 100 * LH_NS_PER_MS, .mtu = 1024};
    evidence.workload.qps = 1;
    evidence.goodput_bps = 32 * 1024 * 8 / 0.1;
    evidence.events.losses = 0;
    struct lh_observation seen = lh_observation_of(&evidence, 0.02);
    seen.time_share[LH_LIMIT_SENDER] = lh_range_exactly(0);
    seen.link_bps.low = 50e6;
    struct lh_verdict verdict = lh_diagnose(&seen).verdict;
    assert_int_equal(verdict.limit, LH_LIMIT_SEND_QUEUE);
    assert_true(verdict.candidates & lh_limit_bit(LH_LIMIT_NIC_WINDOW));
}

TEST(perftests_command_line_gives_only_what_it_settles)
{
    struct lh_qp_owner plain = owner_of("ib_write_bw -d mlx5_0 -m 1024 far");
    assert_int_equal(plain.workload.depth, 128);
    assert_int_equal(plain.workload.size_bytes, 65536);
    assert_int_equal(plain.mtu, 1024);
    assert_int_equal(owner_of("ib_write_bw -R -m 1024 far").mtu, 0);
    assert_int_equal(owner_of("ib_write_bw -Fa far").workload.size_bytes, 0);
    assert_int_equal(owner_of("ib_write_bw -s 64 far").workload.depth, 0);
    assert_int_equal(owner_of("ib_write_bw -Q 64 far").workload.depth, 0);
    assert_false(owner_of("bash -c ib_write_bw -t 4").op_known);
}

TEST(a_port_stands_in_for_psns_that_do_not_move)
{
    struct lh_qp_owner owner = lh_qp_owner_blank();
    struct lh_track_span span = {LH_NS_PER_S, 2 * LH_NS_PER_S, 65000, .port = one_way(LH_SENT, LH_REQUESTER, 4096)};
    struct lh_watched_qp qp;
    assert_false(lh_outside_port(&span, &jumbo, false, &owner, 2, &qp));
    span.port.psns[LH_REQUESTER] = 0;
    assert_true(lh_outside_port(&span, &jumbo, false, &owner, 2, &qp));
    assert_near(qp.observation.evidence.goodput_bps, 64000.0 * 4096 * 8, 0.001);

    /* What is sent again and again to a dead peer is no goodput. */
    span.port.traffic.resends = 500;
    span.port.traffic.packets[LH_RECEIVED] = 0;
    assert_true(lh_outside_port(&span, &jumbo, false, &owner, 2, &qp));
    assert_true(qp.observation.unanswered);
    assert_near(qp.observation.evidence.goodput_bps, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_psn_that_wraps_gives_its_rate),
        cmocka_unit_test(the_error_of_a_rate_covers_its_bursts),
        cmocka_unit_test(resent_packets_count_once),
        cmocka_unit_test(the_intervals_in_which_a_qp_starts_and_stops_do_not_count),
        cmocka_unit_test(the_ports_bytes_give_the_mtu_and_tell_a_read),
        cmocka_unit_test(resends_do_not_make_packets_look_larger),
        cmocka_unit_test(full_packets_on_the_port_say_nothing_of_a_qp_that_sends_few),
        cmocka_unit_test(a_small_write_is_a_whole_message_and_its_reth_is_no_payload),
        cmocka_unit_test(a_mixture_of_sizes_gives_a_range_and_no_figure),
        cmocka_unit_test(bunched_steps_give_the_round_trip_and_a_faster_link),
        cmocka_unit_test(even_steps_may_be_a_full_link_and_give_no_round_trip),
        cmocka_unit_test(steps_that_no_ack_released_are_the_senders),
        cmocka_unit_test(on_a_port_that_is_never_quiet_the_steps_say_nothing),
        cmocka_unit_test(perftests_command_line_gives_only_what_it_settles),
        cmocka_unit_test(the_unit_that_perftest_erased_follows_from_its_pinned_memory),
        cmocka_unit_test(with_no_size_a_send_queue_fits_any_rate),
        cmocka_unit_test(a_port_stands_in_for_psns_that_do_not_move),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
