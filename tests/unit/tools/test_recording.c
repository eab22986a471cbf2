/*
 * From the recorder to the verdict, at rates that the lab cannot reach and at which few requests are timed. The link is
 * 40 Gb/s and 5 ms, and the clock is ours: CMakeLists.txt wraps lh_clock_now_ns().
 */
#include <stdlib.h>

#include "advisors/watch/judge.h"
#include "check.h"
#include "core/wire/overhead.h"
#include "preload/record/recorder.h"
#include "preload/record/shared.h"
#include "tools/watch/recording.h"

#define RATE_BPS 40e9
#define RTT_NS 5e6
#define RUN_NS 500e6
#define LOOK_NS 17.3719e6
enum { MTU = 1024, SEND_QUEUE = 4096, POST_NS = 100 };

static double now_ns;

int64_t fake_clock_ns(void) __asm__("__wrap_lh_clock_now_ns");
int64_t fake_clock_ns(void)
{
    return (int64_t)now_ns;
}

struct program {
    uint32_t size_bytes, depth, window_packets;
    uint32_t signal_every;
    uint32_t burst;   /* it posts so many together */
    double period_ns; /* from one burst to the next; 0 is as soon as it may */
    bool retries;     /* `depth` is the send queue's room, and it posts every microsecond until that succeeds */
};

struct run {
    const struct program *program;
    struct lh_program_recording recording;
    struct lh_recorder recorder;
    uint64_t posted, completed;
    uint32_t waits;
    double link_free_ns, look_ns, acked_ns[SEND_QUEUE];
};

static void advance(struct run *run, double until_ns)
{
    while (run->look_ns <= until_ns) {
        now_ns = run->look_ns;
        lh_program_recording_read(&run->recording);
        run->look_ns += LOOK_NS;
    }
    now_ns = fmax(now_ns, until_ns);
}

static void post(struct run *run)
{
    const struct program *program = run->program;
    bool signalled = (run->posted + 1) % program->signal_every == 0;
    lh_recorder_post(&run->recorder, (struct lh_request){LH_OP_WRITE, signalled, program->size_bytes});
    uint64_t window = program->window_packets / (program->size_bytes / MTU);
    double open_ns = window && run->posted >= window ? run->acked_ns[(run->posted - window) % SEND_QUEUE] : 0;
    double wire_bytes = (double)lh_message_wire_bytes(LH_FRAMING_ROCE2, MTU, LH_OP_WRITE, program->size_bytes);
    run->link_free_ns = fmax(fmax(now_ns, run->link_free_ns), open_ns) + 8e9 * wire_bytes / RATE_BPS;
    run->acked_ns[run->posted++ % SEND_QUEUE] = run->link_free_ns + RTT_NS;
    advance(run, now_ns + POST_NS);
}

/* The program polls whenever it has nothing to post. */
static void take_step(struct run *run, double start_ns)
{
    const struct program *program = run->program;
    uint64_t next = run->completed + program->signal_every, bursts = run->posted / program->burst;
    double completion_ns = next <= run->posted ? run->acked_ns[(next - 1) % SEND_QUEUE] : INFINITY;
    double post_ns =
        run->posted - run->completed < program->depth ? start_ns + (double)bursts * program->period_ns : INFINITY;
    if (post_ns <= fmax(completion_ns, now_ns)) {
        advance(run, post_ns);
        post(run);
        return;
    }
    while (program->retries && now_ns < completion_ns - 1e3) {
        struct lh_request request = {LH_OP_WRITE, true, program->size_bytes};
        struct lh_requests refused = {0};
        lh_requests_add(&refused, request);
        lh_recorder_post(&run->recorder, request);
        lh_recorder_take_back(&run->recorder, &refused);
        advance(run, now_ns + 1e3);
    }
    run->waits += completion_ns > now_ns;
    advance(run, completion_ns);
    lh_recorder_complete(&run->recorder, &(struct lh_poll){.waits = run->waits});
    run->completed = next;
}

/* `rate_bps` is --rate. The user gives no round trip, and there is no TCP connection to take one from. */
static void expect_from(double start_ns, struct program program, double rate_bps, enum lh_limit limit,
                        double goodput_bps)
{
    static struct run run;
    now_ns = start_ns;
    run = (struct run){.program = &program, .look_ns = start_ns};
    assert_true(lh_program_recording_open(&run.recording, &(struct lh_error){0}));
    lh_shared_attach(getenv(LH_RECORDS_VARIABLE));
    lh_recorder_open(&run.recorder, &(struct lh_qp_settings){.send_queue = SEND_QUEUE, .mtu = MTU, .ack_timeout = 18});
    while (now_ns < start_ns + RUN_NS)
        take_step(&run, start_ns);
    lh_recorder_close(&run.recorder);
    lh_program_recording_finish(&run.recording);

    static struct lh_watched_port port;
    port = (struct lh_watched_port){.facts = lh_host_facts_blank()};
    lh_counters_add(&port.rises, "packet_seq_err", 0);
    struct lh_watched watched = {run.recording.qp_count, 1, run.recording.qps, &port};
    struct lh_watch_groups groups;
    assert_true(lh_watch_judge(&watched, &(struct lh_watch_request){.rate_bps = rate_bps}, &groups));
    assert_int_equal(groups.count, 1);
    const struct lh_observation *seen = &groups.items[0].observation;
    assert_near(watched.qps[0].payload_bytes, run.completed * program.size_bytes, 0);
    assert_between(RTT_NS, seen->rtt_ns.low, seen->rtt_ns.high);
    assert_near(seen->evidence.goodput_bps, goodput_bps, 0.04);
    assert_string_equal(lh_limit_name(groups.items[0].diagnosis.verdict.limit), lh_limit_name(limit));
    free(groups.items);
    lh_program_recording_close(&run.recording);
}

