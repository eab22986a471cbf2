/* NCCL's own InfiniBand transport, between two ranks. */
#include <inttypes.h>

#include "advisors/apps/profile.h"
#include "core/base/numbers.h"

enum { CHANNELS, QPS_PER_CONNECTION, BUFFER_BYTES };

/* A channel's buffer has 8 steps. A message of a ring collective takes two, and one of send or receive takes one. */
enum { STEPS = 8, SLOTS_PER_CHANNEL = STEPS / 2, DEFAULT_TIMEOUT = 20 };

/* A channel takes a share of the GPU's cores. The buffer has no limit of its own but the GPU's memory. */
enum { CHANNELS_MAX = 32, QPS_PER_CONNECTION_MAX = 128, BUFFER_MAX_BYTES = 128 * LH_MIB };

/* Whole messages keep at most one QP busy for each slot. */
static bool splits(const uint32_t *knobs)
{
    return knobs[QPS_PER_CONNECTION] > SLOTS_PER_CHANNEL;
}

static struct lh_app_load load(const uint32_t *knobs)
{
    uint32_t pieces = splits(knobs) ? knobs[QPS_PER_CONNECTION] : 1;
    return (struct lh_app_load){.qps = knobs[CHANNELS] * knobs[QPS_PER_CONNECTION],
                                .slots = knobs[CHANNELS] * SLOTS_PER_CHANNEL * pieces,
                                .size_bytes = knobs[BUFFER_BYTES] / SLOTS_PER_CHANNEL / pieces};
}

static void write_lines(struct lh_remedy *remedy, const struct lh_app_choice *choice)
{
    const uint32_t *knobs = choice->knobs;
    uint32_t channels = knobs[CHANNELS];
    lh_remedy_line(remedy, "# alike on all ranks; the buffers take %" PRIu32 " MiB of GPU memory for each peer",
                   channels * (knobs[BUFFER_BYTES] / LH_MIB));
    lh_remedy_line(remedy, "export NCCL_BUFFSIZE=%" PRIu32, knobs[BUFFER_BYTES]);
    lh_remedy_line(remedy, "export NCCL_P2P_NET_CHUNKSIZE=%" PRIu32, knobs[BUFFER_BYTES] / STEPS);
    lh_remedy_line(remedy, "export NCCL_MIN_CTAS=%" PRIu32 " NCCL_MIN_NCHANNELS=%" PRIu32, channels, channels);
    if (choice->exact)
        lh_remedy_line(remedy, "export NCCL_MAX_CTAS=%" PRIu32 " NCCL_MAX_NCHANNELS=%" PRIu32, channels, channels);
    lh_remedy_line(remedy, "export NCCL_NCHANNELS_PER_NET_PEER=%" PRIu32, channels);
    lh_remedy_line(remedy, "export NCCL_IB_QPS_PER_CONNECTION=%" PRIu32, knobs[QPS_PER_CONNECTION]);
    lh_remedy_line(remedy, "export NCCL_IB_SPLIT_DATA_ON_QPS=%d", splits(knobs));
    lh_remedy_line(remedy, "export NCCL_IB_TIMEOUT=%" PRIu32, LH_MAX(DEFAULT_TIMEOUT, choice->ack_timeout));
}

const struct lh_profile lh_profile_nccl = {
    .name = "NCCL",
    .action = "In NCCL, set the channels, their buffers and their QPs",
    .beyond = "let more pairs of ranks cross the link",
    .knobs = {[CHANNELS] = {4, CHANNELS_MAX, .least_to_cap = 1},
              [QPS_PER_CONNECTION] = {1, QPS_PER_CONNECTION_MAX},
              [BUFFER_BYTES] = {4 * LH_MIB, BUFFER_MAX_BYTES, .least_to_cap = LH_MIB, .power_of_two = true}},
    .ways = {{.op = LH_OP_WRITE, .round_trips = 2}},
    .load = load,
    .write = write_lines,
    .bounds = {.max_qps = CHANNELS_MAX * QPS_PER_CONNECTION_MAX,
               .max_depth = SLOTS_PER_CHANNEL,
               .max_size_bytes = BUFFER_MAX_BYTES / SLOTS_PER_CHANNEL},
};
