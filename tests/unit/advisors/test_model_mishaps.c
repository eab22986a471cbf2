/* The model against the simulator, on long paths that lose packets or have a bottleneck. */
#include "bdp/needs.h"
#include "check.h"
#include "core/base/numbers.h"
#include "random_path.h"

#define AFFORDABLE_PACKETS 1e6

/* Of 1 ms or more. On a shorter path, a run that is long enough for its timeouts takes too many packets. */
static struct trial long_trial(uint64_t seed)
{
    for (;; seed += UINT64_C(1) << 32) {
        struct trial trial = trial_draw(seed, 64, 4000);
        trial_settle(&trial);
        if (trial.simulation.path.path.rtt_ns >= LH_NS_PER_MS)
            return trial;
    }
}

static double bdp_kib(const struct trial *trial)
{
    return lh_bdp_bytes(&trial->simulation.path.path) / 1024;
}

static void add_loss(struct trial *trial)
{
    trial_add(trial, ",loss=%.2g,recovery=%s", draw(trial, 1e-4, 1e-2),
              lh_recovery_names[lh_random_next(&trial->random) % 3]);
}

static void add_port(struct trial *trial)
{
    trial_add(trial, ",port=%.0fk", trial->simulation.path.path.rate_bps / 1e3 * draw(trial, 1.2, 10));
}

static void add_bottleneck(struct trial *trial)
{
    add_port(trial);
    trial_add(trial, ",queue=%.0fK", ceil(bdp_kib(trial) * draw(trial, 0.1, 4)));
}

static void add_lossy_bottleneck(struct trial *trial)
{
    add_bottleneck(trial);
    add_loss(trial);
}

/* Up to a few hundred, each with a window that real NICs have. */
static void use_many_qps(struct trial *trial)
{
    double window_packets = exp2(round(draw(trial, 7, 9))), bdp_packets = draw(trial, 2000, 12000);
    double rtt_ms = round(draw(trial, 10, 100)), rate_mbps = ceil(8 * 4096 * bdp_packets / rtt_ms / 1e3);
    trial->host[0] = '\0';
    trial_add(trial, "sim:rate=%.0fM,rtt=%.0fms,window=%.0f", rate_mbps, rtt_ms, window_packets);
    trial->simulation.settings.workload = (struct lh_workload){
        .size_bytes = 65536, .depth = 128, .qps = (uint32_t)(bdp_packets / window_packets * draw(trial, 0.7, 4))};
    trial_settle(trial);
    add_bottleneck(trial);
}

static void add_marking(struct trial *trial)
{
    double threshold_kib = ceil(bdp_kib(trial) * draw(trial, 0.05, 1));
    add_port(trial);
    trial_add(trial, ",queue=%.0fK,ecn=%.0fK", ceil(bdp_kib(trial) * draw(trial, 2.5, 10)), threshold_kib);
    if (draw_chance(trial, 0.5))
        trial_add(trial, ",ecn-max=%.0fK", 2 * threshold_kib);
    if (draw_chance(trial, 0.3))
        trial_add(trial, ",ecn-at=head");
    if (draw_chance(trial, 0.3))
        trial_add(trial, ",rpg-min-dec-fac=95,clamp-tgt-rate=1,rpg-time-reset=5000");
}

static void add_something_else(struct trial *trial)
{
    const struct lh_path *path = &trial->simulation.path.path;
    bool ethernet = !lh_framing_is_infiniband(path->framing);
    uint64_t kind = lh_random_next(&trial->random) % 6;
    if (kind == 0 && ethernet) {
        trial_add(trial, ",pause=%.2g", draw(trial, 0.1, 0.8));
    } else if (kind == 1 && ethernet) {
        add_port(trial);
        trial_add(trial, ",pfc=%.0fK", ceil(bdp_kib(trial) * draw(trial, 0.1, 1)));
    } else if (kind == 2) {
        trial_add(trial, ",rnr=%.2g", draw(trial, 0.001, 0.2));
        trial->simulation.settings.workload.op = LH_OP_SEND;
    } else if (kind == 3) {
        trial_add(trial, ",marks=%.2g", draw(trial, 0.001, 0.3));
    } else if (kind == 4) {
        double timeout_ns = (double)path->rtt_ns * draw(trial, 0.3, 1);
        trial->simulation.settings.workload.ack_timeout = (uint32_t)log2(timeout_ns / 4096);
    } else {
        trial_add(trial, ",other=%.0fk", path->rate_bps / 1e3 * draw(trial, 0.1, 0.8));
    }
}

/* Long enough for some dozens of timeouts, if the simulator can afford that. */
static struct lh_prediction prepare(struct trial *trial)
{
    trial_settle(trial);
    struct lh_run_settings *settings = &trial->simulation.settings;
    const struct lh_path *path = &trial->simulation.path.path;
    struct lh_prediction model = lh_model_predict(path, &settings->workload);
    double packet_ns = 8e9 * (double)LH_MIN(path->mtu, settings->workload.size_bytes) / model.goodput_bps;
    double wanted_ns = model.overloads || path->loss > 0 ? 200 * model.ack_timeout_ns : 200 * (double)path->rtt_ns;
    double length_ns = fmax((double)settings->duration_ns, fmin(wanted_ns, AFFORDABLE_PACKETS * packet_ns));
    settings->duration_ns = (int64_t)ceil(length_ns / LH_NS_PER_MS) * LH_NS_PER_MS;
    settings->ack_timeout = (uint32_t)lround(log2(model.ack_timeout_ns / 4096));
    return model;
}

