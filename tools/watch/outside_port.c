#include "tools/watch/outside_port.h"

#include <stdlib.h>

#include "core/base/clock.h"

/* Beyond so many QPs that were busy and have ended, the lesser half is forgotten. */
enum { ENDED_MAX = LH_QPS_MAX };

bool lh_outside_port_open(struct lh_outside_port *port, const struct lh_device *device,
                          const struct lh_device_port *device_port, struct lh_error *err)
{
    *port = (struct lh_outside_port){.device = device,
                                     .port = device_port,
                                     .traffic = lh_traffic_open(NULL, device, device_port),
                                     .sole_owner = lh_qp_owner_blank()};
    port->totals.traffic = lh_traffic_read(&port->traffic);
    return lh_qp_source_open(&port->source, device->name, device_port->number, err);
}

static void cut_list(struct lh_qp_list *list, size_t count)
{
    while (list->count > count)
        free(list->items[--list->count]);
}

void lh_outside_port_close(struct lh_outside_port *port)
{
    cut_list(&port->live, 0);
    cut_list(&port->ended, 0);
    free((void *)port->live.items);
    free((void *)port->ended.items);
    lh_qp_source_close(&port->source);
    lh_traffic_close(&port->traffic);
}

/* Takes over `qp`, which may be NULL. */
static bool append(struct lh_qp_list *list, struct lh_followed_qp *qp)
{
    if (qp && list->count == list->room) {
        size_t room = 2 * list->room + 16;
        struct lh_followed_qp **items =
            (struct lh_followed_qp **)reallocarray((void *)list->items, room, sizeof(void *));
        if (!items) {
            free(qp);
            return false;
        }
        *list = (struct lh_qp_list){list->count, room, items};
    }
    if (qp)
        list->items[list->count++] = qp;
    return qp != NULL;
}

static int by_number(const void *first, const void *second)
{
    uint32_t a = (*(struct lh_followed_qp *const *)first)->listed.number;
    uint32_t b = (*(struct lh_followed_qp *const *)second)->listed.number;
    return (a > b) - (a < b);
}

static int is_number(const void *number, const void *item)
{
    uint32_t a = *(const uint32_t *)number, b = (*(struct lh_followed_qp *const *)item)->listed.number;
    return (a > b) - (a < b);
}

struct lh_followed_qp *lh_outside_port_find(const struct lh_outside_port *port, uint32_t number)
{
    if (port->live.count == 0)
        return NULL;
    struct lh_followed_qp **found = (struct lh_followed_qp **)bsearch(&number, (void *)port->live.items,
                                                                      port->live.count, sizeof(void *), is_number);
    return found ? *found : NULL;
}

bool lh_followed_qp_is(const struct lh_followed_qp *qp, const struct lh_listed_qp *now)
{
    const struct lh_listed_qp *then = &qp->listed;
    return then->peer_number == now->peer_number && then->type == now->type && then->state == now->state &&
           (then->thread == now->thread || now->thread == 0);
}

/* iWARP has no PSNs, and its drivers leave those and the state unset. */
static struct lh_listed_qp as_meant(const struct lh_outside_port *port, const struct lh_listed_qp *listed)
{
    struct lh_listed_qp qp = *listed;
    if (port->port->protocol == LH_PROTOCOL_IWARP) {
        qp.psns[LH_REQUESTER] = qp.psns[LH_RESPONDER] = qp.peer_number = 0;
        qp.state = LH_QP_RTS;
    }
    return qp;
}

static void take_reading(struct lh_outside_port *port, struct lh_followed_qp *qp, const struct lh_listed_qp *now)
{
    qp->read_ns = lh_clock_now_ns();
    for (size_t half = 0; half < LH_QP_HALVES; half++) {
        uint32_t rise = lh_psn_advance(&qp->listed.psns[half], now->psns[half]);
        qp->rises[half] += rise;
        port->totals.psns[half] += rise;
    }
}

