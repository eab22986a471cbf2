/* The simulated link. Expected rates are hand arithmetic, or perftest's over Soft-RoCE where a test says so. */
#include "check.h"
#include "core/base/numbers.h"
#include "sim_driver.h"

#define DRIVE(...) drive((struct drive){.path = __VA_ARGS__})
#define MS LH_NS_PER_MS
#define GIGABIT "sim:rate=1G,rtt=5ms,mtu=1024"
#define GIGABIT_LINE_BPS 925.7e6

static uint64_t troubles(const struct driven *driven)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < driven->counters[0].count; i++)
        sum += driven->counters[0].items[i].value + driven->counters[1].items[i].value;
    return sum;
}

TEST(one_message_takes_a_round_trip_and_its_time_on_the_wire)
{
    struct driven driven = DRIVE(GIGABIT, .size_bytes = 1000, .depth = 1);
    assert_int_equal(driven.first_ns, 5 * MS + 8 * (1000 + 82 + 16) + 8 * 86);
}

TEST(the_window_sets_the_rate_whatever_the_depth)
{
    const char *path = "sim:rate=40G,rtt=5ms,mtu=1024,window=512";
    assert_near(DRIVE(path).goodput_bps, 0.839e9, 0.01);
    assert_near(DRIVE(path, .depth = 1024).goodput_bps, 0.839e9, 0.01);
    assert_near(DRIVE(path, .qps = 16).goodput_bps, 13.4e9, 0.01);
}

TEST(sparse_acks_waste_part_of_the_window_as_on_soft_roce)
{
    const char *path = "sim:rate=10G,rtt=50ms,mtu=1024,window=129,ack-every=66";
    assert_near(DRIVE(path, .size_bytes = 1 << 20, .depth = 4, .duration_ns = 60000 * MS).goodput_bps, 10.99e6, 0.04);
    assert_near(DRIVE(path, .size_bytes = 100000, .depth = 8, .duration_ns = 20000 * MS).goodput_bps, 15.6e6, 0.04);
}

TEST(each_cap_on_messages_binds)
{
    double one_bps = 8 * 4096 / 5e-3;
    assert_near(DRIVE(GIGABIT, .size_bytes = 4096, .depth = 8).goodput_bps, 8 * one_bps, 0.02);
    assert_near(DRIVE(GIGABIT ",max-requests=4", .size_bytes = 4096).goodput_bps, 4 * one_bps, 0.02);
    assert_near(DRIVE(GIGABIT, LH_OP_READ, 4096, .read_depth = 2).goodput_bps, 2 * one_bps, 0.02);
}

TEST(only_qps_that_rdma_cm_connected_get_its_window)
{
    const char *path = GIGABIT ",window=256,cm-window=64";
    assert_near(DRIVE(path).goodput_bps, 8 * 256 * 1024 / 5.14e-3, 0.03);
    assert_near(DRIVE(path, .by_cm = true).goodput_bps, 8 * 64 * 1024 / 5.14e-3, 0.03);
}

TEST(a_plain_path_is_lossless_under_any_load)
{
    for (enum lh_op op = LH_OP_WRITE; op <= LH_OP_SEND; op++) {
        struct driven driven = DRIVE(GIGABIT, op, .qps = 300, .ack_timeout = 14, .duration_ns = 2000 * MS);
        assert_near(driven.goodput_bps, GIGABIT_LINE_BPS, 0.06);
        assert_int_equal(troubles(&driven), 0);
    }
}

TEST(a_bottleneck_queues_a_round_trip_and_then_drops)
{
    struct driven fits = DRIVE(GIGABIT ",port=10G", .depth = 8);
    assert_int_equal(troubles(&fits), 0);
    struct driven floods = DRIVE(GIGABIT ",port=10G", .depth = 64);
    assert_true(counted(&floods, "packet_seq_err") > 0);
    struct driven deep = DRIVE(GIGABIT ",port=10G,queue=8M", .depth = 64);
    assert_near(deep.goodput_bps, GIGABIT_LINE_BPS, 0.01);
}

TEST(pfc_keeps_a_bottleneck_full_and_lossless)
{
    struct driven driven = DRIVE(GIGABIT ",port=10G,queue=128K,pfc=64K");
    assert_near(driven.goodput_bps, GIGABIT_LINE_BPS, 0.01);
    assert_true(counted(&driven, "rx_pause") > 0);
    assert_int_equal(troubles(&driven), counted(&driven, "rx_pause"));
}

TEST(pause_frames_take_their_share_of_the_time)
{
    assert_near(DRIVE(GIGABIT ",pause=30%").goodput_bps, 0.7 * GIGABIT_LINE_BPS, 0.02);
    assert_near(DRIVE(GIGABIT ",pause=60%", LH_OP_READ).goodput_bps, 0.4 * GIGABIT_LINE_BPS, 0.04);
}

