#include "tools/watch/outside_gather.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool shows_owner(const struct lh_watch_settings *settings, const struct lh_qp_owner *owner)
{
    return (!settings->pid || settings->pid == owner->pid) &&
           (!settings->peer_text || IN6_ARE_ADDR_EQUAL(&settings->peer, &owner->peer));
}

/* Where both ends of a QP are on this host, its traffic is shown once, unless a filter may have hidden the sender. */
bool lh_outside_shows(const struct lh_watch_settings *settings, const struct lh_followed_qp *qp, enum lh_qp_half half)
{
    bool twice = half == LH_RESPONDER && qp->peer_is_here && !settings->pid && !settings->peer_text;
    return !twice && shows_owner(settings, &qp->owner);
}

static struct lh_port_framing framing_of(const struct lh_outside_port *port)
{
    uint32_t netdev_mtu = port->port->netdev_mtu;
    bool by_netdev = port->port->protocol == LH_PROTOCOL_ROCE && netdev_mtu > 0;
    return (struct lh_port_framing){by_netdev ? lh_roce_mtu(netdev_mtu) : LH_MTU_MAX, port->traffic.header_bytes,
                                    netdev_mtu};
}

/* The busy halves that are shown, or those that are not. With no `halves` it only counts them. */
static size_t list_halves(const struct lh_outside_port *port, const struct lh_watch_settings *settings, bool shown,
                          bool recent, struct lh_half_seen *halves)
{
    size_t count = 0;
    for (size_t i = 0; i < port->live.count + port->ended.count; i++) {
        const struct lh_followed_qp *qp =
            i < port->live.count ? port->live.items[i] : port->ended.items[i - port->live.count];
        for (enum lh_qp_half half = 0; half < LH_QP_HALVES; half++) {
            struct lh_track_span span = lh_psn_track_span(&qp->tracks[half], recent);
            if (span.packets == 0 || lh_outside_shows(settings, qp, half) != shown)
                continue;
            const struct lh_traced_half *traced = &qp->traced[half];
            if (halves)
                halves[count] = (struct lh_half_seen){&qp->listed, &qp->owner, half, span,
                                                      traced->has_staircase ? &traced->staircase : NULL};
            count++;
        }
    }
    return count;
}

static void note_hidden(const struct lh_outside_port *port, const struct lh_watched_qp *qps, size_t count,
                        struct lh_watched *watched)
{
    for (struct lh_watched_port *each = watched->ports; each < watched->ports + watched->port_count; each++) {
        if (each->number != port->port->number || strcmp(each->facts.device, port->device->name) != 0)
            continue;
        each->hidden_volume = 0;
        for (size_t i = 0; i < count; i++)
            each->hidden_volume += lh_watched_qp_volume(&qps[i]);
    }
}

static void gather_port(const struct lh_outside_port *port, const struct lh_watch_settings *settings, bool recent,
                        struct lh_half_seen *halves, struct lh_watched *watched)
{
    struct lh_port_framing framing = framing_of(port);
    struct lh_watched_qp *qps = watched->qps + watched->qp_count;
    size_t count = list_halves(port, settings, false, recent, halves);
    lh_outside_qps(halves, count, &framing, qps);
    note_hidden(port, qps, count, watched);
    count = list_halves(port, settings, true, recent, halves);
    lh_outside_qps(halves, count, &framing, qps);

    /* A software device counts all of its netdev's traffic, which is none of RDMA's if it has no QP. */
    bool software = port->device->software;
    struct lh_track_span span = lh_psn_track_span(&port->track, recent);
    if (shows_owner(settings, &port->sole_owner) && (port->qp_count > 0 || !software) &&
        lh_outside_port(&span, &framing, software && port->port->protocol == LH_PROTOCOL_ROCE, &port->sole_owner,
                        port->qp_count, &qps[count]))
        qps[count++].qp = port->sole_qp;
    for (size_t i = 0; i < count; i++) {
        snprintf(qps[i].device, sizeof qps[i].device, "%s", port->device->name);
        qps[i].port = port->port->number;
    }
    watched->qp_count += count;
}

bool lh_outside_gather(const struct lh_outside_port *ports, size_t port_count, const struct lh_watch_settings *settings,
                       bool recent, struct lh_watched *watched)
{
    size_t most = 1;
    for (const struct lh_outside_port *port = ports; port < ports + port_count; port++)
        most += list_halves(port, settings, true, recent, NULL) + list_halves(port, settings, false, recent, NULL) + 1;
    struct lh_half_seen *halves = calloc(most, sizeof *halves);
    watched->qps = calloc(most, sizeof *watched->qps);
    bool allocated = halves && watched->qps;
    for (size_t i = 0; allocated && i < port_count; i++)
        gather_port(&ports[i], settings, recent, halves, watched);
    free(halves);
    return allocated;
}
