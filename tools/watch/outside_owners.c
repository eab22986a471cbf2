#include "tools/watch/outside_owners.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/host/process.h"
#include "core/host/tcp_rtt.h"
#include "core/wire/psn.h"

struct connections {
    size_t count, room;
    struct lh_tcp_connection *items; /* by inode */
    bool out_of_memory;
};

static void take_tcp(const struct lh_tcp_connection *connection, void *context)
{
    struct connections *all = context;
    if (all->count == all->room) {
        struct lh_tcp_connection *items = reallocarray(all->items, 2 * all->room + 64, sizeof *items);
        all->out_of_memory |= !items;
        if (!items)
            return;
        all->items = items;
        all->room = 2 * all->room + 64;
    }
    all->items[all->count++] = *connection;
}

static int by_inode(const void *first, const void *second)
{
    const struct lh_tcp_connection *a = first, *b = second;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

static double rtt_to(const struct connections *all, const struct in6_addr *peer)
{
    double rtt_ns = LH_UNKNOWN;
    for (size_t i = 0; i < all->count; i++)
        if (IN6_ARE_ADDR_EQUAL(&all->items[i].peer, peer))
            rtt_ns = fmin(rtt_ns, all->items[i].rtt_ns);
    return rtt_ns;
}

static bool is_address_of(const struct lh_device_port *port, const struct in6_addr *address)
{
    for (size_t i = 0; i < port->gid_count; i++)
        if (IN6_ARE_ADDR_EQUAL(&port->gids[i].address, address))
            return true;
    return false;
}

struct peer_search {
    const struct connections *all;
    const struct lh_device_port *port;
    struct in6_addr peer;
    bool several;
};

static void take_socket(uint32_t inode, void *context)
{
    struct peer_search *search = context;
    const struct lh_tcp_connection *connection =
        bsearch(&(struct lh_tcp_connection){.inode = inode}, search->all->items, search->all->count, sizeof *connection,
                by_inode);
    if (!connection || !is_address_of(search->port, &connection->local) ||
        is_address_of(search->port, &connection->peer))
        return;
    search->several |= !IN6_IS_ADDR_UNSPECIFIED(&search->peer) && !IN6_ARE_ADDR_EQUAL(&search->peer, &connection->peer);
    search->peer = connection->peer;
}

/*
 * The kernel shows a QP's peer only if rdma_cm connected it. Other programs tell each other their QP numbers over TCP,
 * so if one talks to a single host from the port's own address, that is its peer.
 */
static struct in6_addr sole_tcp_peer(uint32_t pid, const struct connections *all, const struct lh_device_port *port)
{
    struct peer_search search = {all, port};
    if (all->count > 0)
        lh_process_sockets(pid, take_socket, &search);
    return search.several ? in6addr_any : search.peer;
}

static struct lh_qp_owner owner_of_thread(uint32_t thread, const struct connections *all,
                                          const struct lh_device_port *port)
{
    struct lh_qp_owner owner = lh_qp_owner_blank();
    struct lh_process process = lh_process_of(thread);
    if (process.pid == 0)
        return owner;
    owner.pid = process.pid;
    snprintf(owner.command, sizeof owner.command, "%s", process.name);
    owner.app = lh_process_maps(owner.pid, "/libnccl.so")  ? LH_APP_NCCL
                : lh_process_maps(owner.pid, "/libuct.so") ? LH_APP_UCX
                                                           : LH_APP_NONE;
    lh_qp_owner_read_command_line(&owner, process.command_line, process.pinned_bytes);
    owner.peer = sole_tcp_peer(owner.pid, all, port);
    return owner;
}

static void take_rdma_cm(const struct lh_listed_connection *connection, void *port)
{
    struct lh_followed_qp *qp = lh_outside_port_find(port, connection->qp);
    if (!qp || qp->identified)
        return;
    qp->owner.by_cm = true;
    qp->owner.peer = connection->peer;
    if (connection->module[0])
        snprintf(qp->listed.module, sizeof qp->listed.module, "%s", connection->module);
}

static int by_thread(const void *first, const void *second)
{
    uint32_t a = (*(struct lh_followed_qp *const *)first)->listed.thread;
    uint32_t b = (*(struct lh_followed_qp *const *)second)->listed.thread;
    return (a > b) - (a < b);
}

static bool identify(struct lh_outside_port *port, struct lh_followed_qp **qps, size_t count)
{
    struct connections all = {0};
    lh_tcp_connections_list(take_tcp, &all);
    if (all.count > 0)
        qsort(all.items, all.count, sizeof *all.items, by_inode);
    lh_connections_list(&port->source, take_rdma_cm, port);
    qsort((void *)qps, count, sizeof(void *), by_thread);

    struct lh_qp_owner of_thread = lh_qp_owner_blank();
    for (size_t i = 0; i < count; i++) {
        struct lh_followed_qp *qp = qps[i];
        if (qp->listed.thread != (i > 0 ? qps[i - 1]->listed.thread : 0))
            of_thread = owner_of_thread(qp->listed.thread, &all, port->port);
        struct lh_qp_owner owner = of_thread;
        owner.by_cm = qp->owner.by_cm;
        owner.peer = owner.by_cm ? qp->owner.peer : owner.peer;
        bool same_peer = i > 0 && IN6_ARE_ADDR_EQUAL(&owner.peer, &qps[i - 1]->owner.peer);
        owner.tcp_rtt_ns = same_peer ? qps[i - 1]->owner.tcp_rtt_ns : rtt_to(&all, &owner.peer);
        if (qp->listed.module[0])
            lh_qp_owner_name_module(&owner, qp->listed.module);
        qp->owner = owner;
        qp->identified = owner.by_cm || port->port->protocol != LH_PROTOCOL_IWARP; /* or else not yet connected */
    }
    free(all.items);
    return !all.out_of_memory;
}

/* A driver's and IPoIB's datagram QPs are always there, and say nothing of who is busy. */
static void note_sole_owner(struct lh_outside_port *port)
{
    const struct lh_followed_qp *first = NULL;
    uint32_t count = 0;
    bool sole = true;
    for (size_t i = 0; i < port->live.count; i++) {
        const struct lh_followed_qp *qp = port->live.items[i];
        if (qp->listed.type == LH_QP_UD || !qp->identified)
            continue;
        first = count++ == 0 ? qp : first;
        sole &= lh_qp_owner_compare(&qp->owner, &first->owner) == 0;
    }
    if (!first)
        return;
    bool as_before = port->qp_count == 0 || lh_qp_owner_compare(&port->sole_owner, &first->owner) == 0;
    port->sole_owner = sole && as_before ? first->owner : lh_qp_owner_blank();
    port->qp_count = LH_MAX(port->qp_count, count);
    port->sole_qp = port->qp_count == 1 && as_before ? first->listed.number : 0;
}

bool lh_outside_identify(struct lh_outside_port *port)
{
    struct lh_followed_qp **qps = (struct lh_followed_qp **)calloc(port->live.count + 1, sizeof(void *));
    if (!qps)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < port->live.count; i++) {
        struct lh_followed_qp *qp = port->live.items[i];
        bool moved = qp->tracks[LH_REQUESTER].moves > 0 || qp->tracks[LH_RESPONDER].moves > 0;
        if (!qp->identified && (moved || port->moves_without_psns))
            qps[count++] = qp;
    }
    bool done = count == 0 || identify(port, qps, count);
    free((void *)qps);
    if (port->moves_without_psns)
        note_sole_owner(port);
    return done;
}

void lh_outside_pair(struct lh_outside_port *port, const struct lh_outside_port *other)
{
    /* QP numbers repeat from device to device, but PSNs start at random: a pair's are within a second of each other. */
    for (size_t i = 0; i < port->live.count; i++) {
        struct lh_followed_qp *qp = port->live.items[i];
        if (qp->peer_is_here || !qp->tracks[LH_RESPONDER].moving)
            continue;
        const struct lh_followed_qp *peer = lh_outside_port_find(other, qp->listed.peer_number);
        qp->peer_is_here = peer && peer != qp && peer->listed.peer_number == qp->listed.number &&
                           peer->tracks[LH_REQUESTER].moves > 0 &&
                           abs(lh_psn_diff(peer->listed.psns[LH_REQUESTER], qp->listed.psns[LH_RESPONDER])) <=
                               qp->tracks[LH_RESPONDER].latest_rate;
    }
}
