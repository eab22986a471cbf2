/* Linux's NVMe over Fabrics host, with one controller. */
#include <inttypes.h>

#include "advisors/apps/profile.h"
#include "core/base/numbers.h"
#include "core/base/shell.h"

enum { QUEUES, COMMANDS };

/* The host takes a queue of 16 or more, and every kernel and target one of 128. One entry stays empty. */
enum { QUEUE_SIZE_MIN = 16, QUEUE_SIZE_MAX = 128, QUEUES_MAX = 64 };

static struct lh_app_load load(const uint32_t *knobs)
{
    return (struct lh_app_load){.qps = knobs[QUEUES], .slots = knobs[QUEUES] * knobs[COMMANDS], .size_bytes = LH_MIB};
}

static void write_lines(struct lh_remedy *remedy, const struct lh_app_choice *choice)
{
    const uint32_t *knobs = choice->knobs;
    lh_remedy_line(remedy, "# the host needs a CPU for each queue; keep %" PRIu32 " I/Os of 1 MiB in flight on each%s",
                   knobs[COMMANDS], choice->exact ? ", and no more" : "");
    lh_remedy_line(remedy,
                   "nvme connect --transport=rdma --traddr=%s --trsvcid=4420 --nqn=\"$NQN\" --nr-io-queues=%" PRIu32
                   " --queue-size=%" PRIu32,
                   lh_shell_word(choice->host, "HOST").text, knobs[QUEUES],
                   choice->exact ? LH_MAX(knobs[COMMANDS] + 1, QUEUE_SIZE_MIN) : QUEUE_SIZE_MAX);
}

const struct lh_profile lh_profile_nvmeof = {
    .name = "NVMe over Fabrics",
    .action = "In NVMe over Fabrics, keep enough queues busy with large I/Os",
    .beyond = "connect from more hosts",
    .knobs = {[QUEUES] = {1, QUEUES_MAX}, [COMMANDS] = {2, QUEUE_SIZE_MAX - 1}},
    .ways = {{"reads", LH_OP_WRITE, 1}, {"writes", LH_OP_READ, 2}},
    .load = load,
    .write = write_lines,
    .bounds = {.max_qps = QUEUES_MAX, .max_depth = QUEUE_SIZE_MAX - 1, .max_size_bytes = LH_MIB},
};