static bool read_one(struct lh_outside_port *port, struct lh_followed_qp *qp)
{
    struct lh_listed_qp now;
    if (lh_qp_query(&port->source, qp->listed.number, &now) != 0 || !lh_followed_qp_is(qp, &now))
        return false;
    take_reading(port, qp, &now);
    return true;
}

static void add_to_tracks(const struct lh_outside_port *port, struct lh_followed_qp *qp)
{
    for (size_t half = 0; half < LH_QP_HALVES; half++) {
        lh_psn_track_add(&qp->tracks[half], qp->read_ns, qp->rises[half], &port->totals);
        qp->rises[half] = 0;
    }
}

static double rdma_packets(const struct lh_traffic *traffic)
{
    return traffic->packets[LH_SENT] - fmax(traffic->other_packets[LH_SENT], 0) + traffic->packets[LH_RECEIVED] -
           fmax(traffic->other_packets[LH_RECEIVED], 0);
}

static void read_traffic(struct lh_outside_port *port)
{
    double before = rdma_packets(&port->totals.traffic);
    port->totals.traffic = lh_traffic_read(&port->traffic);
    lh_psn_track_add(&port->track, lh_clock_now_ns(), fmax(rdma_packets(&port->totals.traffic) - before, 0),
                     &port->totals);
}

void lh_outside_port_poll(struct lh_outside_port *port)
{
    for (size_t i = 0; i < port->busiest_count; i++)
        if (!read_one(port, port->busiest[i]))
            port->busiest[i]->read_ns = lh_clock_now_ns(); /* it stands still until the next listing ends it */
    read_traffic(port);
    for (size_t i = 0; i < port->busiest_count; i++)
        add_to_tracks(port, port->busiest[i]);
}

struct listing {
    struct lh_outside_port *port;
    struct lh_qp_list fresh;
    bool out_of_memory;
};

static void take_listed(const struct lh_listed_qp *listed, void *context)
{
    struct listing *listing = context;
    struct lh_listed_qp now = as_meant(listing->port, listed);
    bool carries_data = now.type == LH_QP_RC || now.type == LH_QP_UC || now.type == LH_QP_UD ||
                        now.type == LH_QP_XRC_SEND || now.type == LH_QP_XRC_RECEIVE;
    if (!carries_data || (now.state != LH_QP_RTR && now.state != LH_QP_RTS))
        return;
    struct lh_followed_qp *qp = lh_outside_port_find(listing->port, now.number);
    if (qp && lh_followed_qp_is(qp, &now)) {
        take_reading(listing->port, qp, &now);
        return;
    }
    /* The kernel lists QPs in order, and finds its place again by counting: a new QP makes it repeat one. */
    struct lh_qp_list *fresh = &listing->fresh;
    if (fresh->count > 0 && now.number <= fresh->items[fresh->count - 1]->listed.number)
        return;
    qp = malloc(sizeof *qp);
    if (qp)
        *qp = (struct lh_followed_qp){.listed = now, .read_ns = lh_clock_now_ns(), .owner = lh_qp_owner_blank()};
    listing->out_of_memory |= !append(fresh, qp);
}

static double packets_of(const struct lh_followed_qp *qp)
{
    return qp->tracks[LH_REQUESTER].last.packets + qp->tracks[LH_RESPONDER].last.packets;
}

static int by_packets(const void *first, const void *second)
{
    double a = packets_of(*(struct lh_followed_qp *const *)first),
           b = packets_of(*(struct lh_followed_qp *const *)second);
    return (a < b) - (a > b);
}

static bool end_qp(struct lh_outside_port *port, struct lh_followed_qp *qp)
{
    if (qp->tracks[LH_REQUESTER].moves < 2 && qp->tracks[LH_RESPONDER].moves < 2) {
        free(qp);
        return true;
    }
    qp->tracks[LH_REQUESTER].moving = qp->tracks[LH_RESPONDER].moving = false;
    if (port->ended.count == ENDED_MAX) {
        qsort((void *)port->ended.items, ENDED_MAX, sizeof(void *), by_packets);
        cut_list(&port->ended, ENDED_MAX / 2);
    }
    return append(&port->ended, qp);
}

