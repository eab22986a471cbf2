#include "core/transport/verbs/cm.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/bytes.h"
#include "core/host/address.h"
#include "core/transport/real_time.h"
#include "core/transport/verbs/data.h"
#include "core/transport/verbs/group.h"
#include "core/transport/verbs/verbs.h"

enum {
    HANDSHAKES_AT_ONCE = 512, /* the kernel's queue for management datagrams holds no more */
    RESOLVE_MS = 5000,
    PORT_TRIES = 32,    /* for one id */
    SILENCE_MS = 20000, /* a request that was lost is sent again after 4.3 s or more */
    TICKET_BYTES = 8, /* a request's private data: the QP's index, and the PSN that the passive end announced for it */
};

#define ADDRESS_ADVICE                                                                                                 \
    "name the server by an address of its RDMA port (on InfiniBand, its IPoIB address), and let the route choose the " \
    "device"

struct connection {
    struct rdma_cm_id *id;
    uint32_t peer_psn;
    uint32_t tries;
};

struct lh_cm {
    struct lh_verbs_group *group;
    struct lh_port_address peer;
    uint32_t peer_port;
    struct rdma_event_channel *channel;
    struct rdma_cm_id *listener;
    uint32_t begun, connected;
    struct connection connections[];
};

/* What is needed of an event after it has been acknowledged. */
struct event {
    enum rdma_cm_event_type type;
    int status;
    struct rdma_cm_id *id;
    uint8_t ticket[TICKET_BYTES];
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static union socket_address socket_address(const struct lh_port_address *address, uint32_t port)
{
    union socket_address out = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)}};
    memcpy(&out.v6.sin6_addr, address->ip, sizeof(address->ip));
    if (IN6_IS_ADDR_V4MAPPED(&out.v6.sin6_addr)) {
        out.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
        memcpy(&out.v4.sin_addr, address->ip + LH_IPV4_AT, sizeof(out.v4.sin_addr));
    }
    return out;
}

/* Takes what a call of librdmacm returned. */
static bool called(int status, const char *action, struct lh_error *err)
{
    return status == 0 || lh_fail(err, ADDRESS_ADVICE, "rdma_cm cannot %s: %s", action, strerror(errno));
}

/*
 * rdma_cm picks a port without asking TCP, so on software iWARP some socket may have it already. If that is why the
 * call just failed, this destroys the id, so that a new one can pick another.
 */
static bool gives_up_taken_port(struct rdma_cm_id **id, uint32_t *tries)
{
    if (errno != EADDRINUSE || ++*tries == PORT_TRIES)
        return false;
    rdma_destroy_id(*id);
    *id = NULL;
    return true;
}

static bool listen_for_peer(struct lh_cm *cm, struct lh_error *err)
{
    struct lh_group *base = &cm->group->base;
    union socket_address own = socket_address(&base->port->facts.address, 0);
    uint32_t tries = 0;
    int status;
    do {
        if (!called(rdma_create_id(cm->channel, &cm->listener, NULL, RDMA_PS_TCP), "create an id", err) ||
            !called(rdma_bind_addr(cm->listener, &own.any), "bind to the port's address", err))
            return false;
        status = rdma_listen(cm->listener, 2 * HANDSHAKES_AT_ONCE);
    } while (status != 0 && gives_up_taken_port(&cm->listener, &tries));
    if (!called(status, "listen", err))
        return false;
    base->address.cm_port = ntohs(rdma_get_src_port(cm->listener));
    return true;
}

