#include "core/transport/sim/link.h"

#include "core/base/numbers.h"
#include "core/transport/sim/frames.h"

/* A packet's way along the link. Places run from 0 at its source to 1 at its destination. */
struct journey {
    struct lh_sim_sighting sighting;
    struct lh_sim_bottleneck *bottleneck;
    uint32_t mtu;
    uint32_t wire_bytes;
    int64_t start_ps; /* its first bit leaves the port */
    int64_t clear_ps; /* its last bit leaves the bottleneck, which is next to the source */
    int64_t late_ps;  /* it takes so much longer than others, from halfway on */
    double lost_at;   /* a tap past this place does not see it */
};

#define ARRIVES 1.0
#define HALFWAY 0.5

/* An ACK cannot cut into a train, so a train takes no more than a sliver of the round trip. */
enum { TRAINS_PER_RTT = 256, LEADERS_MAX = 255 };

static int64_t time_of(double bytes, double ps_per_byte)
{
    return (int64_t)(bytes * ps_per_byte + 0.5);
}

static void carry(struct lh_sim_nic *from, const struct lh_sim_packet *packet, int64_t arrival_ps)
{
    struct lh_sim_link *link = &from->link;
    struct lh_sim_packet *slot = LH_RING_PUSH(struct lh_sim_packet, &link->packets);
    if (!slot) {
        from->network->out_of_memory = true;
        return;
    }
    *slot = *packet;
    slot->arrival_ps = arrival_ps;
    link->next_arrival_ps = LH_MIN(link->next_arrival_ps, arrival_ps);
}

void lh_sim_link_pause(struct lh_sim_nic *nic, uint32_t quanta)
{
    const struct lh_sim_network *network = nic->network;
    nic->paused_until_ps = network->now_ps + time_of(quanta * LH_SIM_QUANTUM_BYTES, network->port_ps_per_byte);
    nic->counters[LH_SIM_PAUSES]++;
}

/* The bottleneck holds the sender until its queue is down to half the threshold. Only that first hop sees it. */
static void push_back(struct lh_sim_nic *from, double queued_bytes)
{
    struct lh_sim_network *network = from->network;
    double wait_ps = (queued_bytes - (double)network->path.path.pfc_bytes / 2) * network->bottleneck_ps_per_byte +
                     (double)(from->link.port_free_ps - network->now_ps);
    uint32_t quanta = (uint32_t)fmin(wait_ps / network->port_ps_per_byte / LH_SIM_QUANTUM_BYTES, UINT16_MAX);
    lh_sim_link_pause(from, quanta);
    struct lh_sim_sighting pause = {{.opcode = LH_SIM_OPCODE_PAUSE, .length = quanta}, .from_server = !from->server};
    if (network->tap.frame && lh_sim_tap_place(&network->path, from->server) == 0)
        lh_sim_schedule(network, network->now_ps, LH_SIM_TAP, &pause);
}

/* Other traffic comes evenly, and slower than the link, so it can only make a queue drain more slowly. */
static void queue_other_traffic(struct lh_sim_bottleneck *bottleneck, const struct lh_path *path, int64_t now_ps)
{
    bottleneck->free_ps = LH_MAX(bottleneck->free_ps, bottleneck->others_until_ps) +
                          (int64_t)((double)(now_ps - bottleneck->others_until_ps) * path->other_bps / path->rate_bps);
    bottleneck->others_until_ps = now_ps;
}

/* `qp` is NULL for a pause frame. */
static struct lh_sim_bottleneck *bottleneck_of(struct lh_sim_nic *from, const struct lh_sim_qp *qp)
{
    return from->shared ? &from->shared[qp ? qp->member : 0] : &from->link.bottleneck;
}

/* The first packet that has not left the bottleneck; `newest` if that is not data. */
static struct lh_sim_packet *head_of_queue(struct lh_sim_nic *from, struct lh_sim_packet *newest)
{
    const struct lh_ring *packets = &from->link.packets;
    int64_t arrival_ps = from->network->now_ps + from->network->delay_ps;
    size_t low = 0;
    for (size_t high = packets->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (LH_RING_AT(struct lh_sim_packet, packets, middle)->arrival_ps < arrival_ps)
            low = middle + 1;
        else
            high = middle;
    }
    struct lh_sim_packet *head = low < packets->count ? LH_RING_AT(struct lh_sim_packet, packets, low) : newest;
    return lh_sim_is_data(head) ? head : newest;
}

