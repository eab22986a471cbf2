/* UCX's rendezvous protocol over RC, between two endpoints. */
#include <inttypes.h>

#include "advisors/apps/profile.h"
#include "core/base/numbers.h"
#include "core/wire/timers.h"

enum { PATHS, MESSAGES };

enum { DEFAULT_QUEUE = 256, DEFAULT_CQ = 4096, DEFAULT_RX_QUEUE = 4095, DEFAULT_TIMEOUT = 18 };

/* An endpoint has few lanes, and other protocols need some of them. */
enum { PATHS_MAX = 8, MESSAGES_MAX = 8192 };

/* Each message is spread over all the paths. */
static struct lh_app_load load(const uint32_t *knobs)
{
    return (struct lh_app_load){
        .qps = knobs[PATHS], .slots = knobs[MESSAGES] * knobs[PATHS], .size_bytes = LH_MIB / knobs[PATHS]};
}

static void write_lines(struct lh_remedy *remedy, const struct lh_app_choice *choice)
{
    const uint32_t *knobs = choice->knobs;
    uint32_t queue = LH_MAX(DEFAULT_QUEUE, knobs[MESSAGES]);
    lh_remedy_line(remedy,
                   "# on both ends; the program must keep %" PRIu32 " MiB outstanding%s, in messages of 1 MiB up",
                   knobs[MESSAGES], choice->exact ? " and no more" : "");
    lh_remedy_line(remedy, "export UCX_RNDV_SCHEME=put_zcopy");
    lh_remedy_line(remedy, "export UCX_IB_NUM_PATHS=%" PRIu32 " UCX_MAX_RNDV_RAILS=%" PRIu32, knobs[PATHS],
                   LH_MAX(2, knobs[PATHS]));
    lh_remedy_line(remedy, "export UCX_RC_TX_QUEUE_LEN=%" PRIu32 " UCX_RC_TX_CQ_LEN=%" PRIu32, queue,
                   LH_MAX(DEFAULT_CQ, queue * knobs[PATHS]));
    /* The request for each message is an active message, and so needs a credit. */
    lh_remedy_line(remedy, "export UCX_RC_FC_WND_SIZE=%" PRIu32, 2 * queue);
    /* UCX cuts that window to the length of the receive queue. */
    if (2 * queue > DEFAULT_RX_QUEUE)
        lh_remedy_line_add(remedy, "UCX_RC_RX_QUEUE_LEN=%" PRIu32, 2 * queue);
    lh_remedy_line(remedy, "export UCX_RC_TIMEOUT=%" PRId64 "ms",
                   lh_ack_timeout_ns(LH_MAX(DEFAULT_TIMEOUT, choice->ack_timeout)) / LH_NS_PER_MS);
}

const struct lh_profile lh_profile_ucx = {
    .name = "UCX",
    .action = "In UCX, move large messages by WRITE and size the queues for the path",
    .beyond = "use more pairs of endpoints",
    .knobs = {[PATHS] = {1, PATHS_MAX}, [MESSAGES] = {2, MESSAGES_MAX}},
    .ways = {{.op = LH_OP_WRITE, .round_trips = 2}},
    .load = load,
    .write = write_lines,
    .bounds = {.max_qps = PATHS_MAX, .max_depth = MESSAGES_MAX, .max_size_bytes = UINT64_C(1) << 30},
};
