/* The search, against runs that the path model makes up. The simulator's turn is in tests/cli/test_tune.py. */
#include "check.h"

#include <string.h>

#include "advisors/tune/search.h"
#include "advisors/tune/tune_findings.h"
#include "bdp/recommend.h"
#include "core/base/numbers.h"
#include "core/base/random.h"
#include "core/wire/overhead.h"

/* What the search cannot see. */
struct world {
    struct lh_path path;
    double port_bps;   /* 0 is a software device's */
    double member_bps; /* of a bond, whose hash takes four QPs to reach the second member */
    uint32_t cm_window;
    double noise;      /* each rate is off by up to this fraction */
    double host_bps;   /* a limit that all QPs share, and that builds no queue */
    double bus_bps;    /* the same, but known from the host's facts */
    double waking_ns;  /* what a host that had nothing to do adds to each large message */
    uint32_t most_qps; /* a run with more cannot be set up */
    bool cm_is_refused;
    struct lh_random random;
};

static struct lh_observation observe(struct world *world, const struct lh_tune_task *task,
                                     const struct lh_trial_settings *asked, double packets)
{
    struct lh_evidence seen = lh_evidence_blank(LH_ORIGIN_RUN);
    seen.path = task->path;
    seen.workload = asked->workload;
    seen.workload.pacing_bps = 0;
    seen.by_cm = asked->by_cm;
    seen.port_rate_bps = lh_unless_zero(world->port_bps);
    seen.pcie_goodput_bps = lh_unless_zero(world->bus_bps);
    seen.rate_limit_bps = lh_unless_zero(asked->workload.pacing_bps);
    seen.member_rate_bps = lh_unless_zero(world->member_bps);
    struct lh_path path = world->path;
    if (world->member_bps > 0 && asked->workload.qps < 4)
        path.rate_bps = world->member_bps;
    if (asked->by_cm && world->cm_window)
        path.window_packets = world->cm_window;
    struct lh_prediction truth = lh_model_predict(&path, &seen.workload);
    double most_bps = fmin(fmin(seen.rate_limit_bps, lh_unless_zero(world->host_bps)), seen.pcie_goodput_bps);
    bool queues = truth.limit == LH_LIMIT_LINK && world->port_bps != path.rate_bps && !(most_bps < truth.goodput_bps);
    seen.goodput_bps = fmin(truth.goodput_bps, most_bps) * (1 - world->noise * lh_random_fraction(&world->random));
    seen.loaded_rtt_ns = queues ? truth.loaded_rtt_ns : (double)path.rtt_ns;
    seen.events = (struct lh_events){.data_packets = packets, .losses = floor(path.loss * packets)};
    /* Losses come at random, and some cost more than the model's round trip. */
    double qp_packets = seen.goodput_bps / seen.workload.qps * (double)path.rtt_ns / 8e9 / path.mtu;
    seen.goodput_bps /= 1 + 3 * path.loss * qp_packets * lh_random_fraction(&world->random);
    struct lh_observation observation = lh_observation_of(&seen, fmax(world->noise, 0.01));
    if (!(world->host_bps > 0 && world->host_bps < truth.goodput_bps))
        observation.time_share[LH_LIMIT_SENDER] = lh_range_exactly(0);
    return observation;
}