/* False if the queue has no room. */
static bool pass_bottleneck(struct lh_sim_nic *from, struct journey *journey)
{
    struct lh_sim_network *network = from->network;
    const struct lh_path *path = &network->path.path;
    struct lh_sim_packet *packet = &journey->sighting.packet;
    struct lh_sim_bottleneck *bottleneck = journey->bottleneck;
    /* Hosts that share the queue must join it in order of time, even while one's port is busy. */
    int64_t joined_ps = from->shared ? network->now_ps : journey->start_ps;
    if (path->other_bps > 0)
        queue_other_traffic(bottleneck, path, joined_ps);
    int64_t served_ps = LH_MAX(joined_ps, bottleneck->free_ps);
    double queued_bytes = (double)(served_ps - joined_ps) / network->bottleneck_ps_per_byte;
    if (path->pfc_bytes == 0 && queued_bytes > (double)path->queue_bytes)
        return false;
    if (path->pfc_bytes != 0 && queued_bytes > (double)path->pfc_bytes && from->paused_until_ps <= network->now_ps)
        push_back(from, queued_bytes);
    if (path->ecn.min_bytes != 0 && lh_sim_is_data(packet) &&
        lh_sim_chance(network, lh_ecn_chance(&path->ecn, queued_bytes)))
        (path->ecn.place == LH_ECN_AT_HEAD ? head_of_queue(from, packet) : packet)->flags |= LH_SIM_MARKED;
    bottleneck->free_ps = served_ps + time_of(journey->wire_bytes, network->bottleneck_ps_per_byte);
    journey->clear_ps = LH_MAX(bottleneck->free_ps, from->link.port_free_ps);
    return true;
}

/* Holds a packet for up to half the jitter. It leaves behind the one before it, and no faster than the link. */
static int64_t add_jitter(struct lh_sim_network *network, const struct journey *journey, int64_t at_ps,
                          int64_t *previous_ps)
{
    if (network->path.jitter_ns == 0)
        return at_ps;
    double most_ps = (double)(network->path.jitter_ns * LH_SIM_PS_PER_NS) / 2;
    int64_t delayed_ps = at_ps + (int64_t)(lh_random_fraction(&network->random) * most_ps);
    int64_t behind_ps = *previous_ps + time_of(journey->wire_bytes, network->bottleneck_ps_per_byte);
    *previous_ps = LH_MAX(delayed_ps, behind_ps);
    return *previous_ps;
}

/* Gilbert's model: a burst ends with the same chance at each packet, and bursts start so that `loss` is the mean. */
static bool loses_data(struct lh_sim_network *network, struct lh_sim_link *link)
{
    double loss = network->path.path.loss, burst = network->path.loss_burst;
    if (burst <= 1 || loss >= 1)
        return lh_sim_chance(network, loss);
    link->losing = lh_sim_chance(network, link->losing ? 1 - 1 / burst : loss / (1 - loss) / burst);
    return link->losing;
}

static bool in_outage(const struct lh_sim_path *path, int64_t run_ps)
{
    int64_t since_ns = run_ps / LH_SIM_PS_PER_NS - path->outage_at_ns;
    if (path->outage_ns == 0 || since_ns < 0)
        return false;
    return (path->outage_every_ns ? since_ns % path->outage_every_ns : since_ns) < path->outage_ns;
}

static void decide_fate(struct lh_sim_nic *from, struct journey *journey)
{
    struct lh_sim_network *network = from->network;
    const struct lh_sim_path *path = &network->path;
    struct lh_sim_packet *packet = &journey->sighting.packet;
    bool data = lh_sim_is_data(packet);
    if ((data && packet->payload_bytes > path->path.mtu) || !pass_bottleneck(from, journey)) {
        journey->lost_at = 0;
        return;
    }
    journey->clear_ps = add_jitter(network, journey, journey->clear_ps, &from->link.delayed_ps[0]);
    if (in_outage(path, journey->clear_ps + network->delay_ps / 2 - network->first_run_ps)) {
        journey->lost_at = HALFWAY;
    } else if (data ? loses_data(network, &from->link)
                    : packet->opcode != LH_SIM_OPCODE_PAUSE && lh_sim_chance(network, path->ack_loss)) {
        journey->lost_at = lh_random_fraction(&network->random);
    } else if (data) {
        packet->flags |= lh_sim_chance(network, path->path.marks) ? LH_SIM_MARKED : 0;
        journey->late_ps = lh_sim_chance(network, path->reorder) ? path->reorder_ns * LH_SIM_PS_PER_NS : 0;
    }
}