bool lh_cm_begin(struct lh_verbs_group *group, const struct lh_port_address *peer,
                 const struct lh_group_address *peer_group, struct lh_error *err)
{
    uint32_t count = group->base.settings.qps;
    struct lh_cm *cm = group->cm = calloc(1, sizeof(*cm) + count * sizeof(cm->connections[0]));
    if (!cm)
        return lh_fail_memory(err);
    *cm = (struct lh_cm){.group = group, .peer = *peer, .peer_port = peer_group->cm_port};
    for (uint32_t qp = 0; qp < count; qp++)
        cm->connections[qp].peer_psn = peer_group->qps[qp].psn;
    cm->channel = rdma_create_event_channel();
    if (!cm->channel || fcntl(cm->channel->fd, F_SETFL, O_NONBLOCK) != 0)
        return lh_fail(err, "load its module with 'modprobe rdma_ucm'", "cannot open rdma_cm: %s", strerror(errno));
    return !group->base.settings.passive || listen_for_peer(cm, err);
}

void lh_cm_free(struct lh_cm *cm)
{
    if (!cm)
        return;
    for (uint32_t qp = 0; qp < cm->group->base.settings.qps; qp++)
        if (cm->connections[qp].id)
            rdma_destroy_id(cm->connections[qp].id);
    if (cm->listener)
        rdma_destroy_id(cm->listener);
    if (cm->channel)
        rdma_destroy_event_channel(cm->channel);
    free(cm);
}

/*
 * The setting is in configfs, but shows there only while root keeps a folder for the device. A route to the port's own
 * address has it for anyone, and takes no packet.
 */
void lh_verbs_default_marking(const struct lh_port *port, uint32_t *tos, uint32_t *service_level)
{
    *tos = *service_level = 0;
    struct rdma_cm_id *id;
    if (port->facts.framing == LH_FRAMING_INFINIBAND || port->facts.framing == LH_FRAMING_IWARP ||
        rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP) != 0)
        return;
    union socket_address own = socket_address(&port->facts.address, 0);
    if (rdma_resolve_addr(id, &own.any, &own.any, RESOLVE_MS) == 0 && rdma_resolve_route(id, RESOLVE_MS) == 0 &&
        id->route.num_paths > 0) {
        *tos = id->route.path_rec->traffic_class;
        *service_level = id->route.path_rec->sl;
    }
    rdma_destroy_id(id);
}

static bool set_option(struct rdma_cm_id *id, int option, uint32_t value, struct lh_error *err)
{
    uint8_t byte = (uint8_t)value;
    return called(rdma_set_option(id, RDMA_OPTION_ID, option, &byte, sizeof(byte)), "set an option", err);
}

static bool begin_handshake(struct lh_cm *cm, struct connection *connection, struct lh_error *err)
{
    const struct lh_group *base = &cm->group->base;
    union socket_address own = socket_address(&base->port->facts.address, 0);
    union socket_address peer = socket_address(&cm->peer, cm->peer_port);
    return called(rdma_create_id(cm->channel, &connection->id, connection, RDMA_PS_TCP), "create an id", err) &&
           set_option(connection->id, RDMA_OPTION_ID_TOS, base->settings.tos, err) &&
           set_option(connection->id, RDMA_OPTION_ID_ACK_TIMEOUT, base->settings.ack_timeout, err) &&
           called(rdma_resolve_addr(connection->id, &own.any, &peer.any, RESOLVE_MS), "resolve the address", err);
}

static bool begin_handshakes(struct lh_cm *cm, struct lh_error *err)
{
    for (; cm->begun < cm->group->base.settings.qps && cm->begun - cm->connected < HANDSHAKES_AT_ONCE; cm->begun++)
        if (!begin_handshake(cm, &cm->connections[cm->begun], err))
            return false;
    return true;
}

static bool is_on_our_device(const struct lh_cm *cm, const struct rdma_cm_id *id)
{
    return id->verbs && strcmp(ibv_get_device_name(id->verbs->device), cm->group->base.port->facts.device) == 0;
}

/* Tells rdma_cm which options the QP has, if the device knows of ECE at all. */
static bool offer_ece(struct lh_cm *cm, uint32_t qp, struct lh_error *err)
{
    struct ibv_ece ece = {0};
    if (ibv_query_ece(cm->group->qps[qp], &ece) != 0 || ece.vendor_id == 0)
        return true;
    return called(rdma_set_local_ece(cm->connections[qp].id, &ece), "offer the ECE options", err);
}

