/* Linux's NVMe over Fabrics host, with one controller. */
#include <inttypes.h>

#include "advisors/apps/profile.h"
#include "core/base/shell.h"

enum { QUEUES, COMMANDS };

static struct lh_app_load load(const uint32_t *knobs)
{
    return (struct lh_app_load){.qps = knobs[QUEUES], .slots = knobs[QUEUES] * knobs[COMMANDS], .size_bytes = LH_MIB};
}

static void write_lines(struct lh_remedy *remedy, const uint32_t *knobs, uint32_t ack_timeout, const char *host)
{
    (void)ack_timeout;
    lh_remedy_line(remedy, "# the host needs a CPU for each queue; keep %" PRIu32 " I/Os of 1 MiB in flight on each",
                   knobs[COMMANDS]);
    lh_remedy_line(remedy,
                   "nvme connect --transport=rdma --traddr=%s --trsvcid=4420 --nqn=\"$NQN\" --nr-io-queues=%" PRIu32
                   " --queue-size=128",
                   lh_shell_word(host, "HOST").text, knobs[QUEUES]);
}

const struct lh_profile lh_profile_nvmeof = {
    .action = "In NVMe over Fabrics, keep enough queues busy with large I/Os",
    .beyond = "connect from more hosts",
    /* Every kernel and target allows a queue of 128, in which one entry stays empty. */
    .knobs = {[QUEUES] = {1, 64}, [COMMANDS] = {2, 127}},
    .ways = {{"reads", LH_OP_WRITE, 1}, {"writes", LH_OP_READ, 2}},
    .load = load,
    .write = write_lines,
};
