/* One connection on a 10 Gb/s link with a round trip of 1,000 us. A packet takes 1 us. */
#include "check.h"
#include "core/base/numbers.h"
#include "script.h"

#define US LH_NS_PER_US

enum { RTT_US = 1000, ROUNDS = 10, LONG_MESSAGE = 100000 };

static struct script at_sender(uint32_t message_packets)
{
    return (struct script){.message_packets = message_packets, .routed_after = true};
}

static struct script on_path(uint32_t message_packets)
{
    return (struct script){.message_packets = message_packets, .routed_before = true, .routed_after = true};
}

/* Each round is a burst of `packets` and one ACK for them all, which releases the next. So a round takes
 * packets - 1 + 1,000 us. The ACK passes the tap `downstream_us` after the burst's last packet. */
static void add_rounds(struct script *script, uint32_t packets, int64_t downstream_us)
{
    for (uint32_t round = 0; round < ROUNDS; round++) {
        int64_t start_us = (int64_t)round * (packets - 1 + RTT_US);
        script_send(script, start_us, round * packets, packets);
        script_ack(script, start_us + packets - 1 + downstream_us, (round + 1) * packets - 1);
    }
}

TEST(a_ceiling_in_mid_message_is_the_window_wherever_the_tap_is)
{
    static const struct {
        int64_t downstream_us;
        enum lh_tap tap;
    } places[] = {{RTT_US, LH_TAP_SENDER}, {600, LH_TAP_PATH}, {2, LH_TAP_RECEIVER}};
    for (size_t i = 0; i < LH_COUNT_OF(places); i++) {
        struct script script = {.message_packets = LONG_MESSAGE}; /* no TTL helps */
        add_rounds(&script, 100, places[i].downstream_us);
        struct outcome seen = script_play(&script);
        assert_true(lh_range_holds(seen.trip.range_ns, RTT_US * US));
        assert_near(seen.trip.range_ns.high, RTT_US * US, 0.02);
        assert_int_equal(seen.trip.tap, places[i].tap);
        assert_int_equal(seen.stats.within_messages.packets, 100);
        assert_int_equal(seen.stats.most_packets, 100);
        assert_int_equal(seen.stats.spent_ns[LH_WAIT_PACKETS], 9 * (RTT_US * US));
        assert_int_equal(seen.stats.spent_ns[LH_WAIT_NONE], 10 * (99 * US));
    }
}

/* One ACK for 100 packets would come at the same time over a path of 100 us and a 1 Gb/s link. */
TEST(the_round_trip_is_settled_only_if_acks_show_the_link_beyond_the_tap)
{
    struct script one_ack = at_sender(LONG_MESSAGE), two_acks = at_sender(LONG_MESSAGE);
    add_rounds(&one_ack, 100, RTT_US);
    for (uint32_t round = 0; round < ROUNDS; round++) {
        int64_t start_us = (int64_t)round * (49 + RTT_US);
        script_send(&two_acks, start_us, round * 100, 100);
        script_ack(&two_acks, start_us + 49 + RTT_US, round * 100 + 49);
        script_ack(&two_acks, start_us + 99 + RTT_US, round * 100 + 99);
    }
    struct outcome unsure = script_play(&one_ack);
    assert_false(lh_known(unsure.rtt_us));
    assert_true(lh_range_holds(unsure.trip.range_ns, 100 * US));
    assert_near(script_play(&two_acks).rtt_us, RTT_US, 0.001);
}

TEST(a_ceiling_between_messages_may_count_packets_or_messages)
{
    struct script script = at_sender(10);
    add_rounds(&script, 40, RTT_US);
    struct lh_flow_stats stats = script_play(&script).stats;
    assert_int_equal(stats.waits[LH_WAIT_EITHER], 9);
    assert_int_equal(stats.between_messages.messages, 4);
    assert_int_equal(stats.between_messages.packets, 40);
}

TEST(away_from_the_sender_a_full_queue_may_be_a_timer)
{
    struct script script = on_path(10);
    add_rounds(&script, 40, 500);
    assert_int_equal(script_play(&script).stats.waits[LH_WAIT_UNCLEAR], 9);
}

