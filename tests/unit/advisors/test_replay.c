/* Fits, predictions and steps, from evidence and events that are written out by hand. */
#include "advisors/replay/steps.h"
#include "advisors/replay/what_if.h"
#include "check.h"
#include "core/base/numbers.h"

#define MS LH_NS_PER_MS
#define BOTH (lh_limit_bit(LH_LIMIT_NIC_WINDOW) | lh_limit_bit(LH_LIMIT_SEND_QUEUE))
#define WHAT_IF(evidence, verdict, ...)                                                                                \
    what_if_of(evidence, verdict, (struct lh_changes){.path.loss = LH_UNKNOWN, __VA_ARGS__})

static const struct lh_verdict by_window = {LH_LIMIT_NIC_WINDOW};

/* Eight messages of 64 KiB in each 5 ms. */
static struct lh_evidence stalled_link(void)
{
    struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_CAPTURE);
    evidence.path = (struct lh_path){.rtt_ns = 5 * MS, .mtu = 1024, .ack_every = 16};
    evidence.workload = (struct lh_workload){.size_bytes = 65536, .qps = 1};
    evidence.goodput_bps = 0.838e9;
    evidence.in_flight.packets = 512;
    evidence.in_flight.messages = 8;
    evidence.in_flight.bytes = 524288;
    return evidence;
}

static struct lh_what_if what_if_of(struct lh_evidence evidence, struct lh_verdict verdict, struct lh_changes changes)
{
    struct lh_what_if what_if;
    struct lh_error err;
    assert_true(lh_what_if(&evidence, &verdict, 39e9, &changes, NULL, &what_if, &err));
    return what_if;
}

TEST(each_change_acts_on_a_window)
{
    struct lh_evidence seen = stalled_link();
    assert_near(WHAT_IF(seen, by_window, .workload.qps = 16).predicted[0].goodput_bps, 13.4e9, 0.01);
    assert_near(WHAT_IF(seen, by_window, .workload.depth = 1024).predicted[0].goodput_bps, 0.838e9, 0.01);
    assert_near(WHAT_IF(seen, by_window, .workload.size_bytes = 1024).predicted[0].goodput_bps, 0.2097e9, 0.01);
    assert_near(WHAT_IF(seen, by_window, .path.mtu = 4096).predicted[0].goodput_bps, 3.35e9, 0.01);
    assert_near(WHAT_IF(seen, by_window, .path.window_packets = 2048).predicted[0].goodput_bps, 3.35e9, 0.01);
    assert_near(WHAT_IF(seen, by_window, .path.rtt_ns = 50 * MS).predicted[0].goodput_bps, 83.9e6, 0.01);
    struct lh_what_if slow = WHAT_IF(seen, by_window, .path.rate_bps = 100e6);
    assert_near(slow.predicted[0].goodput_bps, 92.57e6, 0.01);
    assert_int_equal(slow.predicted[0].limit, LH_LIMIT_LINK);
}

TEST(a_rate_that_was_never_reached_is_named_until_it_is_given)
{
    struct lh_changes changes = {.workload.qps = 64, .path.loss = LH_UNKNOWN};
    struct lh_what_if what_if = what_if_of(stalled_link(), by_window, changes);
    assert_near(what_if.predicted[0].goodput_bps, 37.03e9, 0.01);
    assert_contains(what_if.fit.assumed[LH_SETTING_RATE], "40 Gb/s");
    assert_true(lh_assumption_stands(&what_if, &changes, LH_SETTING_RATE));
    changes.path.rate_bps = 10e9;
    assert_false(lh_assumption_stands(&what_if, &changes, LH_SETTING_RATE));
}

TEST(an_ambiguous_ceiling_gives_both_answers_where_they_differ)
{
    struct lh_verdict either = {.candidates = BOTH};
    struct lh_what_if deeper = WHAT_IF(stalled_link(), either, .workload.depth = 32);
    assert_int_equal(deeper.count, 2);
    assert_true(deeper.undecided);
    assert_near(deeper.predicted[0].goodput_bps, 0.838e9, 0.01);
    assert_near(deeper.predicted[1].goodput_bps, 3.35e9, 0.01);
    assert_int_equal(WHAT_IF(stalled_link(), either, .workload.qps = 2).count, 1);
}

TEST(a_ceiling_behind_a_full_link_binds_on_a_faster_one)
{
    struct lh_evidence seen = stalled_link();
    seen.path.rate_bps = 100e6;
    seen.goodput_bps = 92.5e6;
    seen.in_flight.packets = 500;
    struct lh_what_if what_if = WHAT_IF(seen, (struct lh_verdict){LH_LIMIT_LINK}, .path.rate_bps = 10e9);
    assert_near(what_if.predicted[0].goodput_bps, 0.81e9, 0.02);
    assert_int_equal(what_if.predicted[0].limit, LH_LIMIT_NIC_WINDOW);
}

