/* The simulator knows the truth about its captures, so it tests the analysis, and the predictions that rest on it. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "advisors/analysis/analysis.h"
#include "advisors/replay/what_if.h"
#include "captured_path.h"
#include "check.h"
#include "core/base/numbers.h"
#include "core/wire/overhead.h"
#include "truth.h"

struct counts {
    uint32_t paths, faults;
    uint32_t right, among;      /* the limit is true; that, or one of at most three candidates is */
    uint32_t from_start, timed; /* captured from the run's first packet; those of them that have an `rtt_ns` */
};

/* Runs the trial and analyses its capture. Returns the run's own goodput, or unknown if it failed. */
static double observe(const struct captured_trial *captured, struct lh_analysis *analysis)
{
    struct lh_error err;
    struct lh_simulated simulated;
    int file = memfd_create("capture", 0);
    char name[32];
    snprintf(name, sizeof name, "/proc/self/fd/%d", file);
    bool ran = captured_trial_run(captured, name, &simulated);
    assert_true(lh_analysis_read_file(analysis, name, NULL, &err));
    close(file);
    return ran ? simulated.evidence.goodput_bps : LH_UNKNOWN;
}

static uint32_t check_round_trip(const struct trial *trial, const struct lh_traffic *seen)
{
    double true_ns = (double)trial->simulation.path.path.rtt_ns, found_ns = (double)seen->evidence.path.rtt_ns;
    if (lh_range_holds(seen->rtt_ns, true_ns) && (found_ns == 0 || fabs(found_ns / true_ns - 1) <= 0.15))
        return 0;
    return trial_fault(trial, "the round trip is given as %.0f us, from %.0f to %.0f", found_ns / 1e3,
                       seen->rtt_ns.low / 1e3, seen->rtt_ns.high / 1e3);
}

/* READs overshoot the window, since one that starts is answered whole. */
static uint32_t check_window(const struct trial *trial, const struct lh_traffic *seen)
{
    double packets = seen->evidence.in_flight.packets;
    if (seen->verdict.limit != LH_LIMIT_NIC_WINDOW || seen->verdict.confidence != LH_CONFIDENCE_HIGH ||
        seen->evidence.workload.op == LH_OP_READ ||
        fabs(packets / trial->simulation.path.path.window_packets - 1) <= 0.06)
        return 0;
    return trial_fault(trial, "the window is given as %.0f packets", packets);
}

static void check_analysis(const struct captured_trial *captured, struct counts *counts)
{
    const struct trial *trial = &captured->trial;
    uint32_t truth = truth_of(&trial->simulation).limits;
    struct lh_analysis analysis;
    observe(captured, &analysis);
    struct lh_verdict verdict = lh_analysis_verdict(&analysis);
    bool right = lh_limit_bit(verdict.limit) & truth;
    bool among = right || (verdict.candidates & truth && __builtin_popcount(verdict.candidates) <= 3);
    bool surely_wrong = !right && verdict.confidence == LH_CONFIDENCE_HIGH;
    if (!among || surely_wrong)
        trial_fault(trial, "%s: %s among (%s), and the truth is %s", surely_wrong ? "sure and wrong" : "a miss",
                    lh_limit_name(verdict.limit), limit_list_of(verdict.candidates).text, limit_list_of(truth).text);
    counts->paths++;
    counts->right += right;
    counts->among += among;
    counts->faults += surely_wrong;
    counts->from_start += captured->start == 0;
    if (analysis.listed_groups) {
        counts->timed += captured->start == 0 && analysis.groups->evidence.path.rtt_ns > 0;
        counts->faults += check_round_trip(trial, analysis.groups) + check_window(trial, analysis.groups);
    }
    lh_analysis_free(&analysis);
}

TEST(analysis_finds_the_limit_and_the_round_trip_at_any_tap_and_is_never_sure_of_a_wrong_one)
{
    struct seeds seeds = seeds_of(500, NULL, 0);
    struct counts counts = {0};
    for (uint32_t i = 0; i < seeds.count; i++) {
        struct captured_trial captured = captured_trial_draw(seed_at(&seeds, i));
        check_analysis(&captured, &counts);
    }
    print_message("%u paths: %u right, %u among at most three; a round trip for %u of the %u captured from the start\n",
                  counts.paths, counts.right, counts.among, counts.timed, counts.from_start);
    assert_int_equal(counts.faults, 0);
    assert_between(counts.among, 0.99 * counts.paths, counts.paths);
    assert_between(counts.right, 0.7 * counts.paths, counts.paths);
    assert_between(counts.timed, 0.4 * counts.from_start, counts.from_start);
}

/* The engine posts small messages in batches, as perftest does, so that few ACKs are followed by a packet. */
TEST(a_full_link_behind_a_faster_port_is_not_blamed_on_the_sender)
{
    struct seeds seeds = seeds_of(30, NULL, 0);
    struct counts counts = {0};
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
        check_analysis(&(struct captured_trial){trial}, &counts);
    }
    assert_int_equal(counts.faults, 0);
    assert_int_equal(counts.right, counts.paths);
}

TEST(a_capture_that_is_read_in_many_parts_gives_the_window_and_the_round_trip)
{
    struct trial trial = {
        .host = "sim:rate=37130M,rtt=41us,mtu=1024,window=27,ack-every=2,tap=middle",
        .simulation.settings.workload = {.qps = 3, .size_bytes = 4096, .depth = 128},
    };
    trial_settle(&trial);
    trial.simulation.settings.duration_ns = 203 * LH_NS_PER_MS;
    struct counts counts = {0};
    check_analysis(&(struct captured_trial){trial}, &counts);
    assert_int_equal(counts.faults, 0);
    assert_int_equal(counts.right + counts.timed, 2);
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
    struct seeds seeds = seeds_of(60, NULL, 0);
    uint32_t count = seeds.count, faults = 0, timed = 0, predicted = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t seed = seed_at(&seeds, i);
        struct trial trial = trial_draw(4000000 + seed, 200, 4000);
        trial_add(&trial, ",tap=%s", (const char *[]){"client", "middle", "server"}[seed % 3]);
        trial_settle(&trial);
        struct lh_analysis analysis;
        assert_true(lh_known(observe(&(struct captured_trial){trial}, &analysis)));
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
    assert_between(predicted, fmax(0.9 * timed, 0.6 * count), count);
}

/* An argument such as "a_prediction*" chooses among the tests. */
int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(analysis_finds_the_limit_and_the_round_trip_at_any_tap_and_is_never_sure_of_a_wrong_one),
        cmocka_unit_test(a_full_link_behind_a_faster_port_is_not_blamed_on_the_sender),
        cmocka_unit_test(a_capture_that_is_read_in_many_parts_gives_the_window_and_the_round_trip),
        cmocka_unit_test(a_prediction_for_more_qps_comes_true),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