TEST(bursts_that_do_not_wait_for_acks_are_the_senders)
{
    struct script script = at_sender(10);
    for (uint32_t i = 0; i < 20; i++) {
        script_send(&script, (int64_t)i * 300, i * 10, 10);
        script_ack(&script, (int64_t)i * 300 + 9 + RTT_US, i * 10 + 9);
    }
    struct outcome seen = script_play(&script);
    assert_int_equal(seen.stats.spent_ns[LH_WAIT_NOTHING_POSTED], 19 * (291 * US));
    assert_int_equal(seen.stats.between_messages.stops, 0);
    assert_int_equal(seen.stats.most_messages, 4); /* those sent in 1,009 us */
    assert_near(seen.rtt_us, RTT_US, 0.1);         /* a slower link could have taken some of it */
}

TEST(a_sender_that_never_rests_fills_the_link_and_shows_its_round_trip_only_nearby)
{
    struct script scripts[] = {at_sender(50), on_path(50)};
    for (size_t i = 0; i < LH_COUNT_OF(scripts); i++) {
        script_send(&scripts[i], 0, 0, 3500);
        for (uint32_t last = 49; last < 3500; last += 50)
            script_ack(&scripts[i], last + (i == 0 ? RTT_US : 400), last);
        struct outcome seen = script_play(&scripts[i]);
        assert_int_equal(seen.stats.spent_ns[LH_WAIT_NONE], 3499 * US);
        assert_near(seen.link_bps.low, 10e9, 0.001);
        assert_true(i == 0 ? seen.rtt_us == RTT_US : !lh_known(seen.rtt_us));
    }
}

/* A window of 60 messages of 10 packets before a 1 Gb/s hop, where one takes 100 us: 6,000 us stand in flight. */
TEST(a_full_window_that_stands_in_a_queue_is_the_link)
{
    struct script script = at_sender(10);
    script_send(&script, 0, 0, 600);
    for (uint32_t i = 0; i < 240; i++) {
        int64_t acked_us = RTT_US + 90 + (int64_t)i * 100; /* nine packets are ahead of the first one's last */
        script_ack(&script, acked_us, i * 10 + 9);
        if (i < 180)
            script_send(&script, acked_us, 600 + i * 10, 10);
    }
    struct outcome seen = script_play(&script);
    assert_int_equal(seen.stats.spent_ns[LH_WAIT_QUEUE], (491 + 179 * 91) * US);
    assert_near(seen.link_bps.low, 1e9, 0.02);
    assert_near(seen.link_bps.high, 1e9, 0.02);
    assert_near(seen.rtt_us, RTT_US, 0.011); /* and not the first ACK's 1,081 */
}

/* Batches of eight 2-packet messages, each `period_us`, before a 1 Gb/s hop where a batch takes 160 us. A second batch
 * at the start leaves a queue there of a sixth of the round trip, for as long as the sender keeps up. */
static struct lh_flow_stats post_batches(int64_t period_us)
{
    struct script script = at_sender(2);
    int64_t free_us = 0;
    for (uint32_t message = 0; message < 800; message++) {
        int64_t batch = message / 8;
        int64_t sent_us = (batch < 2 ? batch * 16 : (batch - 1) * period_us) + INT64_C(2) * (message % 8);
        free_us = LH_MAX(free_us, sent_us) + 20;
        script_send(&script, sent_us, 2 * message, 2);
        script_ack(&script, free_us + RTT_US, 2 * message + 1);
    }
    return script_play(&script).stats;
}

TEST(pauses_between_batches_are_the_senders_only_if_the_link_ahead_idles)
{
    struct lh_flow_stats full = post_batches(160), idling = post_batches(200);
    assert_int_equal(full.waits[LH_WAIT_NOTHING_POSTED] + full.waits[LH_WAIT_UNCLEAR], 0);
    assert_int_equal(idling.waits[LH_WAIT_NOTHING_POSTED] + idling.waits[LH_WAIT_UNCLEAR],
                     98 - 4); /* the queue lasts for four */
}