/* The quickest of a few tries meets no loss. */
static void time_bursts(const struct world *world, struct lh_tune *tune, struct lh_trial *trial)
{
    struct world calm = *world;
    calm.path.loss = calm.noise = 0;
    if (world->host_bps > 0)
        calm.path.rate_bps = fmin(calm.path.rate_bps, world->host_bps);
    struct lh_trial_settings one = trial->asked;
    one.workload.depth = one.workload.qps = 1;
    while ((one.workload.size_bytes = lh_bursts_next_bytes(&tune->bursts, &tune->task.path)) > 0) {
        struct lh_evidence seen = observe(&calm, &tune->task, &one, 1).evidence;
        double bit_ns = 8e9 * (double)one.workload.size_bytes;
        double time_ns = bit_ns / seen.goodput_bps + (tune->bursts.count > 0 ? world->waking_ns : 0);
        seen.goodput_bps = bit_ns / time_ns;
        double losses = floor(world->path.loss * LH_BURST_TRIES * (double)one.workload.size_bytes / calm.path.mtu);
        if (!lh_bursts_add(&tune->bursts, &(struct lh_burst){one.workload.size_bytes, time_ns, time_ns, losses},
                           &calm.path))
            continue;
        trial->seen = lh_observation_of(&seen, 0);
        trial->seen.one_message = true;
        trial->seen.rtt_ns = lh_range_around((double)calm.path.rtt_ns, 1e-4);
    }
}

static void run(struct world *world, struct lh_tune *tune, struct lh_trial *trial)
{
    const struct lh_trial_settings *asked = &trial->asked;
    trial->seen = lh_observation_blank(LH_ORIGIN_RUN);
    if ((world->most_qps && asked->workload.qps > world->most_qps) || (asked->by_cm && world->cm_is_refused))
        trial->end = LH_TRIAL_NEVER_STARTED;
    else if (trial->purpose == LH_PURPOSE_BURSTS)
        time_bursts(world, tune, trial);
    else
        trial->seen = observe(world, &tune->task, asked, 1e6);
}

static struct lh_tune task_for(const struct world *world)
{
    return (struct lh_tune){{
        .path = {.rtt_ns = world->path.rtt_ns, .mtu = world->path.mtu, .framing = world->path.framing},
        .start = {LH_OP_WRITE, 64 << 10, 128, 1, 16},
        .max_qps = LH_QPS_MAX,
        .max_depth = LH_USUAL_DEPTH_MAX,
        .max_read_depth = 16,
        .max_size_bytes = LH_USUAL_SIZE_MAX_BYTES,
        .max_trials = 10,
    }};
}

static struct lh_conclusion search(struct world *world, struct lh_tune *tune)
{
    for (struct lh_trial *trial; (trial = lh_search_next(tune)); tune->count++) {
        assert_true(strlen(trial->why) > 0);
        assert_in_range(trial->asked.workload.qps, 1, tune->task.max_qps);
        run(world, tune, trial);
    }
    assert_in_range(tune->count, 1, tune->task.max_trials);
    return lh_conclude(tune);
}

/* 0.84 Gb/s on one QP, and 37.0 with 45. */
static struct world window_512(void)
{
    return (struct world){{40e9, 5 * LH_NS_PER_MS, 1024, .window_packets = 512, .ack_every = 16}, .port_bps = 40e9};
}

TEST(a_window_is_measured_and_multiplied)
{
    struct world world = window_512();
    struct lh_tune tune = task_for(&world);
    struct lh_conclusion found = search(&world, &tune);
    assert_int_equal(found.outcome, LH_OUTCOME_FILLED);
    assert_near(found.window_packets, 512, 0);
    assert_in_range(found.best.evidence.workload.qps, 44, 45);
    assert_int_equal(found.best.verdict.limit, LH_LIMIT_LINK);
    assert_int_equal(found.before.verdict.limit, LH_LIMIT_NIC_WINDOW);
}

TEST(sparse_acks_do_not_halve_the_window)
{
    struct world world = {{1e9, 100 * LH_NS_PER_MS, 1024, .window_packets = 129, .ack_every = 66}};
    struct lh_tune tune = task_for(&world);
    tune.task.start.size_bytes = 1 << 20; /* one QP then moves 66 packets a round trip */
    struct lh_conclusion found = search(&world, &tune);
    assert_between(found.window_packets, 126, 132);
    assert_in_range(found.best.evidence.workload.qps, 88, 94); /* 88 fill the link, and a few more show a queue */
}