/* A loss in 2,000 packets costs go-back-N the 566 of one round trip, and selective repeat one. */
TEST(go_back_n_pays_a_round_trip_for_a_loss)
{
    for (enum lh_op op = LH_OP_WRITE; op <= LH_OP_SEND; op++) {
        struct drive settings = {GIGABIT ",loss=0.05%", op, .read_depth = 64, .duration_ns = 2000 * MS};
        assert_near(drive(settings).goodput_bps, GIGABIT_LINE_BPS * 2000 / 2566, 0.06);
        settings.path = GIGABIT ",loss=0.05%,recovery=selective";
        assert_near(drive(settings).goodput_bps, GIGABIT_LINE_BPS, 0.01);
    }
}

/* 2 s hold seven timeouts of 268 ms. */
TEST(soft_roces_timer_runs_out_where_each_ack_covers_all_that_is_outstanding)
{
    struct drive settings = {"sim:rate=100M,rtt=30ms,mtu=1024,window=129,ack-every=66", .size_bytes = 16384, .depth = 1,
                             .ack_timeout = 16, .duration_ns = 2000 * MS};
    struct driven lone = drive(settings);
    assert_between(counted(&lone, "local_ack_timeout_err"), 6, 7);
    settings.depth = 2;
    struct driven two = drive(settings);
    assert_int_equal(counted(&two, "local_ack_timeout_err"), 0);
}

/* The lab measured 3.7 Mb/s here. A NIC that heeds every NAK waits for a timeout far less often. */
TEST(soft_roce_waits_for_the_timeout_after_a_second_loss)
{
    struct drive settings = {"sim:rate=100M,rtt=30ms,mtu=1024,window=129,ack-every=66,loss=1%", .ack_timeout = 17,
                             .duration_ns = 300000 * MS};
    assert_between(drive(settings).goodput_bps, 3.3e6, 5e6);
    settings.path = "sim:rate=100M,rtt=30ms,mtu=1024,window=129,ack-every=66,loss=1%,recovery=go-back-n";
    assert_between(drive(settings).goodput_bps, 12e6, 18e6);
}

/* Bursts of 8 are an eighth as many gaps, and a gap costs go-back-N the same however long it is. */
TEST(a_burst_of_loss_costs_one_round_trip)
{
    struct driven driven = DRIVE(GIGABIT ",loss=0.4%,loss-burst=8", .duration_ns = 2000 * MS);
    assert_near(driven.goodput_bps, GIGABIT_LINE_BPS * 2000 / 2566, 0.06);
}

TEST(a_lost_ack_matters_only_if_no_other_follows)
{
    assert_near(DRIVE(GIGABIT ",ack-loss=10%").goodput_bps, GIGABIT_LINE_BPS, 0.02);
    struct driven alone =
        DRIVE(GIGABIT ",ack-loss=10%", .size_bytes = 1024, .depth = 1, .ack_timeout = 12, .duration_ns = 20000 * MS);
    assert_near(counted(&alone, "local_ack_timeout_err"), (double)alone.messages / 9, 0.15);
    assert_int_equal(counted(&alone, "out_of_sequence"), 0);
}

TEST(jitter_lengthens_the_round_trip_and_keeps_the_order)
{
    struct driven one = DRIVE(GIGABIT ",jitter=1ms", .size_bytes = 64, .depth = 1, .duration_ns = 3000 * MS);
    assert_near(one.messages, 3000 / 6.0, 0.01);
    struct driven full = DRIVE(GIGABIT ",jitter=1ms");
    assert_near(full.goodput_bps, GIGABIT_LINE_BPS, 0.01);
    assert_int_equal(troubles(&full), 0);
}

TEST(other_traffic_takes_its_share_of_the_link)
{
    assert_near(DRIVE(GIGABIT ",other=300M,queue=16M", .depth = 32, .duration_ns = 1000 * MS).goodput_bps,
                0.7 * GIGABIT_LINE_BPS, 0.02);
    struct driven floods = DRIVE(GIGABIT ",other=300M,queue=1M");
    assert_true(counted(&floods, "out_of_sequence") > 0);
}

/* 24 messages are 1,699 kB on the wire, of which the path holds 625 kB: the queue is 55% of the way up. */
TEST(marks_grow_likelier_between_the_two_thresholds)
{
    const char *path = GIGABIT ",port=10G,queue=4M,ecn=500000,ecn-max=1500000,ecn-chance=20%,cnp=off";
    struct driven driven = DRIVE(path, .depth = 24, .duration_ns = 1000 * MS);
    assert_near(counted(&driven, "np_ecn_marked_roce_packets"), 0.11 * 64 * (double)driven.messages, 0.1);
}