/* Which requests are timed depends on the clock's last digits. */
static void expect(struct program program, double rate_bps, enum lh_limit limit, double goodput_bps)
{
    for (int start = 0; start < 16; start++)
        expect_from(1e9 + 5 * start, program, rate_bps, limit, goodput_bps);
}

static double per_round_trip_bps(double bytes)
{
    return 8e9 * bytes / RTT_NS;
}

TEST(a_deep_queue_behind_a_window_is_the_window)
{
    expect((struct program){65536, 128, 512, 1, 1}, 0, LH_LIMIT_NIC_WINDOW, per_round_trip_bps(512 * MTU));
    expect((struct program){2048, 3000, 512, 1, 1}, 0, LH_LIMIT_NIC_WINDOW, per_round_trip_bps(512 * MTU));
}

TEST(a_shallow_queue_is_the_send_queue)
{
    expect((struct program){65536, 8, 0, 1, 1}, 0, LH_LIMIT_SEND_QUEUE, per_round_trip_bps(8 * 65536));
    expect((struct program){4096, 1000, 0, 1, 1}, 0, LH_LIMIT_SEND_QUEUE, per_round_trip_bps(1000 * 4096));
}

TEST(requests_after_the_last_signalled_one_add_no_depth)
{
    expect((struct program){1024, 128, 0, 100, 1}, RATE_BPS, LH_LIMIT_SEND_QUEUE, per_round_trip_bps(100 * 1024));
}

TEST(a_full_link_is_the_link)
{
    expect((struct program){65536, 1000, 0, 1, 1}, 0, LH_LIMIT_LINK, RATE_BPS * MTU / (MTU + 82));
}

TEST(a_paced_sender_is_the_limit_although_it_always_has_requests_outstanding)
{
    expect((struct program){65536, 4000, 0, 1, 1, 700e3}, 0, LH_LIMIT_SENDER, 8e9 * 65536 / 700e3);
    expect((struct program){4096, 4000, 0, 1, 1, 7e3}, 0, LH_LIMIT_SENDER, 8e9 * 4096 / 7e3);
    expect((struct program){65536, 4000, 0, 1, 8, 1.3e6}, 0, LH_LIMIT_SENDER, 8e9 * 8 * 65536 / 1.3e6);
}

TEST(a_pace_that_divides_the_round_trip_is_still_the_sender)
{
    expect((struct program){4096, 4000, 0, 1, 1, 1.0005e6}, 0, LH_LIMIT_SENDER, 8e9 * 4096 / 1e6);
}

TEST(long_pauses_between_fast_bursts_are_the_sender)
{
    expect((struct program){4096, 4000, 0, 1, 1000, 18e6}, 0, LH_LIMIT_SENDER, 8e9 * 1000 * 4096 / 18e6);
}

TEST(a_pace_above_what_the_window_allows_is_the_window)
{
    expect((struct program){65536, 4000, 512, 1, 1, 500e3}, 0, LH_LIMIT_NIC_WINDOW, per_round_trip_bps(512 * MTU));
}

TEST(trying_a_full_send_queue_again_and_again_is_waiting)
{
    expect((struct program){65536, 8, 0, 1, 1, 0, true}, 0, LH_LIMIT_SEND_QUEUE, per_round_trip_bps(8 * 65536));
    expect((struct program){4096, 1000, 0, 1, 1, 0, true}, 0, LH_LIMIT_SEND_QUEUE, per_round_trip_bps(1000 * 4096));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deep_queue_behind_a_window_is_the_window),
        cmocka_unit_test(a_shallow_queue_is_the_send_queue),
        cmocka_unit_test(requests_after_the_last_signalled_one_add_no_depth),
        cmocka_unit_test(a_full_link_is_the_link),
        cmocka_unit_test(a_paced_sender_is_the_limit_although_it_always_has_requests_outstanding),
        cmocka_unit_test(a_pace_that_divides_the_round_trip_is_still_the_sender),
        cmocka_unit_test(long_pauses_between_fast_bursts_are_the_sender),
        cmocka_unit_test(a_pace_above_what_the_window_allows_is_the_window),
        cmocka_unit_test(trying_a_full_send_queue_again_and_again_is_waiting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
