#include "random_path.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "core/base/numbers.h"

struct seeds seeds_of(uint32_t usual, const uint32_t *hard, size_t hard_count)
{
    const char *trials = getenv("LH_TRIALS"), *first = getenv("LH_FIRST_SEED");
    if (!trials)
        return (struct seeds){.usual = usual, .count = usual + (uint32_t)hard_count, .hard = hard};
    uint32_t count = (uint32_t)strtoul(trials, NULL, 10);
    return (struct seeds){.first = first ? (uint32_t)strtoul(first, NULL, 10) : 0, .usual = count, .count = count};
}

uint32_t seed_at(const struct seeds *seeds, uint32_t index)
{
    return index < seeds->usual ? seeds->first + index : seeds->hard[index - seeds->usual];
}

double draw(struct trial *trial, double low, double high)
{
    return low * pow(high / low, lh_random_fraction(&trial->random));
}

bool draw_chance(struct trial *trial, double fraction)
{
    return lh_random_fraction(&trial->random) < fraction;
}

/* As often a power of two as not, since real settings are. */
static uint32_t draw_setting(struct trial *trial, double low, double high)
{
    double value = draw(trial, low, high);
    return (uint32_t)(draw_chance(trial, 0.5) ? exp2(round(log2(value))) : round(value));
}

void trial_add(struct trial *trial, const char *format, ...)
{
    size_t length = strlen(trial->host);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(trial->host + length, sizeof trial->host - length, format, arguments);
    va_end(arguments);
}

struct trial trial_draw(uint64_t seed, double least_packets, double most_packets)
{
    struct trial trial = {.random = {lh_mix64(seed)}};
    uint32_t mtu = (uint32_t)LH_MTU_MIN << lh_random_next(&trial.random) % 5;
    double bdp_bits = 8 * mtu * draw(&trial, least_packets, most_packets);
    double rtt_us = round(draw(&trial, fmax(20, bdp_bits / 400e3), fmin(300e3, bdp_bits / 10)));
    trial_add(&trial, "sim:rate=%.0fM,rtt=%.0fus,mtu=%u", ceil(bdp_bits / rtt_us), rtt_us, mtu);
    if (draw_chance(&trial, 0.75))
        trial_add(&trial, ",window=%u", draw_setting(&trial, 16, 1024));
    if (draw_chance(&trial, 0.5))
        trial_add(&trial, ",ack-every=%u", draw_setting(&trial, 1, 256));
    if (draw_chance(&trial, 0.15))
        trial_add(&trial, ",max-requests=%u", 32U << lh_random_next(&trial.random) % 4); /* NICs set its logarithm */
    if (draw_chance(&trial, 0.25))
        trial_add(&trial, ",framing=%s", lh_framing_names[lh_random_next(&trial.random) % LH_FRAMING_IWARP]);

    struct lh_workload *workload = &trial.simulation.settings.workload;
    workload->op = (enum lh_op)(lh_random_next(&trial.random) % LH_OP_ATOMIC);
    workload->size_bytes = draw_setting(&trial, mtu / 4.0, 256.0 * mtu);
    workload->depth = draw_setting(&trial, 1, 256);
    workload->qps = draw_chance(&trial, 0.4) ? 1 : draw_setting(&trial, 2, 16);
    workload->read_depth = draw_setting(&trial, 1, 64);
    return trial;
}

void trial_trouble(struct trial *trial, enum lh_limit trouble)
{
    static const struct {
        const char *key;
        double mild, severe;
    } troubles[LH_LIMIT_COUNT] = {
        [LH_LIMIT_CONGESTION] = {"marks", 0.01, 0.5},       [LH_LIMIT_PAUSE] = {"pause", 0.2, 0.8},
        [LH_LIMIT_LOSS] = {"loss", 0.0005, 0.02},           [LH_LIMIT_REORDERING] = {"reorder", 0.0005, 0.02},
        [LH_LIMIT_RECEIVER_NOT_READY] = {"rnr", 0.01, 0.3},
    };
    trial_settle(trial);
    if (trouble == LH_LIMIT_PAUSE && lh_framing_is_infiniband(trial->simulation.path.path.framing))
        trouble = LH_LIMIT_CONGESTION; /* only Ethernet has pause frames */
    trial->trouble = trouble;
    trial_add(trial, ",%s=%.2g", troubles[trouble].key, draw(trial, troubles[trouble].mild, troubles[trouble].severe));
    if (trouble == LH_LIMIT_RECEIVER_NOT_READY)
        trial->simulation.settings.workload.op = LH_OP_SEND;
}