TEST(more_qps_do_nothing_for_an_idle_sender)
{
    struct lh_evidence seen = stalled_link();
    seen.goodput_bps = 200e6;
    struct lh_what_if what_if = WHAT_IF(seen, (struct lh_verdict){LH_LIMIT_SENDER}, .workload.qps = 8);
    assert_near(what_if.predicted[0].goodput_bps, 200e6, 0.03);
    assert_int_equal(what_if.predicted[0].limit, LH_LIMIT_SENDER);
}

TEST(a_fit_that_is_too_high_does_not_raise_the_prediction)
{
    struct lh_evidence seen = stalled_link();
    seen.goodput_bps = 0.7e9; /* where 512 packets give 0.838 */
    assert_near(WHAT_IF(seen, by_window, .workload.qps = 4).predicted[0].goodput_bps, 2.8e9, 0.01);
    assert_near(WHAT_IF(seen, by_window, .path.rate_bps = 100e6).predicted[0].goodput_bps, 92.57e6, 0.01);
}

static void check_refused(struct lh_evidence evidence, enum lh_limit limit, const char *reason)
{
    struct lh_what_if what_if = WHAT_IF(evidence, (struct lh_verdict){limit}, .workload.qps = 2);
    assert_int_equal(what_if.count, 0);
    assert_contains(what_if.refusal.cause, reason);
}

TEST(thin_evidence_and_a_bad_fit_get_no_prediction)
{
    struct lh_evidence seen = stalled_link();
    check_refused(seen, LH_LIMIT_UNKNOWN, "what limits");
    check_refused(seen, LH_LIMIT_UNREACHABLE, "gets through");
    seen.goodput_bps = 0.5e9;
    check_refused(seen, LH_LIMIT_NIC_WINDOW, "misses something");
    seen.path.rtt_ns = 0;
    seen.in_flight.bytes = LH_UNKNOWN;
    check_refused(seen, LH_LIMIT_NIC_WINDOW, "round trip");
}

struct taken {
    size_t count;
    struct lh_replay_step steps[8];
};

static void keep_step(void *context, const struct lh_replay_step *step)
{
    struct taken *taken = context;
    assert_true(taken->count < LH_COUNT_OF(taken->steps));
    taken->steps[taken->count++] = *step;
}

static struct taken fold(int64_t from_ns, int64_t longest_ns)
{
    static const struct lh_event events[] = {
        {LH_EVENT_WAIT, 1000, 1500, 1, 2},
        {LH_EVENT_ACK, 1500, 1500, 2, 2, .packets = 16},
        {LH_EVENT_BURST, 1501, 1510, 3, 18, .packets = 16},
        {LH_EVENT_ACK, 1511, 1511, 19, 19, .packets = 16},
        {LH_EVENT_BURST, 1512, 1520, 20, 35, .packets = 16, .in_flight = 32},
        {LH_EVENT_WAIT, 1520, 9000, 35, 36, .stall = true},
    };
    struct taken taken = {0};
    struct lh_stepper stepper = {1000, from_ns, INT64_MAX, longest_ns, keep_step, &taken};
    for (size_t i = 0; i < LH_COUNT_OF(events); i++)
        lh_stepper_hear(&stepper, &events[i]);
    lh_stepper_flush(&stepper);
    return taken;
}

TEST(acks_and_the_bursts_that_they_release_fold_into_two_steps)
{
    struct taken taken = fold(0, 500);
    assert_int_equal(taken.count, 4);
    const struct lh_event *burst = &taken.steps[2].event;
    assert_int_equal(burst->start_ns, 501);
    assert_int_equal(burst->packets, 32);
    assert_int_equal(burst->last_frame, 35);
    assert_near(burst->in_flight, 32, 0);
    assert_string_equal(lh_replay_step_name(&taken.steps[3]), "stall");
    assert_int_equal(fold(0, 0).count, 6);
    assert_int_equal(fold(600, 500).count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_change_acts_on_a_window),
        cmocka_unit_test(a_rate_that_was_never_reached_is_named_until_it_is_given),
        cmocka_unit_test(an_ambiguous_ceiling_gives_both_answers_where_they_differ),
        cmocka_unit_test(a_ceiling_behind_a_full_link_binds_on_a_faster_one),
        cmocka_unit_test(more_qps_do_nothing_for_an_idle_sender),
        cmocka_unit_test(a_fit_that_is_too_high_does_not_raise_the_prediction),
        cmocka_unit_test(thin_evidence_and_a_bad_fit_get_no_prediction),
        cmocka_unit_test(acks_and_the_bursts_that_they_release_fold_into_two_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