static void show_to_tap(struct lh_sim_nic *from, const struct journey *journey)
{
    struct lh_sim_network *network = from->network;
    const struct lh_sim_packet *packet = &journey->sighting.packet;
    double place = lh_sim_tap_place(&network->path, from->server);
    if (place > journey->lost_at)
        return;
    int64_t passed_ps =
        journey->clear_ps + (int64_t)(place * (double)network->delay_ps) + (place > HALFWAY ? journey->late_ps : 0);
    struct lh_sim_sighting sighting = journey->sighting;
    uint32_t before_bytes = 0;
    for (uint32_t left = lh_sim_leaders(packet) + 1; left > 0; left--) {
        sighting.packet = left > 1 ? lh_sim_leader(packet, left - 1, journey->mtu) : *packet;
        /* The source stamps a frame as it starts to leave, and any other tap when it has all come. */
        int64_t at_ps = journey->start_ps + time_of(before_bytes, network->port_ps_per_byte);
        before_bytes += lh_sim_wire_bytes(network, &sighting.packet);
        if (place == 0)
            sighting.packet.flags &= (uint8_t)~LH_SIM_MARKED;
        else
            at_ps = passed_ps - time_of(journey->wire_bytes - before_bytes, network->bottleneck_ps_per_byte);
        lh_sim_schedule(network, at_ps, LH_SIM_TAP, &sighting);
    }
}

static void travel(struct lh_sim_nic *from, const struct lh_sim_qp *qp, struct journey *journey)
{
    struct lh_sim_network *network = from->network;
    decide_fate(from, journey);
    if (network->tap.frame) {
        if (qp) {
            journey->mtu = qp->mtu;
            journey->sighting.source_qpn = qp->qpn;
            journey->sighting.msn = qp->responder.msn;
            journey->sighting.tos = (uint8_t)qp->group->group.settings.tos;
        }
        show_to_tap(from, journey);
    }
    if (journey->lost_at < ARRIVES)
        return;
    /* The other half of the jitter is the receiving host's, which no tap sees. */
    int64_t arrival_ps = add_jitter(network, journey, journey->clear_ps + network->delay_ps, &from->link.delayed_ps[1]);
    if (journey->late_ps == 0 && network->path.members <= 1) /* otherwise packets pass each other */
        carry(from, &journey->sighting.packet, arrival_ps);
    else
        lh_sim_schedule(network, arrival_ps + journey->late_ps, LH_SIM_LATE_ARRIVAL, &journey->sighting);
}

void lh_sim_link_send(struct lh_sim_nic *from, const struct lh_sim_qp *qp, const struct lh_sim_packet *packet)
{
    const struct lh_sim_network *network = from->network;
    struct lh_sim_link *link = &from->link;
    uint32_t wire_bytes = lh_sim_wire_bytes(network, packet);
    if (qp)
        wire_bytes += lh_sim_leaders(packet) * (qp->mtu + network->overhead_bytes);
    int64_t start_ps = LH_MAX(network->now_ps, link->port_free_ps);
    link->port_free_ps = start_ps + time_of(wire_bytes, network->port_ps_per_byte);
    if (network->plain) {
        carry(from, packet, link->port_free_ps + network->delay_ps);
        return;
    }
    struct journey journey = {{*packet, .from_server = from->server},
                              bottleneck_of(from, qp),
                              .wire_bytes = wire_bytes,
                              .start_ps = start_ps,
                              .lost_at = ARRIVES};
    travel(from, qp, &journey);
}

uint32_t lh_sim_link_room(const struct lh_sim_qp *qp)
{
    const struct lh_sim_network *network = qp->nic->network;
    if (!network->trains || qp->uc || qp->mtu > network->path.path.mtu)
        return 0;
    double queued_ps = (double)LH_MAX(bottleneck_of(qp->nic, qp)->free_ps - network->now_ps, 0);
    double queue_room_ps = (double)network->path.path.queue_bytes * network->bottleneck_ps_per_byte - queued_ps;
    double longest_ps = 2 * (double)network->delay_ps / TRAINS_PER_RTT;
    double room_ps =
        LH_MIN(longest_ps, queue_room_ps) / LH_MAX(network->port_ps_per_byte / network->bottleneck_ps_per_byte, 1);
    double packets = room_ps / ((qp->mtu + network->overhead_bytes) * network->bottleneck_ps_per_byte);
    return lh_to_u32(LH_MIN(packets, LEADERS_MAX));
}
