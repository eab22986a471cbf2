/* The simulator knows the truth about its captures, so it tests the analysis, and the predictions that rest on it. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "advisors/analysis/analysis.h"
#include "advisors/replay/what_if.h"
#include "capture/source/writer.h"
#include "check.h"
#include "core/base/numbers.h"
#include "core/wire/overhead.h"
#include "random_path.h"

static const char *const taps[] = {"client", "middle", "server"};

struct tally {
    uint32_t faults, limits, timeable, rtts, windowed, windows;
    uint32_t unknown, misnamed, misnamed_surely;
};

static void write_frame(void *writer, int64_t time_ns, const uint8_t *bytes, size_t captured_bytes, size_t wire_bytes)
{
    struct lh_error err;
    struct lh_record record = {time_ns, bytes, (uint32_t)captured_bytes, (uint32_t)wire_bytes};
    assert_true(lh_writer_add(writer, &record, &err));
}

/* Runs the trial and analyses its capture. Returns the run's own goodput, or unknown if it failed. */
static double observe(struct trial *trial, struct lh_analysis *analysis)
{
    struct lh_error err;
    const struct lh_sim_path *path = &trial->simulation.path;
    int file = memfd_create("capture", 0);
    char name[32];
    snprintf(name, sizeof name, "/proc/self/fd/%d", file);
    struct lh_writer *writer = lh_writer_open(name, lh_sim_link_type(path), path->snap_bytes, &err);
    assert_non_null(writer);

    struct lh_simulated simulated;
    trial->simulation.tap = &(struct lh_sim_tap){write_frame, writer};
    bool ran = trial_run(trial, &simulated) == 0;
    trial->simulation.tap = NULL;
    assert_true(lh_writer_close(writer, &err));
    assert_true(lh_analysis_read_file(analysis, name, NULL, &err));
    assert_true(analysis->listed_groups > 0);
    close(file);
    return ran ? simulated.evidence.goodput_bps : LH_UNKNOWN;
}

/* Only a TTL places a tap whose sender never rests. Elsewhere it must rest, and a READ be short beside the rest. */
static bool is_timeable(const struct trial *trial)
{
    const struct lh_path *path = &trial->simulation.path.path;
    const struct lh_workload *workload = &trial->simulation.settings.workload;
    bool at_client = trial->simulation.path.tap == 0;
    if (at_client && path->framing <= LH_FRAMING_ROCE2_IPV6)
        return true;
    double line_bps = lh_line_goodput_bps(path, workload->op, workload->size_bytes);
    bool long_reads =
        workload->op == LH_OP_READ && 8e9 * (double)workload->size_bytes / line_bps > 0.05 * (double)path->rtt_ns;
    return trial->trouble == LH_LIMIT_UNKNOWN && trial->model.goodput_bps < 0.85 * line_bps &&
           (at_client || !long_reads);
}

/*
 * A tap cannot tell a packet's own time on the wire from the path's delay. Away from the requester it sees the second
 * half of the round trip only where the sender waits for nothing but an ACK.
 */
static void check_rtt(const struct trial *trial, const struct lh_evidence *seen, struct tally *tally)
{
    const struct lh_path *path = &trial->simulation.path.path;
    double packet_ns = 8e9 * (path->mtu + lh_packet_overhead_bytes(path->framing)) / path->rate_bps;
    bool timeable = is_timeable(trial);
    tally->timeable += timeable;
    tally->rtts += timeable && seen->path.rtt_ns != 0;
    if (seen->path.rtt_ns != 0 &&
        fabs((double)(seen->path.rtt_ns - path->rtt_ns)) > 0.05 * (double)path->rtt_ns + 2 * packet_ns)
        tally->faults += trial_fault(trial, "the round trip is given as %.0f us", (double)seen->path.rtt_ns / 1e3);
}

/* READs overshoot the window by less than a message, since one that starts is answered whole. */
static void check_window(const struct trial *trial, const struct lh_evidence *seen, struct tally *tally)
{
    if (trial->trouble != LH_LIMIT_UNKNOWN || trial->model.limit != LH_LIMIT_NIC_WINDOW)
        return;
    double window = trial->simulation.path.path.window_packets, packets = seen->in_flight.packets;
    const struct lh_workload *workload = &trial->simulation.settings.workload;
    double most = trial->model.in_flight_packets;
    if (workload->op == LH_OP_READ)
        most =
            fmax(most, window - 1 + (double)lh_message_packets(workload->size_bytes, trial->simulation.path.path.mtu));
    tally->windowed++;
    tally->windows += lh_known(packets);
    if (packets < 0.97 * window - 1 || packets > 1.03 * most + 1)
        tally->faults += trial_fault(trial, "the window is given as %.0f packets", packets);
}