/* A listing skips a QP if another ends meanwhile, so one that was busy is asked for again. */
static bool end_missing(struct lh_outside_port *port, int64_t since_ns)
{
    bool kept_all = true;
    size_t count = 0;
    for (size_t i = 0; i < port->live.count; i++) {
        struct lh_followed_qp *qp = port->live.items[i];
        if (qp->read_ns >= since_ns || (packets_of(qp) > 0 && read_one(port, qp)))
            port->live.items[count++] = qp;
        else
            kept_all &= end_qp(port, qp);
    }
    port->live.count = count;
    return kept_all;
}

static double rate_since(const struct lh_psn_track *track, int64_t since_ns)
{
    return track->last.at_ns > since_ns ? track->latest_rate : 0;
}

/* The others are too slow for their PSNs to wrap between two listings. The fastest always counts, to be traced. */
static void choose_busiest(struct lh_outside_port *port, int64_t since_ns)
{
    double totals[LH_QP_HALVES] = {0}, most[LH_QP_HALVES] = {0};
    const struct lh_followed_qp *fastest[LH_QP_HALVES] = {0};
    for (size_t i = 0; i < port->live.count; i++) {
        for (size_t half = 0; half < LH_QP_HALVES; half++) {
            double rate = rate_since(&port->live.items[i]->tracks[half], since_ns);
            totals[half] += rate;
            fastest[half] = rate > most[half] ? port->live.items[i] : fastest[half];
            most[half] = fmax(most[half], rate);
        }
    }
    port->busiest_count = 0;
    for (size_t i = 0; i < port->live.count; i++) {
        struct lh_followed_qp *qp = port->live.items[i];
        bool busy = false;
        for (size_t half = 0; half < LH_QP_HALVES; half++)
            busy |= qp == fastest[half] || LH_BUSIEST_MAX * rate_since(&qp->tracks[half], since_ns) > totals[half];
        if (busy)
            port->busiest[port->busiest_count++] = qp;
    }
}

bool lh_outside_port_list(struct lh_outside_port *port)
{
    /* A QP that waits for a round trip may stand still from one listing to the next. */
    int64_t start_ns = lh_clock_now_ns(), busy_since_ns = LH_MIN(port->listed_ns, start_ns - 2 * LH_NS_PER_S);
    double psns = port->totals.psns[LH_REQUESTER] + port->totals.psns[LH_RESPONDER];
    struct listing listing = {.port = port};
    lh_qps_list(&port->source, take_listed, &listing); /* it fails if the device is gone, and then so are its QPs */
    bool whole = end_missing(port, start_ns) && !listing.out_of_memory;
    for (size_t i = 0; i < listing.fresh.count; i++)
        whole &= append(&port->live, listing.fresh.items[i]);
    if (listing.fresh.count > 0 && port->live.count > 0)
        qsort((void *)port->live.items, port->live.count, sizeof(void *), by_number);
    free((void *)listing.fresh.items);

    read_traffic(port);
    for (size_t i = 0; i < port->live.count; i++)
        add_to_tracks(port, port->live.items[i]);
    choose_busiest(port, busy_since_ns);
    port->moves_without_psns =
        port->track.moving && psns == port->totals.psns[LH_REQUESTER] + port->totals.psns[LH_RESPONDER];
    port->listed_ns = start_ns;
    return whole;
}

void lh_outside_port_restart_recent(struct lh_outside_port *port)
{
    const struct lh_qp_list *lists[] = {&port->live, &port->ended};
    for (size_t list = 0; list < LH_COUNT_OF(lists); list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            for (size_t half = 0; half < LH_QP_HALVES; half++)
                lh_psn_track_restart_recent(&lists[list]->items[i]->tracks[half]);
    lh_psn_track_restart_recent(&port->track);
}
