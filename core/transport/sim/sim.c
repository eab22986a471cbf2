#include "core/transport/sim/sim.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/transport/sim/frames.h"
#include "core/transport/sim/nic.h"
#include "core/transport/sim/requester.h"
#include "core/transport/sim/responder.h"
#include "core/wire/psn.h"

enum { MAX_QPS = 1 << 17, MAX_COMPLETIONS = 1 << 30, MAX_POSTED = 1 << 26 };

/* As mlx5 names them. */
static const char *const counter_names[LH_SIM_COUNTERS] = {
    [LH_SIM_NAKS_RECEIVED] = "packet_seq_err",
    [LH_SIM_GAPS] = "out_of_sequence",
    [LH_SIM_DUPLICATES] = "duplicate_request",
    [LH_SIM_TIMEOUTS] = "local_ack_timeout_err",
    [LH_SIM_READ_GAPS] = "implied_nak_seq_err",
    [LH_SIM_RNR_NAKS_RECEIVED] = "rnr_nak_retry_err",
    [LH_SIM_NO_RECEIVE] = "out_of_buffer",
    [LH_SIM_ADAPTIVE_RESENDS] = "roce_adp_retrans",
    [LH_SIM_MARKS_SEEN] = "np_ecn_marked_roce_packets",
    [LH_SIM_CNPS_SENT] = "np_cnp_sent",
    [LH_SIM_CNPS_RECEIVED] = "rp_cnp_handled",
    [LH_SIM_PAUSES] = "rx_pause",
};

static struct lh_sim_network *network_of(const struct lh_port *port)
{
    return ((const struct lh_sim_nic *)port)->network;
}

static struct lh_sim_qp *qp_of(struct lh_group *group, uint32_t index)
{
    return &((struct lh_sim_group *)group)->qps[index];
}

static bool check_memory(const struct lh_sim_network *network, struct lh_error *err)
{
    if (network->out_of_memory)
        return lh_fail(err, "lower the rate, the round trip, the depth or the QP count",
                       "out of memory for the packets in flight on the simulated path");
    return true;
}

static void close_group(struct lh_group *base)
{
    struct lh_sim_group *group = (struct lh_sim_group *)base;
    struct lh_sim_network *network = network_of(base->port);
    lh_sim_nic_forget((struct lh_sim_nic *)base->port, group);
    for (uint32_t i = 0; group->qps && i < base->settings.qps; i++) {
        struct lh_sim_qp *qp = &group->qps[i];
        if (lh_sim_find_qp(network, qp->qpn) == qp)
            *LH_RING_AT(struct lh_sim_qp *, &network->qps, qp->qpn - network->first_qpn) = NULL;
        lh_sim_requester_free(&qp->requester);
        lh_sim_responder_free(&qp->responder);
    }
    lh_ring_free(&group->completions);
    free(group->qps);
    free(base->address.qps);
    free(group);
    if (--network->open_groups == 0)
        lh_sim_network_clear(network);
}

/* A switch hashes the addresses, for which the seed stands, and the UDP source port, which follows the flow label. */
static uint32_t member_of(const struct lh_sim_path *path, const struct lh_group_settings *settings, uint32_t index)
{
    uint32_t label = settings->flow_label ? settings->flow_label : index < settings->data_qps ? index + 1 : 1;
    struct lh_random hash = {lh_random_next(&(struct lh_random){path->seed}) + label};
    return (uint32_t)(lh_random_next(&hash) % LH_MAX(path->members, 1));
}

static void open_qp(struct lh_sim_group *group, uint32_t index)
{
    struct lh_sim_network *network = network_of(group->group.port);
    struct lh_sim_qp *qp = &group->qps[index];
    *qp = (struct lh_sim_qp){
        .nic = (struct lh_sim_nic *)group->group.port,
        .group = group,
        .qpn = network->first_qpn + (uint32_t)network->qps.count,
        .mtu = group->group.settings.mtu,
        .member = member_of(&network->path, &group->group.settings, index),
        .uc = index < group->group.settings.uc_qps,
        .held_until_ps = network->now_ps + index * network->path.stagger_ns * LH_SIM_PS_PER_NS,
    };
    uint32_t psn = lh_random_next(&network->random) & LH_PSN_MAX;
    lh_sim_requester_init(qp, psn);
    group->group.address.qps[index] = (struct lh_qp_address){.qpn = qp->qpn, .psn = psn};
    LH_SIM_PUSH(network, struct lh_sim_qp *, &network->qps, qp);
}

static struct lh_group *open_group(struct lh_port *port, const struct lh_group_settings *settings, struct lh_error *err)
{
    struct lh_sim_network *network = network_of(port);
    if ((uint64_t)(settings->qps - 1) * settings->depth > MAX_POSTED) { /* the last QP only pings */
        lh_error_set(err, "lower --qps or --depth, and raise --size instead",
                     "the QP count times the depth is above the %s messages that a simulated NIC holds",
                     lh_format_count(MAX_POSTED).text);
        return NULL;
    }
    struct lh_sim_group *group = calloc(1, sizeof *group);
    if (!group) {
        lh_fail_memory(err);
        return NULL;
    }
    network->open_groups++;
    if (!settings->is_probe)
        network->first_run_ps = LH_MIN(network->first_run_ps, network->now_ps);
    group->group = (struct lh_group){.port = port, .settings = *settings};
    group->group.address.qps = calloc(settings->qps, sizeof *group->group.address.qps);
    group->qps = calloc(settings->qps, sizeof *group->qps);
    if (!group->qps || !group->group.address.qps)
        network->out_of_memory = true;
    for (uint32_t i = 0; i < settings->qps && !network->out_of_memory; i++)
        open_qp(group, i);
    if (check_memory(network, err))
        return &group->group;
    close_group(&group->group);
    return NULL;
}