static void place_tap(struct trial *trial, uint32_t seed)
{
    trial_add(trial, ",tap=%s", taps[seed % LH_COUNT_OF(taps)]);
    trial_settle(trial);
}

static void check_analysis(struct trial *trial, struct tally *tally)
{
    struct lh_analysis analysis;
    double goodput_bps = observe(trial, &analysis);
    const struct lh_traffic *seen = &analysis.groups[0];
    tally->faults += lh_known(goodput_bps) ? trial_check_verdict(trial, goodput_bps, &seen->verdict) : 1;
    bool misnamed = lh_known(goodput_bps) && trial_is_misnamed(trial, goodput_bps, &seen->verdict);
    bool surely = misnamed && seen->verdict.confidence == LH_CONFIDENCE_HIGH;
    if (surely && seen->verdict.limit != LH_LIMIT_SEND_QUEUE) /* which passes for a window that no NIC has */
        tally->faults += trial_fault(trial, "%s is named with high confidence", lh_limit_name(seen->verdict.limit));
    tally->misnamed += misnamed;
    tally->misnamed_surely += surely;
    tally->unknown += seen->verdict.limit == LH_LIMIT_UNKNOWN;
    tally->limits += seen->verdict.limit != LH_LIMIT_UNKNOWN || seen->verdict.candidates != 0;
    check_rtt(trial, &seen->evidence, tally);
    check_window(trial, &seen->evidence, tally);
    lh_analysis_free(&analysis);
}

/* Saying `unknown` is never a fault, so there is a floor on how often it says more. */
static void check_tally(const struct tally *tally, uint32_t count)
{
    print_message("%u paths: %u faults; %u limits, %u of %u round trips and %u of %u windows are given\n", count,
                  tally->faults, tally->limits, tally->rtts, tally->timeable, tally->windows, tally->windowed);
    print_message("%u say unknown; %u lead with another limit than the true one, %u of them with high confidence\n",
                  tally->unknown, tally->misnamed, tally->misnamed_surely);
    assert_int_equal(tally->faults, 0);
    assert_between(tally->limits, 0.9 * count, count);
    assert_between(tally->rtts, 0.9 * tally->timeable, tally->timeable);
    assert_between(tally->windows, 0.9 * tally->windowed, tally->windowed);
}

TEST(analysis_recovers_the_window_the_round_trip_and_the_limit_at_any_tap)
{
    static const uint32_t hard[] = {800, 961, 1556, 1831, 1844, 1969, 2216, 2588, 3044, 3813, 4118, 4424};
    struct seeds seeds = seeds_of(300, hard, LH_COUNT_OF(hard));
    uint32_t count = seeds.count;
    struct tally tally = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint32_t seed = seed_at(&seeds, i);
        struct trial trial = trial_draw(2000000 + seed, 32, 2000);
        if (seed % 4 == 0)
            trial_add_queue(&trial);
        place_tap(&trial, seed);
        check_analysis(&trial, &tally);
    }
    check_tally(&tally, count);
}

TEST(analysis_names_congestion_pause_and_other_troubles)
{
    static const enum lh_limit troubles[] = {LH_LIMIT_CONGESTION, LH_LIMIT_PAUSE, LH_LIMIT_LOSS, LH_LIMIT_REORDERING,
                                             LH_LIMIT_RECEIVER_NOT_READY};
    static const uint32_t hard[] = {677,  1301, 1812, 2054, 2117, 2247,   2283,   2573,   3192,   3656,   3781,
                                    3901, 3931, 3981, 4330, 4366, 100557, 100961, 101717, 102018, 102776, 102914};
    struct seeds seeds = seeds_of(100, hard, LH_COUNT_OF(hard));
    uint32_t count = seeds.count;
    struct tally tally = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint32_t seed = seed_at(&seeds, i);
        struct trial trial = trial_draw(3000000 + seed, 32, 1000);
        trial_trouble(&trial, troubles[seed % LH_COUNT_OF(troubles)]);
        place_tap(&trial, seed);
        check_analysis(&trial, &tally);
    }
    check_tally(&tally, count);
}

