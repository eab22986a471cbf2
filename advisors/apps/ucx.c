/* UCX's rendezvous protocol over RC, between two endpoints. */
#include <inttypes.h>

#include "advisors/apps/profile.h"
#include "core/base/numbers.h"
#include "core/wire/timers.h"

enum { PATHS, MESSAGES };

enum { DEFAULT_QUEUE = 256, DEFAULT_CQ = 4096, DEFAULT_TIMEOUT = 18 };

/* Each message is spread over all the paths. */
static struct lh_app_load load(const uint32_t *knobs)
{
    return (struct lh_app_load){
        .qps = knobs[PATHS], .slots = knobs[MESSAGES] * knobs[PATHS], .size_bytes = LH_MIB / knobs[PATHS]};
}

static void write_lines(struct lh_remedy *remedy, const uint32_t *knobs, uint32_t ack_timeout, const char *host)
{
    (void)host;
    uint32_t queue = LH_MAX(DEFAULT_QUEUE, knobs[MESSAGES]);
    lh_remedy_line(remedy, "# on both ends; the program must keep %" PRIu32 " MiB outstanding, in messages of 1 MiB up",
                   knobs[MESSAGES]);
    lh_remedy_line(remedy, "export UCX_RNDV_SCHEME=put_zcopy");
    lh_remedy_line(remedy, "export UCX_IB_NUM_PATHS=%" PRIu32 " UCX_MAX_RNDV_RAILS=%" PRIu32, knobs[PATHS],
                   LH_MAX(2, knobs[PATHS]));
    lh_remedy_line(remedy, "export UCX_RC_TX_QUEUE_LEN=%" PRIu32 " UCX_RC_TX_CQ_LEN=%" PRIu32, queue,
                   LH_MAX(DEFAULT_CQ, queue * knobs[PATHS]));
    /* The request for each message is an active message, and so needs a credit. */
    lh_remedy_line(remedy, "export UCX_RC_FC_WND_SIZE=%" PRIu32, 2 * queue);
    lh_remedy_line(remedy, "export UCX_RC_TIMEOUT=%" PRId64 "ms",
                   lh_ack_timeout_ns(LH_MAX(DEFAULT_TIMEOUT, ack_timeout)) / LH_NS_PER_MS);
}

const struct lh_profile lh_profile_ucx = {
    .action = "In UCX, move large messages by WRITE and size the queues for the path",
    .beyond = "use more pairs of endpoints",
    /* An endpoint has few lanes, and other protocols need some of them. */
    .knobs = {[PATHS] = {1, 8}, [MESSAGES] = {2, 8192}},
    .ways = {{.op = LH_OP_WRITE, .round_trips = 2}},
    .load = load,
    .write = write_lines,
};