static void note_ttl(void *context, int64_t time_ns, const uint8_t *bytes, size_t captured_bytes, size_t wire_bytes)
{
    (void)time_ns, (void)captured_bytes;
    enum { TTL_AT = 22 };
    ((uint8_t *)context)[wire_bytes < 100] = bytes[TTL_AT];
}

TEST(the_ttl_falls_only_where_there_is_a_router)
{
    static const struct {
        const char *path;
        uint8_t data_ttl, ack_ttl;
    } cases[] = {
        {GIGABIT ",tap=30%", 63, 63},
        {GIGABIT ",tap=30%,routers=middle", 64, 63},
        {GIGABIT ",tap=server,routers=none", 64, 64},
    };
    for (size_t i = 0; i < LH_COUNT_OF(cases); i++) {
        uint8_t ttls[2] = {0};
        DRIVE(cases[i].path, .depth = 1, .tap = &(struct lh_sim_tap){note_ttl, ttls});
        assert_int_equal(ttls[0], cases[i].data_ttl);
        assert_int_equal(ttls[1], cases[i].ack_ttl);
    }
}

TEST(every_send_arrives_once_whatever_befalls_it)
{
    static const char *const paths[] = {
        GIGABIT ",loss=3%,reorder=3%,rnr=3%,adaptive=2ms",
        GIGABIT ",loss=3%,reorder=3%,rnr=3%,adaptive=2ms,recovery=selective",
    };
    for (size_t i = 0; i < LH_COUNT_OF(paths); i++) {
        struct driven driven = DRIVE(paths[i], LH_OP_SEND, 3000, 8, .ack_timeout = 12, .duration_ns = 3000 * MS);
        assert_int_equal(driven.status, 0);
        assert_true(driven.messages > 500);
        assert_between(driven.received, driven.messages, driven.messages + 8);
    }
}

TEST(reordering_looks_like_loss_to_go_back_n)
{
    struct driven driven = DRIVE(GIGABIT ",reorder=0.5%");
    assert_true(counted(&driven, "out_of_sequence") > 0);
    assert_true(driven.goodput_bps < 0.5 * GIGABIT_LINE_BPS);
    assert_near(DRIVE(GIGABIT ",reorder=0.5%,recovery=selective").goodput_bps, GIGABIT_LINE_BPS, 0.02);
}

TEST(a_short_timeout_resends_what_was_never_lost)
{
    struct driven driven = DRIVE("sim:rate=1G,rtt=100ms,mtu=1024,window=128", .ack_timeout = 14);
    assert_between(counted(&driven, "local_ack_timeout_err"), 38, 40);
    assert_true(counted(&driven, "duplicate_request") > 0);
    assert_int_equal(counted(&driven, "out_of_sequence"), 0);
}

TEST(an_adaptive_timer_doubles_and_ignores_the_timeout)
{
    /* After 2, 6, 14 and 30 ms. */
    struct driven driven = DRIVE("sim:rate=1G,rtt=40ms,adaptive=2ms", LH_OP_READ, 1024, 1, .duration_ns = 39 * MS);
    assert_int_equal(counted(&driven, "roce_adp_retrans"), 4);
    assert_int_equal(counted(&driven, "local_ack_timeout_err"), 0);
}

TEST(a_send_without_a_buffer_waits_and_tries_for_ever)
{
    struct driven driven = DRIVE(GIGABIT, LH_OP_SEND, 1024, 1, .no_receives = true, .duration_ns = 628 * MS);
    assert_int_equal(driven.messages + driven.status, 0);
    assert_near(counted(&driven, "rnr_nak_retry_err"), 100, 0.02);
}

TEST(a_short_outage_stalls_and_a_long_one_fails)
{
    struct drive settings = {GIGABIT ",outage=100ms,outage-at=50ms", .ack_timeout = 14, .duration_ns = 800 * MS};
    struct driven stalled = drive(settings);
    assert_int_equal(counted(&stalled, "local_ack_timeout_err"), 1);
    assert_near(stalled.goodput_bps, GIGABIT_LINE_BPS, 0.01);
    settings.path = GIGABIT ",outage=10s,outage-at=50ms";
    struct driven failed = drive(settings);
    assert_int_equal(failed.status, LH_STATUS_RETRY_EXCEEDED);
    assert_near(failed.last_ns, 52.5e6 + 8 * 67.1e6, 0.01);
}

TEST(a_narrow_hop_drops_only_large_packets)
{
    assert_true(DRIVE(GIGABIT ",port-mtu=4096", .size_bytes = 1024).messages > 0);
    assert_int_equal(DRIVE(GIGABIT ",port-mtu=4096", .size_bytes = 1025).messages, 0);
}