/* The engine posts small messages in batches, as perftest does, so that few ACKs are followed by a packet. */
TEST(a_full_link_behind_a_faster_port_is_not_blamed_on_the_sender)
{
    struct seeds seeds = seeds_of(30, NULL, 0);
    struct tally tally = {0};
    for (uint32_t i = 0; i < seeds.count; i++) {
        struct trial trial = {.random = {lh_mix64(5000000 + seed_at(&seeds, i))}};
        double rate_bps = draw(&trial, 1e9, 40e9), round_packets = draw(&trial, 400, 1000);
        uint32_t qps = (uint32_t)draw(&trial, 1, 3), message_packets = (uint32_t)draw(&trial, 1, 5);
        trial_add(&trial, "sim:rate=%.0fM,rtt=%.0fus,mtu=1024,port=%.0fM,queue=1G", rate_bps / 1e6,
                  1e6 * round_packets * 8 * (1024 + 82) / rate_bps, rate_bps / 1e6 * draw(&trial, 1.25, 10));
        trial.simulation.settings.workload = (struct lh_workload){
            .qps = qps,
            .size_bytes = UINT64_C(1024) * message_packets,
            .depth = (uint32_t)(draw(&trial, 1.15, 1.3) * round_packets / qps / message_packets),
        };
        trial_settle(&trial);
        assert_int_equal(trial.model.limit, LH_LIMIT_LINK);
        check_analysis(&trial, &tally);
    }
    assert_int_equal(tally.faults + tally.misnamed, 0);
    assert_between(tally.unknown, 0, 0.2 * seeds.count);
}

/* Its flows are settled in many parts, of which one shows too short a round trip. */
TEST(a_long_capture_gives_the_round_trip_that_most_of_it_shows)
{
    struct trial trial = {
        .host = "sim:rate=37130M,rtt=41us,mtu=1024,window=128,tap=middle",
        .simulation.settings.workload = {.qps = 3, .size_bytes = 1024, .depth = 27},
    };
    trial_settle(&trial);
    trial.simulation.settings.duration_ns = 203 * LH_NS_PER_MS;
    struct tally tally = {0};
    check_analysis(&trial, &tally);
    assert_int_equal(tally.faults, 0);
    assert_int_equal(tally.rtts, 1);
}

static bool comes_true(const struct lh_what_if *what_if, double goodput_bps)
{
    for (size_t i = 0; i < what_if->count; i++)
        if (fabs(what_if->predicted[i].goodput_bps / goodput_bps - 1) <= 0.1)
            return true;
    return false;
}

/* The link's rate is given, as a user would give it: no capture shows a rate that it never reached. */
TEST(a_prediction_for_more_qps_comes_true)
{
    static const uint32_t hard[] = {3034};
    struct seeds seeds = seeds_of(60, hard, LH_COUNT_OF(hard));
    uint32_t count = seeds.count, faults = 0, timed = 0, predicted = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t seed = seed_at(&seeds, i);
        struct trial trial = trial_draw(4000000 + seed, 200, 4000);
        place_tap(&trial, seed);
        struct lh_analysis analysis;
        assert_true(lh_known(observe(&trial, &analysis)));
        const struct lh_traffic *seen = &analysis.groups[0];
        struct trial changed = trial;
        struct lh_changes changes = {.workload.qps = changed.simulation.settings.workload.qps *= 3,
                                     .path = {.rate_bps = trial.simulation.path.path.rate_bps, .loss = LH_UNKNOWN}};
        struct lh_what_if what_if;
        struct lh_simulated truth;
        struct lh_error err;
        trial_settle(&changed);
        assert_int_equal(trial_run(&changed, &truth), 0);
        assert_true(lh_what_if(&seen->evidence, &seen->verdict, seen->peak_rate_bps, &changes, NULL, &what_if, &err));
        timed += seen->evidence.path.rtt_ns != 0;
        predicted += what_if.count > 0;
        if (what_if.count > 0 && !comes_true(&what_if, truth.evidence.goodput_bps))
            faults += trial_fault(&trial, "seed %u: three times the QPs are predicted to get %.4g b/s, and get %.4g",
                                  seed, what_if.predicted[0].goodput_bps, truth.evidence.goodput_bps);
        lh_analysis_free(&analysis);
    }
    print_message("%u paths: %u show their round trip, and %u get a prediction\n", count, timed, predicted);
    assert_int_equal(faults, 0);
    assert_between(timed, 0.5 * count, count);
    assert_between(predicted, 0.9 * timed, timed);
}

/* An argument such as "a_prediction*" chooses among the tests. */
int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(analysis_recovers_the_window_the_round_trip_and_the_limit_at_any_tap),
        cmocka_unit_test(analysis_names_congestion_pause_and_other_troubles),
        cmocka_unit_test(a_full_link_behind_a_faster_port_is_not_blamed_on_the_sender),
        cmocka_unit_test(a_long_capture_gives_the_round_trip_that_most_of_it_shows),
        cmocka_unit_test(a_prediction_for_more_qps_comes_true),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
