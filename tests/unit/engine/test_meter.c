#include "check.h"
#include "core/base/numbers.h"
#include "core/engine/intervals.h"
#include "core/engine/meter.h"

#define RTT_NS (10 * LH_NS_PER_MS)

static struct lh_meter meter;

/* Eight completions 10 us apart, once a round trip: 800 a second. Gives the time of the last. */
static int64_t add_bursts(int64_t completions)
{
    lh_meter_start(&meter, RTT_NS);
    int64_t previous_ns = 0;
    for (int64_t i = 0; i < completions; i++) {
        int64_t now_ns = (i / 8 + 1) * RTT_NS + i % 8 * 10 * LH_NS_PER_US;
        lh_meter_add(&meter, previous_ns, now_ns, 1);
        previous_ns = now_ns;
    }
    return previous_ns;
}

TEST(bursts_give_the_true_rate_wherever_a_short_span_cuts_them)
{
    for (int64_t completions = 41; completions <= 48; completions++) {
        int64_t last_ns = add_bursts(completions);
        for (int64_t from_ns = 2 * RTT_NS; from_ns < 3 * RTT_NS; from_ns += RTT_NS / 7)
            assert_near(lh_meter_rate(&meter, from_ns, last_ns, RTT_NS), 800, 0.01);
    }
}

/* As captured on software iWARP at 50 Mb/s and 30 ms: six QPs in step, each completing three messages in 192 ms. */
TEST(a_pattern_of_several_round_trips_needs_the_long_ramp)
{
    const int64_t rtt_ns = 30 * LH_NS_PER_MS, gaps_ms[] = {50, 50, 92};
    double short_error = 0, long_error = 0, true_rate = 6 * 3 / 0.192;
    lh_meter_start(&meter, rtt_ns);
    for (int64_t qp = 0; qp < 6; qp++)
        for (int64_t i = 0, at_ms = 8 * qp; i < 30; at_ms += gaps_ms[i++ % 3])
            lh_meter_add(&meter, at_ms * LH_NS_PER_MS, (at_ms + gaps_ms[i % 3]) * LH_NS_PER_MS, 1);
    for (int64_t to_ns = 900 * LH_NS_PER_MS; to_ns < 1100 * LH_NS_PER_MS; to_ns += 10 * LH_NS_PER_MS) {
        int64_t ramp_ns = lh_meter_long_ramp_ns(to_ns / 2, rtt_ns);
        short_error = fmax(short_error, fabs(lh_meter_rate(&meter, to_ns / 2, to_ns, rtt_ns) / true_rate - 1));
        long_error = fmax(long_error, fabs(lh_meter_rate(&meter, to_ns / 2, to_ns, ramp_ns) / true_rate - 1));
    }
    assert_between(short_error, 0.025, 1);
    assert_between(long_error, 0, 0.01);
}

TEST(the_rate_survives_the_widening_of_the_bins)
{
    int64_t last_ns = add_bursts(80000);
    assert_near(lh_meter_rate(&meter, last_ns / 10, last_ns, RTT_NS), 800, 0.001);
}

TEST(two_huge_messages_are_enough)
{
    lh_meter_start(&meter, RTT_NS);
    lh_meter_add(&meter, RTT_NS, RTT_NS + 4 * LH_NS_PER_S, 1);
    lh_meter_add(&meter, RTT_NS + 4 * LH_NS_PER_S, RTT_NS + 8 * LH_NS_PER_S, 1);
    assert_near(lh_meter_rate(&meter, 4 * LH_NS_PER_S, 8 * LH_NS_PER_S, RTT_NS), 0.25, 0.001);
}

TEST(silence_after_the_last_completion_lowers_the_rate)
{
    int64_t last_ns = add_bursts(800);
    assert_near(lh_meter_rate(&meter, 0, 100 * last_ns, RTT_NS), 8, 0.01);
}

TEST(a_span_under_two_round_trips_is_unknown)
{
    add_bursts(80);
    assert_false(lh_known(lh_meter_rate(&meter, 2 * RTT_NS, 3 * RTT_NS, RTT_NS)));
}

TEST(intervals_take_fixed_memory_and_keep_their_worst)
{
    static struct lh_intervals intervals;
    for (int i = 0; i < 5000; i++)
        lh_intervals_add(&intervals, &(struct lh_interval){i, i + 1, i == 1234 ? 20 : 100, 1});
    assert_int_equal(intervals.count, 625); /* of 8 each */
    assert_near(intervals.items[624].end_ns, 5000, 0);
    assert_near(intervals.items[1234 / 8].goodput_bps, 90, 1e-9);
    assert_near(intervals.worst.start_ns, 1234, 0);
    assert_near(intervals.worst.goodput_bps, 20, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bursts_give_the_true_rate_wherever_a_short_span_cuts_them),
        cmocka_unit_test(a_pattern_of_several_round_trips_needs_the_long_ramp),
        cmocka_unit_test(the_rate_survives_the_widening_of_the_bins),
        cmocka_unit_test(two_huge_messages_are_enough),
        cmocka_unit_test(silence_after_the_last_completion_lowers_the_rate),
        cmocka_unit_test(a_span_under_two_round_trips_is_unknown),
        cmocka_unit_test(intervals_take_fixed_memory_and_keep_their_worst),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