TEST(cnps_slow_the_sender_and_marks_alone_do_not)
{
    struct driven slowed = DRIVE("sim:rate=10G,port=25G,rtt=2ms,ecn=100K,queue=64M");
    assert_true(counted(&slowed, "rp_cnp_handled") > 0);
    assert_int_equal(counted(&slowed, "out_of_sequence"), 0);
    assert_true(slowed.goodput_bps < 0.8 * 9.801e9);
    struct driven marked = DRIVE("sim:rate=10G,rtt=2ms,marks=10%,cnp=off");
    assert_near(counted(&marked, "np_ecn_marked_roce_packets"), 1.6 * (double)marked.messages, 0.1);
    assert_near(marked.goodput_bps, 9.801e9, 0.01);
}

TEST(uc_loses_whole_messages_and_never_resends)
{
    struct driven driven = DRIVE(GIGABIT ",loss=5%", LH_OP_SEND, 4096, .uc = true, .duration_ns = 500 * MS);
    assert_near(driven.goodput_bps, GIGABIT_LINE_BPS, 0.01);
    assert_near(driven.received, 0.8145 * (double)driven.messages, 0.02);
}

static void check_order(void *context, int64_t time_ns, const uint8_t *bytes, size_t captured_bytes, size_t wire_bytes)
{
    (void)bytes;
    int64_t *latest_ns = context;
    assert_true(time_ns >= *latest_ns);
    assert_int_equal(captured_bytes, LH_MIN(wire_bytes, 128));
    *latest_ns = time_ns;
}

TEST(a_seed_repeats_a_run_and_a_tap_does_not_change_it)
{
    int64_t latest_ns = 0;
    struct lh_sim_tap tap = {check_order, &latest_ns};
    struct driven first = DRIVE(GIGABIT ",loss=0.2%,reorder=0.1%,seed=1");
    assert_int_equal(DRIVE(GIGABIT ",loss=0.2%,reorder=0.1%,seed=1,tap=70%", .tap = &tap).last_ns, first.last_ns);
    assert_near(latest_ns, 200 * MS, 0.03);
    assert_int_not_equal(DRIVE(GIGABIT ",loss=0.2%,reorder=0.1%,seed=2").last_ns, first.last_ns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_message_takes_a_round_trip_and_its_time_on_the_wire),
        cmocka_unit_test(the_window_sets_the_rate_whatever_the_depth),
        cmocka_unit_test(sparse_acks_waste_part_of_the_window_as_on_soft_roce),
        cmocka_unit_test(each_cap_on_messages_binds),
        cmocka_unit_test(only_qps_that_rdma_cm_connected_get_its_window),
        cmocka_unit_test(a_plain_path_is_lossless_under_any_load),
        cmocka_unit_test(a_bottleneck_queues_a_round_trip_and_then_drops),
        cmocka_unit_test(pfc_keeps_a_bottleneck_full_and_lossless),
        cmocka_unit_test(pause_frames_take_their_share_of_the_time),
        cmocka_unit_test(go_back_n_pays_a_round_trip_for_a_loss),
        cmocka_unit_test(soft_roces_timer_runs_out_where_each_ack_covers_all_that_is_outstanding),
        cmocka_unit_test(soft_roce_waits_for_the_timeout_after_a_second_loss),
        cmocka_unit_test(a_burst_of_loss_costs_one_round_trip),
        cmocka_unit_test(a_lost_ack_matters_only_if_no_other_follows),
        cmocka_unit_test(jitter_lengthens_the_round_trip_and_keeps_the_order),
        cmocka_unit_test(other_traffic_takes_its_share_of_the_link),
        cmocka_unit_test(marks_grow_likelier_between_the_two_thresholds),
        cmocka_unit_test(the_ttl_falls_only_where_there_is_a_router),
        cmocka_unit_test(every_send_arrives_once_whatever_befalls_it),
        cmocka_unit_test(reordering_looks_like_loss_to_go_back_n),
        cmocka_unit_test(a_short_timeout_resends_what_was_never_lost),
        cmocka_unit_test(an_adaptive_timer_doubles_and_ignores_the_timeout),
        cmocka_unit_test(a_send_without_a_buffer_waits_and_tries_for_ever),
        cmocka_unit_test(a_short_outage_stalls_and_a_long_one_fails),
        cmocka_unit_test(a_narrow_hop_drops_only_large_packets),
        cmocka_unit_test(cnps_slow_the_sender_and_marks_alone_do_not),
        cmocka_unit_test(uc_loses_whole_messages_and_never_resends),
        cmocka_unit_test(a_seed_repeats_a_run_and_a_tap_does_not_change_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
