#include "sim_driver.h"

#include <string.h>

#include "check.h"

static void open_groups(const struct drive *settings, struct lh_port *const ports[2], struct lh_group *groups[2])
{
    const struct lh_transport *transport = ports[0]->transport;
    struct lh_error err;
    struct lh_group_settings group = {
        .qps = settings->qps,
        .uc_qps = settings->uc ? settings->qps : 0,
        .depth = settings->depth,
        .read_depth = settings->read_depth,
        .mtu = ports[0]->facts.mtu,
        .ack_timeout = settings->ack_timeout,
        .rnr_timer = 14, /* 1.28 ms */
        .by_cm = settings->by_cm,
    };
    for (int end = 0; end < 2; end++)
        assert_non_null(groups[end] = transport->open_group(ports[end], &group, &err));
    for (int end = 0; end < 2; end++)
        assert_true(transport->connect(groups[end], &ports[!end]->facts.address, &groups[!end]->address, &err));
}

static void keep_busy(const struct drive *settings, struct lh_group *const groups[2], struct driven *driven)
{
    const struct lh_transport *transport = groups[0]->port->transport;
    struct lh_error err;
    struct lh_request one = {.count = 1, .op = settings->op, .size_bytes = settings->size_bytes};
    for (uint32_t qp = 0; qp < settings->qps; qp++) {
        if (!settings->no_receives)
            assert_true(transport->post_receives(groups[1], qp, &(struct lh_request){.count = UINT32_MAX}, &err));
        for (uint32_t i = 0; i < settings->depth; i++)
            assert_true(transport->post(groups[0], qp, &one, 1, &err));
    }
    uint64_t timed = 0;
    for (int64_t now_ns = 0; now_ns < settings->duration_ns && driven->status == 0;) {
        assert_true(transport->wait(groups[0], settings->duration_ns, -1, &err));
        now_ns = lh_port_now_ns(groups[0]->port);
        struct lh_completion completion;
        while (transport->poll(groups[1], &completion, 1, &err) == 1)
            driven->received++;
        while (driven->status == 0 && transport->poll(groups[0], &completion, 1, &err) == 1) {
            driven->status = completion.status;
            driven->first_ns = driven->first_ns ? driven->first_ns : now_ns;
            driven->last_ns = now_ns;
            driven->messages += completion.status == 0;
            timed += completion.status == 0 && now_ns > settings->duration_ns / 4;
            assert_true(transport->post(groups[0], completion.qp, &one, 1, &err));
        }
    }
    driven->goodput_bps = 8e9 * (double)timed * settings->size_bytes / (0.75 * (double)settings->duration_ns);
}

static uint32_t or_else(uint32_t value, uint32_t fallback)
{
    return value ? value : fallback;
}

struct driven drive(struct drive settings)
{
    struct lh_error err;
    struct lh_sim_path path;
    if (!lh_sim_parse(settings.path, &path, &err))
        fail_msg("%s", err.cause);
    settings.size_bytes = or_else(settings.size_bytes, 65536);
    settings.depth = or_else(settings.depth, 128);
    settings.qps = or_else(settings.qps, 1);
    settings.read_depth = or_else(settings.read_depth, 16);
    settings.ack_timeout = or_else(settings.ack_timeout, 18);
    settings.duration_ns = settings.duration_ns ? settings.duration_ns : 40 * path.path.rtt_ns;

    struct lh_port *ports[2];
    struct lh_group *groups[2];
    struct driven driven = {0};
    assert_true(lh_sim_open(&path, settings.tap, &ports[0], &ports[1], &err));
    open_groups(&settings, ports, groups);
    keep_busy(&settings, groups, &driven);
    for (int end = 0; end < 2; end++) {
        ports[end]->transport->read_counters(ports[end], &driven.counters[end]);
        lh_group_close(groups[end]);
        lh_port_close(ports[end]);
    }
    return driven;
}

uint64_t counted(const struct driven *driven, const char *name)
{
    for (size_t i = 0; i < driven->counters[0].count; i++)
        if (strcmp(driven->counters[0].items[i].name, name) == 0)
            return driven->counters[0].items[i].value + driven->counters[1].items[i].value;
    fail_msg("there is no counter %s", name);
    return 0;
}