/* The window reopens in ten steps, and the capture starts after four of a round's ACKs have passed. */
TEST(a_capture_that_starts_within_a_train_of_acks_still_gives_the_round_trip)
{
    struct script script = {.message_packets = LONG_MESSAGE, .routed_before = true};
    for (uint32_t round = 0; round < ROUNDS; round++) {
        int64_t start_us = (int64_t)round * (19 + RTT_US);
        script_send(&script, start_us, round * 200, 200);
        for (uint32_t last = 19; last < 200; last += 20)
            script_ack(&script, start_us + last, round * 200 + last);
    }
    script_miss(&script, 0, 80);
    struct outcome seen = script_play(&script);
    assert_near(seen.rtt_us, RTT_US, 0.001);
    assert_int_equal(seen.stats.within_messages.packets, 200);
}

TEST(a_hole_that_is_acknowledged_and_never_resent_is_the_captures)
{
    struct script script = at_sender(LONG_MESSAGE);
    add_rounds(&script, 100, RTT_US);
    script_miss(&script, 2 * 1099 + 30, 2 * 1099 + 37);
    struct lh_flow_stats stats = script_play(&script).stats;
    assert_int_equal(stats.missed, 7);
    assert_int_equal(stats.losses, 0);
    assert_int_equal(stats.within_messages.packets, 100);
}

/* After the ten rounds, which end at 10,990 us, one more burst. Its packet 1,040 draws a NAK at 12,031 us. The sender
 * goes back, all is acknowledged at `acked_us`, and it goes on. */
static struct lh_flow_stats recover(uint8_t syndrome, int64_t resent_us, int64_t acked_us)
{
    struct script script = at_sender(LONG_MESSAGE);
    add_rounds(&script, 100, RTT_US);
    script_send(&script, 10990, 1000, 100);
    if (syndrome)
        script_nak(&script, 12031, 1040, syndrome);
    else
        script_ack(&script, 12029, 1039);
    script_send(&script, resent_us, 1040, 60);
    script_ack(&script, acked_us, 1099);
    script_send(&script, acked_us, 1100, 100);
    script_ack(&script, acked_us + 1099, 1199);
    return script_play(&script).stats;
}

TEST(a_nak_whose_resend_is_needed_is_a_loss)
{
    struct lh_flow_stats stats = recover(LH_SYNDROME_SEQUENCE_NAK, 12031, 13090);
    assert_int_equal(stats.losses, 1);
    assert_int_equal(stats.spent_ns[LH_WAIT_LOST_PACKET], (13090 - 11089) * US);
    assert_int_equal(stats.stalls[0].ended_by, LH_ENDED_BY_NAK);
    assert_false(stats.stalls[0].alarming);
}

TEST(a_nak_that_is_mended_before_its_resend_could_arrive_is_reordering)
{
    struct lh_flow_stats stats = recover(LH_SYNDROME_SEQUENCE_NAK, 12031, 12095);
    assert_int_equal(stats.reorderings, 1);
    assert_int_equal(stats.losses, 0);
}

TEST(an_rnr_nak_is_no_loss)
{
    struct lh_flow_stats stats = recover(LH_SYNDROME_RNR_NAK | 12, 12671, 13730); /* code 12 is 640 us */
    assert_int_equal(stats.spent_ns[LH_WAIT_RNR], (13730 - 11089) * US);
    assert_int_equal(stats.stalls[0].ended_by, LH_ENDED_BY_RNR_TIMER);
    assert_int_equal(stats.losses, 0);
}

TEST(a_loss_that_only_the_timer_finds_is_an_alarming_stall)
{
    struct lh_flow_stats stats = recover(0, 79000, 80059);
    assert_int_equal(stats.losses, 1);
    assert_int_equal(stats.stalls[0].length_ns, (80059 - 11089) * US);
    assert_int_equal(stats.stalls[0].ended_by, LH_ENDED_BY_TIMEOUT);
    assert_true(stats.stalls[0].alarming);
}

/* The timer resends each burst after 600 us. */
static struct script resent_early(void)
{
    struct script script = at_sender(LONG_MESSAGE);
    add_rounds(&script, 100, RTT_US);
    for (uint32_t round = 0; round < ROUNDS; round++)
        script_send(&script, (int64_t)round * 1099 + 600, round * 100, 100);
    return script;
}