TEST(a_cap_on_requests_is_no_window)
{
    struct world world = {{100e9, 20 * LH_NS_PER_MS, 4096, .max_requests = 128}, .port_bps = 100e9};
    struct lh_tune tune = task_for(&world);
    struct lh_conclusion found = search(&world, &tune);
    assert_false(lh_known(found.window_packets));
    assert_near(found.max_requests, 128, 0);
    assert_int_equal(found.best.evidence.workload.qps, 1);
    assert_in_range(found.best.evidence.workload.size_bytes, 2 << 20, 4 << 20); /* 250 MB in 128 messages */
}

TEST(a_limit_that_all_qps_share_is_no_window_and_no_link)
{
    struct world world = {{100e9, 5 * LH_NS_PER_MS, 4096}, .port_bps = 100e9, .host_bps = 3e9};
    struct lh_tune tune = task_for(&world);
    struct lh_conclusion found = search(&world, &tune);
    assert_false(lh_known(found.window_packets));
    assert_int_equal(found.outcome, LH_OUTCOME_LEVELLED);
    assert_int_equal(found.best.verdict.limit, LH_LIMIT_UNKNOWN);
    assert_int_equal(found.best.evidence.workload.qps, 1);
}

TEST(a_full_member_of_a_bond_is_not_the_whole_link)
{
    for (int64_t rtt_ns = 100 * LH_NS_PER_US; rtt_ns <= 10 * LH_NS_PER_MS; rtt_ns *= 10) {
        struct world world = {{200e9, rtt_ns, 4096}, .port_bps = 200e9, .member_bps = 100e9};
        struct lh_tune tune = task_for(&world);
        struct lh_conclusion found = search(&world, &tune);
        assert_int_equal(found.outcome, LH_OUTCOME_FILLED);
        assert_between(found.best.evidence.goodput_bps, 190e9, 200e9);
        assert_int_equal(found.best.evidence.workload.qps, 8);
        assert_false(lh_known(found.window_packets));
    }
}

TEST(a_slow_bus_is_not_blamed_on_a_window)
{
    struct world world = {{100e9, LH_NS_PER_MS, 4096}, .port_bps = 100e9, .bus_bps = 14.6e9};
    world.host_bps = 13.5e9; /* the figure for a bus is a little high */
    struct lh_tune tune = task_for(&world);
    struct lh_conclusion found = search(&world, &tune);
    assert_false(lh_known(found.window_packets));
    assert_int_equal(found.best.verdict.limit, LH_LIMIT_PCIE);

    tune = task_for(&world);
    tune.task.max_qps = 1;
    found = search(&world, &tune);
    assert_false(lh_known(found.window_packets));
    assert_int_equal(found.best.verdict.limit, LH_LIMIT_PCIE);
}

TEST(the_slower_connection_is_tuned_unless_the_other_is_asked_for)
{
    const struct {
        enum lh_connecting connecting;
        uint32_t verbs_window, cm_window, tuned_window;
    } cases[] = {
        {LH_CONNECTING_SLOWER, 4096, 512, 512},
        {LH_CONNECTING_SLOWER, 512, 4096, 512},
        {LH_CONNECTING_WITHOUT_CM, 4096, 512, 4096},
        {LH_CONNECTING_WITH_CM, 512, 4096, 4096},
    };
    for (size_t i = 0; i < LH_COUNT_OF(cases); i++) {
        struct world world = window_512();
        world.path.window_packets = cases[i].verbs_window;
        world.cm_window = cases[i].cm_window;
        struct lh_tune tune = task_for(&world);
        tune.task.connecting = cases[i].connecting;
        struct lh_conclusion found = search(&world, &tune);
        assert_true(found.connections_differ);
        assert_near(found.window_packets, cases[i].tuned_window, 0);
        assert_int_equal(found.best.evidence.by_cm, cases[i].tuned_window == cases[i].cm_window);
        assert_int_equal(found.outcome, LH_OUTCOME_FILLED);
    }
}