struct score {
    uint32_t runs, near, in_range, far_too_high; /* of the runs that gave a rate */
    uint32_t failed, failure_foreseen;
};

static void judge(struct trial *trial, struct score *score)
{
    struct lh_prediction model = prepare(trial);
    struct lh_simulated simulated;
    struct lh_error err;
    if (!lh_simulate(&trial->simulation, &simulated, &err)) {
        score->failed++;
        score->failure_foreseen += model.may_fail;
        if (!model.may_fail)
            trial_fault(trial, "the model gives %.3g b/s, but %s", model.goodput_bps, err.cause);
        return;
    }
    double got_bps = simulated.evidence.goodput_bps, ratio = model.goodput_bps / got_bps;
    bool near = fabs(ratio - 1) <= 0.2;
    score->runs++;
    score->near += near;
    score->in_range += near || (got_bps >= model.low_bps && got_bps <= model.high_bps);
    score->far_too_high += ratio >= 3;
    if (!near)
        trial_fault(trial, "the model gives %.2f of the run's %.3g b/s, in a range of %.2f to %.2f, by %s", ratio,
                    got_bps, model.low_bps / got_bps, model.high_bps / got_bps, lh_ceiling_name(model.binding));
}

static void check_paths(const char *name, uint64_t first_seed, void (*add)(struct trial *))
{
    struct seeds seeds = seeds_of(60, NULL, 0);
    struct score score = {0};
    for (uint32_t i = 0; i < seeds.count; i++) {
        struct trial trial = long_trial(first_seed + seed_at(&seeds, i));
        add(&trial);
        judge(&trial, &score);
    }
    print_message("%s: of %u runs %u are within 20%%, %u that or in the range, and %u under a third of the model's "
                  "figure; %u more failed, %u of them foreseen\n",
                  name, score.runs, score.near, score.in_range, score.far_too_high, score.failed,
                  score.failure_foreseen);
    assert_between(score.runs, 0.6 * seeds.count, seeds.count);
    assert_between(score.near, 0.9 * score.runs, score.runs);
    assert_int_equal(score.far_too_high, 0);
}

TEST(with_random_loss)
{
    check_paths("loss", 2000000, add_loss);
}

TEST(with_a_bottleneck)
{
    check_paths("bottleneck", 3000000, add_bottleneck);
}

TEST(with_loss_and_a_bottleneck)
{
    check_paths("both", 4000000, add_lossy_bottleneck);
}

TEST(with_many_qps_and_a_bottleneck)
{
    check_paths("many QPs", 7000000, use_many_qps);
}

TEST(with_a_bottleneck_that_marks)
{
    check_paths("ECN", 5000000, add_marking);
}

TEST(with_pauses_rnr_naks_marks_a_short_timeout_or_other_traffic)
{
    check_paths("the rest", 6000000, add_something_else);
}

static void check_recommendation(struct trial *trial, bool paced, uint32_t *runs, uint32_t *kept)
{
    struct lh_run_settings *settings = &trial->simulation.settings;
    const struct lh_path *path = &trial->simulation.path.path;
    struct lh_bounds bounds = {.max_qps = 1024};
    struct lh_plan plan = (paced ? lh_recommend_paced : lh_recommend)(path, &settings->workload, &bounds);
    assert_true(lh_most_in_flight_bytes(path, &plan.workload) <= lh_path_holds_bytes(path));
    settings->workload = plan.workload;
    settings->rate_limit_bps = plan.workload.pacing_bps;
    prepare(trial);
    struct lh_simulated simulated;
    ++*runs;
    if (trial_run(trial, &simulated))
        return;
    double share = simulated.evidence.goodput_bps / plan.prediction.goodput_bps;
    *kept += share >= 0.85;
    if (share < 0.85)
        trial_fault(trial, "paced at %.0f b/s, it gets %.2f of the promise", plan.workload.pacing_bps, share);
}

TEST(a_recommendation_gets_85_percent_of_its_promise)
{
    static void (*const kinds[])(struct trial *) = {add_loss, add_bottleneck, add_lossy_bottleneck, add_marking};
    struct seeds seeds = seeds_of(48, NULL, 0);
    uint32_t runs = 0, kept = 0;
    for (uint32_t i = 0; i < seeds.count; i++) {
        uint32_t seed = seed_at(&seeds, i);
        struct trial trial = long_trial(8000000 + seed);
        kinds[seed % LH_COUNT_OF(kinds)](&trial);
        trial_settle(&trial);
        check_recommendation(&trial, seed % 3 == 0, &runs, &kept);
    }
    print_message("%u of %u recommendations get 85%% of their promise\n", kept, runs);
    assert_int_equal(kept, runs);
}

/* An argument such as "with_many*" chooses among the tests. */
int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_random_loss),
        cmocka_unit_test(with_a_bottleneck),
        cmocka_unit_test(with_loss_and_a_bottleneck),
        cmocka_unit_test(with_many_qps_and_a_bottleneck),
        cmocka_unit_test(with_a_bottleneck_that_marks),
        cmocka_unit_test(with_pauses_rnr_naks_marks_a_short_timeout_or_other_traffic),
        cmocka_unit_test(a_recommendation_gets_85_percent_of_its_promise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