void trial_add_queue(struct trial *trial)
{
    trial_settle(trial);
    const struct lh_path *path = &trial->simulation.path.path;
    if (trial->model.loaded_rtt_ns < 2 * (double)path->rtt_ns) /* or the queue would outlast the ACK timeout */
        trial_add(trial, ",port=%.0fM,queue=1G", ceil(path->rate_bps / 1e6 * draw(trial, 1.5, 10)));
}

void trial_settle(struct trial *trial)
{
    struct lh_simulation *simulation = &trial->simulation;
    struct lh_error err;
    if (!lh_sim_parse(trial->host, &simulation->path, &err))
        fail_msg("%s: %s", trial->host, err.cause);
    struct lh_sim_path untroubled = simulation->path;
    untroubled.path.loss = untroubled.path.marks = untroubled.path.pause = untroubled.path.rnr = untroubled.reorder = 0;
    untroubled.path.port_bps = 0; /* so that no queue overflows */
    trial->model = lh_model_predict(&untroubled.path, &simulation->settings.workload);
    int64_t length_ns = lh_simulation_length_ns(&untroubled, &simulation->settings.workload, trial->model.goodput_bps);
    simulation->settings.duration_ns = (length_ns / LH_NS_PER_MS + 1) * LH_NS_PER_MS;
}

uint32_t trial_fault(const struct trial *trial, const char *format, ...)
{
    const struct lh_run_settings *settings = &trial->simulation.settings;
    const struct lh_workload *workload = &settings->workload;
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n    longhaul bw %s --op %s -s %" PRIu64 " -t %u -q %u -o %u -D %" PRId64 "ms", trial->host,
                lh_op_names[workload->op], workload->size_bytes, workload->depth, workload->qps, workload->read_depth,
                settings->duration_ns / LH_NS_PER_MS);
    if (settings->ack_timeout)
        print_error(" -u %u", settings->ack_timeout);
    print_error("\n");
    return 1;
}

/* Ceilings within 5% give the same run. A trouble is a true limit once it costs 5%, and the only one from 40%. */
static uint32_t true_limits(const struct trial *trial, double goodput_bps)
{
    double kept = goodput_bps / trial->model.goodput_bps;
    uint32_t limits = trial->trouble != LH_LIMIT_UNKNOWN && kept < 0.95 ? lh_limit_bit(trial->trouble) : 0;
    if (limits && kept < 0.6)
        return limits;
    for (enum lh_ceiling each = 0; each < LH_CEILING_COUNT; each++)
        if (trial->model.ceilings_bps[each] <= trial->model.goodput_bps * 1.05)
            limits |= lh_limit_bit(lh_ceiling_limit(each));
    return limits | lh_limit_bit(trial->model.limit);
}

static void list_limits(uint32_t limits, char *text, size_t size)
{
    size_t length = 0;
    text[0] = '\0';
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT && length < size; limit++)
        if (limits & lh_limit_bit(limit))
            length += (size_t)snprintf(text + length, size - length, "%s%s", length ? "," : "", lh_limit_name(limit));
}

uint32_t trial_check_verdict(const struct trial *trial, double goodput_bps, const struct lh_verdict *verdict)
{
    uint32_t named = verdict->candidates | (verdict->limit == LH_LIMIT_UNKNOWN ? 0 : lh_limit_bit(verdict->limit));
    uint32_t truth = true_limits(trial, goodput_bps);
    if (named == 0 || (named & truth))
        return 0;
    char said[128], wanted[128];
    list_limits(named, said, sizeof said);
    list_limits(truth, wanted, sizeof wanted);
    return trial_fault(trial, "the verdict is %s, not %s, at %.0f%% of the untroubled rate", said, wanted,
                       100 * goodput_bps / trial->model.goodput_bps);
}

uint32_t trial_run(const struct trial *trial, struct lh_simulated *simulated)
{
    struct lh_error err;
    return lh_simulate(&trial->simulation, simulated, &err) ? 0 : trial_fault(trial, "the run failed: %s", err.cause);
}