TEST(a_resend_whose_ack_was_on_its_way_is_early)
{
    struct script script = resent_early();
    struct lh_flow_stats stats = script_play(&script).stats;
    assert_int_equal(stats.early_resends, 10);
    assert_int_equal(stats.resend_after_ns, 600 * US);
    assert_int_equal(stats.losses, 0);
    assert_int_equal(stats.waits[LH_WAIT_PACKETS], 9);
}

TEST(a_resend_whose_first_copy_was_missed_does_not_shorten_the_round_trip)
{
    struct script script = resent_early();
    script_miss(&script, 0, 500); /* so the first ACK seems to take 400 us */
    assert_near(script_play(&script).trip.range_ns.high, RTT_US * US, 0.02);
}

/* The TTLs put the tap at the sender, but 500 us of switched link lie before it. */
TEST(a_resend_that_crossed_its_ack_before_the_tap_is_no_loss)
{
    struct script script = at_sender(10);
    script_send(&script, 0, 0, 10);
    script_ack(&script, 509, 9);
    script_send(&script, 900, 0, 10);
    assert_int_equal(script_play(&script).stats.losses, 0);
}

TEST(gaps_that_pause_frames_cover_are_pauses)
{
    struct script script = at_sender(100);
    for (uint32_t i = 0; i < 20; i++) {
        int64_t start_us = (int64_t)i * 300;
        script_send(&script, start_us, i * 100, 100);
        script_pause(&script, start_us + 99, start_us + 299);
        script_ack(&script, start_us + 99 + RTT_US, i * 100 + 99);
    }
    assert_int_equal(script_play(&script).stats.spent_ns[LH_WAIT_PAUSE], 19 * (201 * US));
}

TEST(without_acks_nothing_is_claimed)
{
    struct script script = at_sender(LONG_MESSAGE);
    for (uint32_t round = 0; round < ROUNDS; round++)
        script_send(&script, (int64_t)round * 1099, round * 100, 100);
    struct outcome seen = script_play(&script);
    assert_int_equal(seen.stats.spent_ns[LH_WAIT_UNKNOWN], 9 * (RTT_US * US));
    assert_int_equal(seen.stats.most_packets, 0);
    assert_int_equal(seen.trip.tap, LH_TAP_UNKNOWN);
    assert_false(lh_known(seen.rtt_us));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ceiling_in_mid_message_is_the_window_wherever_the_tap_is),
        cmocka_unit_test(the_round_trip_is_settled_only_if_acks_show_the_link_beyond_the_tap),
        cmocka_unit_test(a_ceiling_between_messages_may_count_packets_or_messages),
        cmocka_unit_test(away_from_the_sender_a_full_queue_may_be_a_timer),
        cmocka_unit_test(bursts_that_do_not_wait_for_acks_are_the_senders),
        cmocka_unit_test(a_sender_that_never_rests_fills_the_link_and_shows_its_round_trip_only_nearby),
        cmocka_unit_test(a_full_window_that_stands_in_a_queue_is_the_link),
        cmocka_unit_test(pauses_between_batches_are_the_senders_only_if_the_link_ahead_idles),
        cmocka_unit_test(a_capture_that_starts_within_a_train_of_acks_still_gives_the_round_trip),
        cmocka_unit_test(a_hole_that_is_acknowledged_and_never_resent_is_the_captures),
        cmocka_unit_test(a_nak_whose_resend_is_needed_is_a_loss),
        cmocka_unit_test(a_nak_that_is_mended_before_its_resend_could_arrive_is_reordering),
        cmocka_unit_test(an_rnr_nak_is_no_loss),
        cmocka_unit_test(a_loss_that_only_the_timer_finds_is_an_alarming_stall),
        cmocka_unit_test(a_resend_whose_ack_was_on_its_way_is_early),
        cmocka_unit_test(a_resend_whose_first_copy_was_missed_does_not_shorten_the_round_trip),
        cmocka_unit_test(a_resend_that_crossed_its_ack_before_the_tap_is_no_loss),
        cmocka_unit_test(gaps_that_pause_frames_cover_are_pauses),
        cmocka_unit_test(without_acks_nothing_is_claimed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
