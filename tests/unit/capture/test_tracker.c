#include <stdlib.h>

#include "capture/flows/rc.h"
#include "check.h"
#include "core/base/numbers.h"
#include "core/wire/opcode.h"

enum { MTU = 1024 };

#define DAY_NS (86400 * LH_NS_PER_S)

static struct lh_packet packet_of(int64_t time_ns, uint8_t opcode, uint32_t qpn, uint32_t psn)
{
    bool back = opcode == LH_ACKNOWLEDGE;
    struct lh_packet packet = {
        .time_ns = time_ns,
        .bth = {.dest_qpn = qpn, .psn = psn & LH_PSN_MAX, .opcode = opcode},
        .payload_bytes = back ? 0 : MTU,
    };
    lh_address_set_ipv4(&packet.source, (const uint8_t[]){192, 0, 2, back});
    lh_address_set_ipv4(&packet.destination, (const uint8_t[]){192, 0, 2, !back});
    return packet;
}

static void add(struct lh_tracker *tracker, struct lh_packet packet)
{
    assert_true(lh_tracker_add(tracker, &(struct lh_batch){.packets = &packet, .count = 1}, &(struct lh_error){0}));
}

static size_t flow_count(const struct lh_tracker *tracker)
{
    size_t count;
    lh_tracker_flows(tracker, &count);
    return count;
}

static void assert_same_flow(const struct lh_flow *a, const struct lh_flow *b)
{
    assert_true(a->packets == b->packets && a->wire_bytes == b->wire_bytes && a->resent_packets == b->resent_packets);
    assert_true(a->next == b->next && a->recent == b->recent && a->pace_ns == b->pace_ns && a->ids_vary == b->ids_vary);
    assert_true(a->route->carried_bytes == b->route->carried_bytes && a->route->marks == b->route->marks);
    assert_int_equal(lh_flow_payload_bytes(a), lh_flow_payload_bytes(b));
    assert_int_equal(a->step_count, b->step_count);
    assert_memory_equal(a->steps, b->steps, a->step_count * sizeof *a->steps);
}

TEST(the_shortcut_for_bursts_logs_what_each_packet_would)
{
    enum { QPS = 3, BURSTS = 3000, REPEATS_MAX = 40 };
    struct lh_tracker *by_burst = lh_tracker_new(1, NULL), *by_packet = lh_tracker_new(2, NULL);
    struct lh_random random = {7};
    uint32_t psns[QPS] = {0, LH_PSN_MAX - 100, 1 << 20}, frame = 0;
    int64_t now_ns = 0;
    for (int burst = 0; burst < BURSTS; burst++) {
        uint64_t dice = lh_random_next(&random);
        uint32_t qp = (uint32_t)(dice % QPS);
        psns[qp] += dice % 7 == 0 ? (uint32_t)(dice % 61) - 30 : 0; /* a hole, or a resend */
        struct lh_packet model = packet_of(now_ns += 500, LH_WRITE_MIDDLE, 2 + qp, psns[qp]);
        model.frame = ++frame;
        model.traffic_class = dice % 11 == 0 ? LH_ECN_CONGESTED : 0;
        model.repeats = (uint8_t)(dice % REPEATS_MAX);
        lh_track_rdma(by_packet, &model);

        struct lh_passage repeats[REPEATS_MAX];
        for (uint32_t i = 0; i < model.repeats; i++) {
            now_ns += lh_random_next(&random) % 50 == 0 ? 100000 : 200;
            repeats[i] = (struct lh_passage){.time_ns = now_ns, .frame = ++frame, .ip_id = qp == 0 && i % 9 == 1};
            struct lh_packet packet = lh_packet_repeated(&model, repeats, i);
            lh_track_rdma(by_packet, &packet);
        }
        assert_true(lh_tracker_add(by_burst, &(struct lh_batch){&model, 1, repeats}, &(struct lh_error){0}));
        psns[qp] += 1U + model.repeats;
    }
    assert_true(flow_count(by_burst) == QPS && flow_count(by_packet) == QPS);
    for (size_t i = 0; i < QPS; i++)
        assert_same_flow(by_burst->flows[i], by_packet->flows[i]);
    lh_tracker_free(by_burst);
    lh_tracker_free(by_packet);
}

TEST(an_answer_finds_its_flow_by_psn_and_keeps_it)
{
    struct lh_tracker *tracker = lh_tracker_new(1, NULL);
    add(tracker, packet_of(10, LH_WRITE_ONLY, 2, 100000));
    add(tracker, packet_of(20, LH_WRITE_ONLY, 3, LH_PSN_MAX));
    add(tracker, packet_of(30, LH_WRITE_ONLY, 3, 0));
    add(tracker, packet_of(40, LH_ACKNOWLEDGE, 9, LH_PSN_MAX));
    add(tracker, packet_of(50, LH_ACKNOWLEDGE, 9, 0));
    add(tracker, packet_of(60, LH_ACKNOWLEDGE, 8, 5000000));
    assert_true(tracker->flows[0]->answers == 0 && tracker->flows[1]->acked == 2);
    assert_int_equal(lh_tracker_notes(tracker)->orphan_answers, 1);
    lh_tracker_free(tracker);
}

TEST(a_psn_far_ahead_is_another_connection_and_a_near_one_leaves_a_hole)
{
    struct lh_tracker *tracker = lh_tracker_new(1, NULL);
    add(tracker, packet_of(10, LH_WRITE_ONLY, 2, 0));
    add(tracker, packet_of(20, LH_WRITE_ONLY, 2, 1000));
    assert_true(flow_count(tracker) == 1 && tracker->flows[0]->next == 1001 && tracker->flows[0]->packets == 2);
    add(tracker, packet_of(30, LH_WRITE_ONLY, 2, 1000000));
    assert_true(flow_count(tracker) == 2 && tracker->flows[0]->retired && tracker->flows[1]->next == 1);
    lh_tracker_free(tracker);
}

TEST(no_flow_lasts_for_years)
{
    struct lh_tracker *tracker = lh_tracker_new(1, NULL);
    add(tracker, packet_of(0, LH_WRITE_ONLY, 2, 0));
    add(tracker, packet_of(400 * DAY_NS, LH_WRITE_ONLY, 2, 1));
    assert_int_equal(flow_count(tracker), 1);
    add(tracker, packet_of(420 * DAY_NS, LH_WRITE_ONLY, 2, 2));
    add(tracker, packet_of(421 * DAY_NS, LH_ACKNOWLEDGE, 9, 2));
    assert_true(flow_count(tracker) == 2 && tracker->flows[0]->answers == 0 && tracker->flows[1]->answers == 1);
    assert_int_not_equal(tracker->flows[0]->route->id, tracker->flows[1]->route->id);
    lh_tracker_free(tracker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_shortcut_for_bursts_logs_what_each_packet_would),
        cmocka_unit_test(an_answer_finds_its_flow_by_psn_and_keeps_it),
        cmocka_unit_test(a_psn_far_ahead_is_another_connection_and_a_near_one_leaves_a_hole),
        cmocka_unit_test(no_flow_lasts_for_years),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
