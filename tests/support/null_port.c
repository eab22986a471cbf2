#include "support/null_port.h"

#include <poll.h>
#include <stdlib.h>

#include "core/base/numbers.h"
#include "core/transport/real_time.h"

struct null_group {
    struct lh_group base;
    uint64_t head, tail, mask;
    struct lh_completion *ring;
};

static struct null_group *null_of(struct lh_group *group)
{
    return (struct null_group *)group;
}

static void close_group(struct lh_group *group)
{
    free(null_of(group)->ring);
    free(group->address.qps);
    free(group);
}

static struct lh_group *open_group(struct lh_port *port, const struct lh_group_settings *settings, struct lh_error *err)
{
    struct null_group *group = calloc(1, sizeof(*group));
    if (group) {
        group->base = (struct lh_group){.port = port, .settings = *settings};
        group->base.address.qps = calloc(settings->qps, sizeof(struct lh_qp_address));
        group->mask = (UINT64_C(1) << lh_log2_up(settings->completions)) - 1;
        group->ring = calloc(group->mask + 1, sizeof(*group->ring));
        if (group->ring && group->base.address.qps)
            return &group->base;
        close_group(&group->base);
    }
    lh_fail_memory(err);
    return NULL;
}

static bool connect_group(struct lh_group *group, const struct lh_port_address *peer,
                          const struct lh_group_address *peer_group, struct lh_error *err)
{
    (void)group, (void)peer, (void)peer_group, (void)err;
    return true;
}

static bool post(struct lh_group *base, uint32_t qp, const struct lh_request *requests, size_t count,
                 struct lh_error *err)
{
    struct null_group *group = null_of(base);
    if (group->tail - group->head + count > base->settings.completions)
        return lh_fail(err, NULL, "the completion queue overflowed");
    for (size_t i = 0; i < count; i++)
        group->ring[group->tail++ & group->mask] = (struct lh_completion){.qp = qp, .id = requests[i].id};
    return true;
}

static bool post_receives(struct lh_group *group, uint32_t qp, const struct lh_request *request, struct lh_error *err)
{
    (void)group, (void)qp, (void)request, (void)err;
    return true;
}

static int poll_group(struct lh_group *base, struct lh_completion *completions, int most, struct lh_error *err)
{
    (void)err;
    struct null_group *group = null_of(base);
    int count = 0;
    while (count < most && group->head != group->tail)
        completions[count++] = group->ring[group->head++ & group->mask];
    return count;
}

static bool wait_for_group(struct lh_group *group, int64_t until_ns, int wake_fd, struct lh_error *err)
{
    (void)err;
    struct timespec left = lh_time_until(until_ns);
    if (null_of(group)->head == null_of(group)->tail)
        ppoll(&(struct pollfd){.fd = wake_fd, .events = POLLIN}, 1, &left, NULL);
    return true;
}

static void read_counters(struct lh_port *port, struct lh_counters *counters)
{
    (void)port;
    counters->count = 0;
}

static void close_port(struct lh_port *port)
{
    free(port);
}

static const struct lh_transport null_transport = {
    .simulated = true,
    .open_group = open_group,
    .close_group = close_group,
    .connect = connect_group,
    .post = post,
    .post_receives = post_receives,
    .poll = poll_group,
    .wait = wait_for_group,
    .now_ns = lh_real_now_ns,
    .read_counters = read_counters,
    .close = close_port,
};

struct lh_port *lh_null_open(struct lh_error *err)
{
    struct lh_port *port = malloc(sizeof(*port));
    if (!port) {
        lh_fail_memory(err);
        return NULL;
    }
    *port = (struct lh_port){
        .transport = &null_transport,
        .facts = {.device = "null",
                  .driver = "null",
                  .port = 1,
                  .mtu = LH_MTU_MAX,
                  .max_qps = 2 * LH_QPS_MAX,
                  .max_depth = LH_DEPTH_MAX,
                  .max_completions = 1 << 22,
                  .max_read_depth = 16,
                  .max_size_bytes = LH_SIZE_MAX_BYTES},
    };
    return port;
}