/* On iWARP the kernel moves the QP. */
static bool move_to_ready(struct lh_cm *cm, uint32_t qp, struct lh_error *err)
{
    static const enum ibv_qp_state states[] = {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS};
    struct rdma_cm_id *id = cm->connections[qp].id;
    if (lh_verbs_is_iwarp(cm->group))
        return true;

    /* The device keeps those of the peer's options that it shares; one of another vendor refuses them all. */
    struct ibv_ece ece = {0};
    bool negotiated =
        rdma_get_remote_ece(id, &ece) == 0 && ece.vendor_id != 0 && ibv_set_ece(cm->group->qps[qp], &ece) == 0;
    for (size_t i = 0; i < LH_COUNT_OF(states); i++) {
        struct ibv_qp_attr attr = {.qp_state = states[i]};
        int mask;
        if (!called(rdma_init_qp_attr(id, &attr, &mask), "describe the connection", err))
            return false;
        attr.qp_state = states[i];
        if (!lh_verbs_move_qp(cm->group, qp, &attr, mask, err))
            return false;
    }
    if (negotiated && ibv_query_ece(cm->group->qps[qp], &ece) == 0)
        cm->group->base.ece = (struct lh_ece){.vendor = ece.vendor_id, .options = ece.options};
    return true;
}

static struct rdma_conn_param parameters_of(const struct lh_cm *cm, uint32_t qp)
{
    uint8_t read_depth = (uint8_t)cm->group->base.settings.read_depth;
    return (struct rdma_conn_param){.qp_num = cm->group->qps[qp]->qp_num,
                                    .responder_resources = read_depth,
                                    .initiator_depth = read_depth,
                                    .retry_count = LH_VERBS_RETRIES,
                                    .rnr_retry_count = LH_VERBS_RETRIES};
}

static bool send_request(struct lh_cm *cm, uint32_t qp, struct lh_error *err)
{
    struct connection *connection = &cm->connections[qp];
    uint8_t ticket[TICKET_BYTES];
    lh_put_be(ticket, qp, 4);
    lh_put_be(ticket + 4, connection->peer_psn, 4);
    struct rdma_conn_param parameters = parameters_of(cm, qp);
    parameters.private_data = ticket;
    parameters.private_data_len = sizeof(ticket);
    if (!offer_ece(cm, qp, err))
        return false;
    int status = rdma_connect(connection->id, &parameters);
    if (status != 0 && gives_up_taken_port(&connection->id, &connection->tries))
        return begin_handshake(cm, connection, err);
    return called(status, "connect", err);
}

/* The source of a datagram can be forged, so it must be the GID that the peer proved. TCP proves iWARP's by itself. */
static bool is_expected(const struct lh_cm *cm, const struct event *request, uint32_t qp)
{
    const struct lh_group *base = &cm->group->base;
    const union ibv_gid *source = &request->id->route.addr.addr.ibaddr.dgid;
    return qp < base->settings.qps && !cm->connections[qp].id &&
           lh_be32(request->ticket + 4) == base->address.qps[qp].psn && is_on_our_device(cm, request->id) &&
           (lh_verbs_is_iwarp(cm->group) || memcmp(source->raw, cm->peer.gid, sizeof(cm->peer.gid)) == 0);
}

static bool answer_request(struct lh_cm *cm, const struct event *request, struct lh_error *err)
{
    uint32_t qp = lh_be32(request->ticket);
    if (!is_expected(cm, request, qp)) {
        rdma_reject(request->id, NULL, 0);
        rdma_destroy_id(request->id);
        return true;
    }
    cm->connections[qp].id = request->id;
    request->id->context = &cm->connections[qp];
    cm->connected++;
    struct rdma_conn_param parameters = parameters_of(cm, qp);
    return move_to_ready(cm, qp, err) && offer_ece(cm, qp, err) &&
           called(rdma_accept(request->id, &parameters), "accept", err);
}

