#include "advisors/diagnosis/guess.h"

#include "core/wire/overhead.h"
#include "core/wire/usual.h"

/* The model is this near to the simulator on a steady, lossless run. For a single message it is exact. */
#define MODEL_ERROR 0.02

/* Where the source cannot see them: the MTU of a link without jumbo frames, and a message of many packets. */
enum { PLAIN_MTU = 1024, LARGE_SIZE_BYTES = 1 << 20 };

static double setting_or(uint32_t setting, double otherwise)
{
    return setting ? setting : otherwise;
}

uint32_t lh_likely_ack_every(const struct lh_evidence *evidence)
{
    if (evidence->path.ack_every)
        return evidence->path.ack_every;
    if (evidence->nic == LH_NIC_IWARP || evidence->path.framing == LH_FRAMING_IWARP)
        return 1;
    return evidence->nic == LH_NIC_SOFT_ROCE ? LH_SOFT_ROCE_ACK_EVERY : LH_USUAL_ACK_EVERY;
}

/* Only a hardware RoCE or InfiniBand NIC keeps its ACK spacing to itself. */
static uint32_t ack_every_or(const struct lh_evidence *evidence, uint32_t otherwise)
{
    uint32_t likely = lh_likely_ack_every(evidence);
    return evidence->path.ack_every || likely != LH_USUAL_ACK_EVERY ? likely : otherwise;
}

struct lh_guess lh_slowest_guess(const struct lh_observation *observation, const struct lh_path_bounds *bounds)
{
    const struct lh_evidence *evidence = &observation->evidence;
    double messages = fmax(ceil(observation->in_flight_messages.low), 1);
    return (struct lh_guess){
        .window_packets = bounds->window_packets.low,
        .max_requests = bounds->max_requests.low,
        .link_bps = bounds->link_bps.low,
        .depth = setting_or(evidence->workload.depth, messages),
        .read_depth = setting_or(evidence->workload.read_depth, messages),
        .rtt_ns = observation->rtt_ns.high,
        .bus_bps = fmax(observation->bus_bps.low, observation->goodput_bps.low),
        .mtu = evidence->path.mtu ? evidence->path.mtu : PLAIN_MTU,
        .any_size = evidence->workload.size_bytes == 0,
        .ack_every = ack_every_or(evidence, 0),
    };
}

struct lh_guess lh_fastest_guess(const struct lh_observation *observation, const struct lh_path_bounds *bounds)
{
    const struct lh_evidence *evidence = &observation->evidence;
    return (struct lh_guess){
        .window_packets = bounds->window_packets.high,
        .max_requests = bounds->max_requests.high,
        .link_bps = bounds->link_bps.high,
        .depth = setting_or(evidence->workload.depth, INFINITY),
        .read_depth = setting_or(evidence->workload.read_depth, INFINITY),
        .rtt_ns = observation->rtt_ns.low,
        .bus_bps = fmax(observation->bus_bps.high, observation->goodput_bps.high),
        .mtu = evidence->path.mtu ? evidence->path.mtu : LH_MTU_MAX,
        /* The end of each message asks for an ACK too. */
        .ack_every = evidence->workload.size_bytes ? ack_every_or(evidence, 1) : 1,
    };
}

static uint64_t size_of(const struct lh_observation *observation)
{
    return observation->evidence.workload.size_bytes ? observation->evidence.workload.size_bytes : LARGE_SIZE_BYTES;
}

double lh_guess_efficiency(const struct lh_observation *observation, struct lh_guess guess)
{
    struct lh_path path = {.rate_bps = 1, .mtu = guess.mtu, .framing = observation->evidence.path.framing};
    return lh_line_goodput_bps(&path, observation->evidence.workload.op, size_of(observation));
}

/* To the model, a cap of 0 is none. */
static uint32_t cap_of(double value)
{
    return value < LH_WINDOW_MAX ? (uint32_t)fmax(value, 1) : 0;
}

static double predict(const struct lh_observation *observation, struct lh_guess guess, enum lh_ceiling ceiling)
{
    if (!lh_known(guess.rtt_ns))
        return 0;
    const struct lh_evidence *evidence = &observation->evidence;
    double rate_bps = fmin(guess.link_bps, guess.bus_bps / lh_guess_efficiency(observation, guess));
    rate_bps = fmin(rate_bps, lh_bond_reach_bps(evidence));
    struct lh_path path = {
        .rate_bps = lh_known(rate_bps) ? fmax(rate_bps, 1) : 0,
        .rtt_ns = (int64_t)fmin(fmax(guess.rtt_ns, 1), 0x1p62),
        .mtu = guess.mtu,
        .window_packets = cap_of(guess.window_packets),
        .max_requests = cap_of(guess.max_requests),
        .ack_every = guess.ack_every,
        .framing = evidence->path.framing,
    };
    struct lh_workload workload = {
        .op = evidence->workload.op,
        .size_bytes = size_of(observation),
        .depth = cap_of(fmin(guess.depth, LH_DEPTH_MAX)),
        .qps = LH_MAX(evidence->workload.qps, 1),
        .read_depth = cap_of(guess.read_depth),
    };
    struct lh_prediction prediction = lh_model_estimate(&path, &workload, &(struct lh_model_memo){0});
    double bps = ceiling == LH_CEILING_COUNT ? prediction.goodput_bps : prediction.ceilings_bps[ceiling];
    if (guess.any_size) {
        workload.size_bytes = guess.mtu;
        prediction = lh_model_predict(&path, &workload);
        bps = fmin(bps, ceiling == LH_CEILING_COUNT ? prediction.goodput_bps : prediction.ceilings_bps[ceiling]);
    }
    return lh_known(bps) ? bps : INFINITY;
}

double lh_guess_ceiling_bps(const struct lh_observation *observation, struct lh_guess guess, enum lh_ceiling ceiling)
{
    double bps = predict(observation, guess, ceiling);
    if (guess.ack_every || !cap_of(guess.window_packets))
        return bps;
    /* One ACK for each window waits longest, but one for just over half of it leaves the rest unused. */
    guess.ack_every = cap_of(guess.window_packets) / 2 + 1;
    return fmin(bps, predict(observation, guess, ceiling));
}

double lh_guess_goodput_bps(const struct lh_observation *observation, struct lh_guess guess)
{
    return lh_guess_ceiling_bps(observation, guess, LH_CEILING_COUNT);
}

struct lh_range lh_goodput_to_explain(const struct lh_observation *observation)
{
    double error = observation->one_message ? 0 : MODEL_ERROR;
    return (struct lh_range){observation->goodput_bps.low * (1 - error), observation->goodput_bps.high * (1 + error)};
}