TEST(a_refused_connection_does_not_end_the_search)
{
    struct world world = window_512();
    world.cm_is_refused = true;
    struct lh_tune tune = task_for(&world);
    struct lh_conclusion found = search(&world, &tune);
    assert_int_equal(found.outcome, LH_OUTCOME_FILLED);
    assert_false(found.connections_differ);
}

TEST(a_run_that_cannot_be_set_up_lowers_the_bound)
{
    struct world world = window_512();
    world.most_qps = 30;
    struct lh_tune tune = task_for(&world);
    struct lh_conclusion found = search(&world, &tune);
    assert_int_equal(found.outcome, LH_OUTCOME_BOUNDED);
    assert_in_range(found.best.evidence.workload.qps, 20, 30);
}

TEST(tcp_has_a_window_of_bytes)
{
    struct world world = window_512();
    world.path.framing = LH_FRAMING_IWARP;
    struct lh_tune tune = task_for(&world);
    tune.task.connecting = LH_CONNECTING_ONLY_CM;
    struct lh_conclusion found = search(&world, &tune);
    assert_false(lh_known(found.window_packets));
    assert_near(found.window_bytes, 512 << 10, 0.03);
    assert_int_equal(found.before.verdict.limit, LH_LIMIT_TCP_WINDOW);
    for (size_t i = 0; i < tune.count; i++)
        assert_true(tune.trials[i].asked.by_cm);
}

TEST(noise_is_measured_and_changes_no_answer)
{
    for (uint64_t seed = 0; seed < 50; seed++) {
        struct world world = window_512();
        world.path.window_packets = seed % 5 == 0 ? 0 : 300 + 37 * (uint32_t)seed;
        world.port_bps = seed % 2 ? 100e9 : 40e9;
        world.noise = 0.02;
        world.random.state = seed;
        struct lh_tune tune = task_for(&world);
        struct lh_conclusion found = search(&world, &tune);
        double line_bps = lh_line_goodput_bps(&world.path, LH_OP_WRITE, 64 << 10);
        double window_bps = world.path.window_packets * 1024 * 8 / 5e-3;
        assert_between(found.best.evidence.goodput_bps, 0.95 * line_bps, line_bps);
        assert_between(found.repeats.least_bps, 0.979 * found.repeats.most_bps, found.repeats.most_bps);
        if (world.path.window_packets) {
            assert_near(found.window_packets, world.path.window_packets, 0.1);
            assert_between(found.best.evidence.workload.qps, 1, 1.25 * ceil(0.95 * line_bps / window_bps));
        } else {
            assert_false(lh_known(found.window_packets));
        }
    }
}

/* With loss no trial gets all that it offers, so falling short at the guessed rate proves little. */
TEST(a_slow_host_lowers_the_guess_but_not_what_counts_as_full)
{
    static const double losses[] = {0, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3};
    static const struct lh_path paths[] = {
        {100e6, 50 * LH_NS_PER_MS, 1024, .window_packets = 129, .ack_every = 66},
        {10e9, 5 * LH_NS_PER_MS, 4096, .window_packets = 512, .ack_every = 16},
        {40e9, 2 * LH_NS_PER_MS, 1024, .window_packets = 512, .ack_every = 16},
    };
    uint32_t filled = 0, count = 0;
    for (size_t i = 0; i < LH_COUNT_OF(losses) * LH_COUNT_OF(paths); i++) {
        for (int step = 0; step < 100; step++, count++) {
            struct world world = {paths[i % LH_COUNT_OF(paths)]};
            world.path.loss = losses[i / LH_COUNT_OF(paths)];
            world.random.state = count;
            world.waking_ns = step * 8e9 * world.path.mtu / world.path.rate_bps;
            struct lh_tune tune = task_for(&world);
            struct lh_conclusion found = search(&world, &tune);
            if (found.outcome != LH_OUTCOME_FILLED)
                continue;
            filled++;
            double line_bps = lh_line_goodput_bps(&world.path, LH_OP_WRITE, found.best.evidence.workload.size_bytes);
            assert_between(found.best.evidence.goodput_bps, 0.8 * line_bps, 1.001 * line_bps);
        }
    }
    assert_between(filled, 0.9 * count, count);
}

