#include "core/transport/sim/network.h"

#include "core/base/numbers.h"
#include "core/transport/sim/frames.h"
#include "core/transport/sim/nic.h"
#include "core/transport/sim/requester.h"
#include "core/wire/overhead.h"
#include "core/wire/psn.h"

enum { FIRST_QPN = 0x100 };

static bool has_mishaps(const struct lh_sim_path *path)
{
    return path->path.loss > 0 || path->path.marks > 0 || path->ack_loss > 0 || path->reorder > 0 ||
           path->outage_ns > 0;
}

void lh_sim_network_init(struct lh_sim_network *network, const struct lh_sim_path *path, const struct lh_sim_tap *tap)
{
    *network = (struct lh_sim_network){
        .path = *path,
        .tap = tap ? *tap : (struct lh_sim_tap){0},
        .congestion = lh_sim_congestion_ops(path->path.congestion_control),
        .port_ps_per_byte = 8e12 / path->path.port_bps,
        .bottleneck_ps_per_byte = 8e12 / path->path.rate_bps,
        .delay_ps = path->path.rtt_ns * LH_SIM_PS_PER_NS / 2,
        .overhead_bytes = lh_packet_overhead_bytes(path->path.framing),
        .plain = !tap && path->path.hosts <= 1 && !has_mishaps(path) && path->path.port_bps == path->path.rate_bps &&
                 path->port_mtu == path->path.mtu && path->path.other_bps == 0 && path->jitter_ns == 0,
        .trains = !has_mishaps(path) && path->path.ecn.min_bytes == 0 && path->path.pfc_bytes == 0 &&
                  path->path.pause == 0 && path->pause == 0,
        .first_run_ps = LH_SIM_END_PS,
        .nics = {{.network = network}, {.network = network, .server = true}},
        .random = {path->seed},
        .first_qpn = FIRST_QPN,
    };
    network->path.path.pause = fmax(path->path.pause, path->pause);
    lh_sim_network_clear(network);
}

void lh_sim_network_clear(struct lh_sim_network *network)
{
    for (size_t i = 0; i < LH_COUNT_OF(network->nics); i++) {
        struct lh_sim_nic *nic = &network->nics[i];
        lh_ring_free(&nic->link.packets);
        lh_ring_free(&nic->ready);
        lh_ring_free(&nic->urgent);
        nic->link = (struct lh_sim_link){.next_arrival_ps = LH_SIM_NEVER};
        nic->next_send_ps = LH_SIM_NEVER;
        nic->paused_until_ps = 0;
        nic->pausing = false;
    }
    lh_sim_agenda_free(&network->agenda);
    network->first_qpn += (uint32_t)network->qps.count;
    if (network->first_qpn > LH_PSN_MAX / 2)
        network->first_qpn = FIRST_QPN;
    lh_ring_free(&network->qps);
}

void lh_sim_schedule(struct lh_sim_network *network, int64_t at_ps, enum lh_sim_event_kind kind,
                     const struct lh_sim_sighting *about)
{
    if (!lh_sim_agenda_add(&network->agenda, at_ps, kind, about))
        network->out_of_memory = true;
}

void lh_sim_complete(struct lh_sim_qp *qp, uint32_t id, uint32_t status, bool received)
{
    struct lh_completion completion = {
        .qp = (uint32_t)(qp - qp->group->qps), .id = id, .status = status, .received = received};
    LH_SIM_PUSH(qp->nic->network, struct lh_completion, &qp->group->completions, completion);
    qp->nic->network->completed = true;
}

static void run_event(struct lh_sim_network *network)
{
    struct lh_sim_event event = lh_sim_agenda_take(&network->agenda);
    struct lh_sim_qp *qp = lh_sim_find_qp(network, event.about.source_qpn);
    switch (event.kind) {
    case LH_SIM_ACK_TIMER:
        if (qp)
            lh_sim_requester_on_timer(qp);
        break;
    case LH_SIM_RESUME:
        if (qp)
            lh_sim_nic_resume(qp);
        break;
    case LH_SIM_PAUSE_TIMER:
        lh_sim_nic_on_pause_timer(&network->nics[event.about.from_server]);
        break;
    case LH_SIM_LATE_ARRIVAL:
        lh_sim_nic_receive(&network->nics[!event.about.from_server], &event.about.packet);
        break;
    case LH_SIM_TAP:
        lh_sim_frame_show(&network->path, &network->tap, &event.about, network->now_ps / LH_SIM_PS_PER_NS);
        break;
    }
}

static void deliver(struct lh_sim_link *link, struct lh_sim_nic *to)
{
    enum { PREFETCH_PACKETS = 16 }; /* those of a long link have left the cache */
    struct lh_ring *packets = &link->packets;
    const struct lh_sim_packet *packet = LH_RING_AT(struct lh_sim_packet, packets, 0);
    lh_ring_pop(packets);
    link->next_arrival_ps = packets->count ? LH_RING_AT(struct lh_sim_packet, packets, 0)->arrival_ps : LH_SIM_NEVER;
    __builtin_prefetch(LH_RING_AT(struct lh_sim_packet, packets, PREFETCH_PACKETS));
    lh_sim_nic_receive(to, packet); /* which sends only on the other link, so the packet stays in place */
}

int64_t lh_sim_network_next_ps(const struct lh_sim_network *network)
{
    int64_t next_ps = lh_sim_agenda_next_ps(&network->agenda);
    for (const struct lh_sim_nic *nic = network->nics; nic < network->nics + LH_COUNT_OF(network->nics); nic++)
        next_ps = LH_MIN(next_ps, LH_MIN(nic->link.next_arrival_ps, nic->next_send_ps));
    return next_ps;
}

void lh_sim_network_run(struct lh_sim_network *network, int64_t until_ps)
{
    struct lh_sim_nic *client = &network->nics[0];
    struct lh_sim_nic *server = &network->nics[1];
    network->completed = false;
    while (!network->completed && !network->out_of_memory) {
        int64_t event_ps = lh_sim_agenda_next_ps(&network->agenda);
        int64_t arrival_ps = LH_MIN(client->link.next_arrival_ps, server->link.next_arrival_ps);
        int64_t send_ps = LH_MIN(client->next_send_ps, server->next_send_ps);
        int64_t next_ps = LH_MIN(arrival_ps, send_ps);
        next_ps = LH_MIN(next_ps, event_ps);
        if (next_ps > until_ps) {
            network->now_ps = LH_MAX(network->now_ps, until_ps);
            return;
        }
        network->now_ps = next_ps;
        network->events++;
        if (next_ps == event_ps)
            run_event(network);
        else if (next_ps == client->link.next_arrival_ps)
            deliver(&client->link, server);
        else if (next_ps == arrival_ps)
            deliver(&server->link, client);
        else
            lh_sim_nic_send(next_ps == client->next_send_ps ? client : server);
    }
}