static bool fail_event(const struct lh_cm *cm, const struct event *event, struct lh_error *err)
{
    const char *remedy = event->type == RDMA_CM_EVENT_UNREACHABLE
                             ? lh_unreachable_advice(cm->group->base.port->facts.framing)
                             : ADDRESS_ADVICE;
    if (event->status > 0)
        return lh_fail(err, remedy, "rdma_cm could not connect: %s, reason %d", rdma_event_str(event->type),
                       event->status);
    return lh_fail(err, remedy, "rdma_cm could not connect: %s: %s", rdma_event_str(event->type),
                   strerror(-event->status));
}

static bool handle_event(struct lh_cm *cm, const struct event *event, struct lh_error *err)
{
    const struct connection *connection = event->id->context;
    if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST)
        return answer_request(cm, event, err);
    if (!connection)
        return fail_event(cm, event, err);
    uint32_t qp = (uint32_t)(connection - cm->connections);
    switch (event->type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        if (!is_on_our_device(cm, event->id))
            return lh_fail(err, ADDRESS_ADVICE, "rdma_cm does not reach the server through %s",
                           cm->group->base.port->facts.device);
        return called(rdma_resolve_route(event->id, RESOLVE_MS), "resolve the route", err);
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
        return send_request(cm, qp, err);
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
        cm->connected++;
        return move_to_ready(cm, qp, err) && called(rdma_establish(event->id), "establish a connection", err);
    case RDMA_CM_EVENT_ESTABLISHED: /* at the active end only on iWARP, and in place of the response */
        if (cm->listener)
            return true;
        cm->connected++;
        return lh_verbs_speak_first(cm->group, qp, err);
    default:
        return fail_event(cm, event, err);
    }
}

static bool next_event(struct lh_cm *cm, int cancel_fd, int64_t until_ns, struct event *event, struct lh_error *err)
{
    struct rdma_cm_event *raw;
    while (rdma_get_cm_event(cm->channel, &raw) != 0) {
        if (errno != EAGAIN)
            return called(-1, "read an event", err);
        struct pollfd fds[] = {{.fd = cm->channel->fd, .events = POLLIN}, {.fd = cancel_fd, .events = POLLIN}};
        struct timespec left = lh_time_until(until_ns);
        if (ppoll(fds, LH_COUNT_OF(fds), &left, NULL) == 0)
            return fail_event(cm, &(struct event){.type = RDMA_CM_EVENT_UNREACHABLE, .status = -ETIMEDOUT}, err);
        if (fds[1].revents && !fds[0].revents)
            return lh_fail(err, NULL, "the other end gave up while rdma_cm was connecting");
    }
    *event = (struct event){.type = raw->event, .status = raw->status, .id = raw->id};
    if (raw->event == RDMA_CM_EVENT_CONNECT_REQUEST && raw->param.conn.private_data_len >= TICKET_BYTES)
        memcpy(event->ticket, raw->param.conn.private_data, TICKET_BYTES);
    rdma_ack_cm_event(raw);
    return true;
}

bool lh_cm_establish(struct lh_group *base, int cancel_fd, struct lh_error *err)
{
    struct lh_cm *cm = lh_verbs_group_of(base)->cm;
    int64_t until_ns = 0;
    for (uint32_t seen = UINT32_MAX; cm && cm->connected < base->settings.qps;) {
        if (seen != cm->connected) /* a stranger's requests must not put off the deadline */
            until_ns = lh_clock_now_ns() + SILENCE_MS * LH_NS_PER_MS;
        seen = cm->connected;
        struct event event = {0};
        if ((!cm->listener && !begin_handshakes(cm, err)) || !next_event(cm, cancel_fd, until_ns, &event, err) ||
            !handle_event(cm, &event, err))
            return false;
    }
    return true;
}