/* As in the lab, where a loaded link has less room than single bursts show, and the first paced run lost nothing. */
TEST(settings_that_collapse_in_their_repeat_give_way_to_less_on_each_qp)
{
    enum { ROOM_BYTES = 64 << 10 };
    struct world world = {.path = {.rate_bps = 100e6, .rtt_ns = 50 * LH_NS_PER_MS, .mtu = 1024, .window_packets = 512}};
    struct lh_tune tune = task_for(&world);
    for (struct lh_trial *trial; (trial = lh_search_next(&tune)); tune.count++) {
        run(&world, &tune, trial);
        const struct lh_workload *workload = &trial->asked.workload;
        double qp_bytes = lh_outstanding_bytes(workload) / workload->qps;
        bool lucky = workload->pacing_bps > 0 && workload->qps > 1 && !trial->confirms;
        if (trial->purpose == LH_PURPOSE_BURSTS || qp_bytes <= ROOM_BYTES || lucky)
            continue;
        struct lh_evidence seen = trial->seen.evidence;
        seen.goodput_bps *= workload->qps > 1 ? 0.67 : 0.2;
        seen.events.losses = 0.003 * seen.events.data_packets;
        trial->seen = lh_observation_of(&seen, 0.01);
    }
    const struct lh_evidence best = lh_conclude(&tune).best.evidence;
    assert_between(lh_outstanding_bytes(&best.workload) / best.workload.qps, 1, ROOM_BYTES);
    assert_between(best.goodput_bps, 88e6, 92.6e6);
}

TEST(any_number_of_trials_gives_a_true_answer)
{
    for (uint32_t trials = 1; trials <= 12; trials++) {
        struct world world = window_512();
        struct lh_tune tune = task_for(&world);
        tune.task.max_trials = trials;
        struct lh_conclusion found = search(&world, &tune);
        assert_true(!lh_known(found.window_packets) || found.window_packets == 512);
        assert_int_equal(found.outcome,
                         found.best.evidence.goodput_bps > 36e9 ? LH_OUTCOME_FILLED : LH_OUTCOME_UNFINISHED);

        struct lh_findings findings = {0};
        lh_tune_findings(&tune, &found, LH_APP_NONE, &findings);
        assert_string_equal(findings.items[0]->id, "tuned");
        assert_int_equal(findings.items[0]->remedies[0].standing, LH_STANDING_MEASURED);
        lh_findings_free(&findings);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_is_measured_and_multiplied),
        cmocka_unit_test(sparse_acks_do_not_halve_the_window),
        cmocka_unit_test(a_cap_on_requests_is_no_window),
        cmocka_unit_test(a_limit_that_all_qps_share_is_no_window_and_no_link),
        cmocka_unit_test(a_full_member_of_a_bond_is_not_the_whole_link),
        cmocka_unit_test(a_slow_bus_is_not_blamed_on_a_window),
        cmocka_unit_test(the_slower_connection_is_tuned_unless_the_other_is_asked_for),
        cmocka_unit_test(a_refused_connection_does_not_end_the_search),
        cmocka_unit_test(a_run_that_cannot_be_set_up_lowers_the_bound),
        cmocka_unit_test(tcp_has_a_window_of_bytes),
        cmocka_unit_test(noise_is_measured_and_changes_no_answer),
        cmocka_unit_test(a_slow_host_lowers_the_guess_but_not_what_counts_as_full),
        cmocka_unit_test(settings_that_collapse_in_their_repeat_give_way_to_less_on_each_qp),
        cmocka_unit_test(any_number_of_trials_gives_a_true_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