static bool connect_group(struct lh_group *group, const struct lh_port_address *peer,
                          const struct lh_group_address *peer_group, struct lh_error *err)
{
    (void)peer;
    for (uint32_t i = 0; i < group->settings.qps; i++) {
        qp_of(group, i)->peer_qpn = peer_group->qps[i].qpn;
        qp_of(group, i)->responder.sequence.expected = peer_group->qps[i].psn;
    }
    return check_memory(network_of(group->port), err);
}

static bool post(struct lh_group *group, uint32_t index, const struct lh_request *requests, size_t count,
                 struct lh_error *err)
{
    struct lh_sim_qp *qp = qp_of(group, index);
    for (size_t i = 0; i < count; i++) {
        if (qp->requester.queue.count + requests[i].count > group->settings.depth)
            return lh_fail(err, NULL, "cannot post a request: the send queue of %u is full", group->settings.depth);
        lh_sim_requester_post(qp, &requests[i]);
    }
    return check_memory(qp->nic->network, err);
}

static bool post_receives(struct lh_group *group, uint32_t index, const struct lh_request *request,
                          struct lh_error *err)
{
    lh_sim_responder_post(qp_of(group, index), request);
    return check_memory(network_of(group->port), err);
}

static int poll_group(struct lh_group *group, struct lh_completion *completions, int most, struct lh_error *err)
{
    (void)err;
    struct lh_ring *waiting = &((struct lh_sim_group *)group)->completions;
    int count = 0;
    for (; count < most && waiting->count > 0; lh_ring_pop(waiting))
        completions[count++] = *LH_RING_AT(struct lh_completion, waiting, 0);
    return count;
}

static bool wait_for(struct lh_group *group, int64_t until_ns, int wake_fd, struct lh_error *err)
{
    (void)wake_fd;
    struct lh_sim_network *network = network_of(group->port);
    const int64_t end_ns = LH_SIM_END_PS / LH_SIM_PS_PER_NS;
    if (network->now_ps >= end_ns * LH_SIM_PS_PER_NS)
        return lh_fail(err, "simulate a shorter run", "the simulated clock has reached its end, after 53 days");
    if (((struct lh_sim_group *)group)->completions.count == 0)
        lh_sim_network_run(network, LH_MIN(until_ns, end_ns) * LH_SIM_PS_PER_NS);
    return check_memory(network, err);
}

static int64_t now_ns(const struct lh_port *port)
{
    return network_of(port)->now_ps / LH_SIM_PS_PER_NS;
}

static void read_counters(struct lh_port *port, struct lh_counters *counters)
{
    counters->count = LH_SIM_COUNTERS;
    for (size_t i = 0; i < LH_SIM_COUNTERS; i++) {
        snprintf(counters->items[i].name, sizeof counters->items[i].name, "%s", counter_names[i]);
        counters->items[i].value = ((struct lh_sim_nic *)port)->counters[i];
    }
}

static void close_port(struct lh_port *port)
{
    struct lh_sim_network *network = network_of(port);
    if (--network->open_ports > 0)
        return;
    lh_sim_network_clear(network);
    free(network);
}

static const struct lh_transport sim_transport = {
    .simulated = true,
    .virtual_time = true,
    .open_group = open_group,
    .close_group = close_group,
    .connect = connect_group,
    .post = post,
    .post_receives = post_receives,
    .poll = poll_group,
    .wait = wait_for,
    .now_ns = now_ns,
    .read_counters = read_counters,
    .close = close_port,
};

static struct lh_port *open_port(struct lh_sim_network *network, bool server)
{
    const struct lh_sim_path *path = &network->path;
    struct lh_port *port = &network->nics[server].port;
    port->transport = &sim_transport;
    port->facts = (struct lh_port_facts){
        .driver = "sim",
        .port = 1,
        .address = lh_sim_address(path->path.framing, server),
        .framing = path->path.framing,
        .rate_bps = path->path.port_bps,
        .mtu = path->port_mtu,
        .max_qps = MAX_QPS,
        .max_depth = LH_DEPTH_MAX,
        .max_completions = MAX_COMPLETIONS,
        .max_read_depth = path->max_read_depth,
        .max_size_bytes = LH_SIZE_MAX_BYTES,
        .has_uc = true,
    };
    snprintf(port->facts.device, sizeof port->facts.device, "sim%d", server);
    network->open_ports++;
    return port;
}

bool lh_sim_open(const struct lh_sim_path *sim_path, const struct lh_sim_tap *tap, struct lh_port **client,
                 struct lh_port **server, struct lh_error *err)
{
    struct lh_sim_network *network = malloc(sizeof *network);
    if (!network)
        return lh_fail_memory(err);
    lh_sim_network_init(network, sim_path, tap);
    *client = open_port(network, false);
    *server = open_port(network, true);
    return true;
}
