#include "core/engine/session.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/engine/end.h"
#include "core/engine/probe.h"
#include "core/engine/sign_in.h"
#include "core/transport/verbs/verbs.h"

static struct lh_session *new_session(struct lh_error *err)
{
    struct lh_session *session = calloc(1, sizeof(*session));
    if (session)
        session->far.channel.fd = -1;
    else
        lh_fail_memory(err);
    return session;
}

void lh_session_close(struct lh_session *session)
{
    if (!session)
        return;
    lh_far_end_close(&session->far);
    lh_port_close(session->port);
    free(session);
}

const struct lh_session_facts *lh_session_facts(const struct lh_session *session)
{
    return &session->facts;
}

void lh_session_mark(struct lh_session *session, const struct lh_marking *marking)
{
    session->facts.marking = *marking;
}

bool lh_session_lost(const struct lh_session *session)
{
    return session->far.lost;
}

/* VLAN tags come and go along a path; the rest must be alike at both ends. */
static enum lh_framing family_of(enum lh_framing framing)
{
    return framing == LH_FRAMING_ROCE2_VLAN ? LH_FRAMING_ROCE2 : framing;
}

static bool agree(struct lh_session *session, struct lh_error *err)
{
    struct lh_session_facts *facts = &session->facts;
    const struct lh_port_facts *near = &facts->ends[LH_END_CLIENT].port, *far = &facts->ends[LH_END_SERVER].port;
    if (family_of(near->framing) != family_of(far->framing))
        return lh_fail(err, "choose ports and GIDs of one kind, with --device and --gid-index at either end",
                       "%s here speaks %s, and %s at the server speaks %s", near->device,
                       lh_framing_names[near->framing], far->device, lh_framing_names[far->framing]);
    facts->simulated = session->port->transport->simulated;
    facts->virtual_time = session->port->transport->virtual_time;
    facts->needs_cm = near->framing == LH_FRAMING_IWARP;
    facts->port_mtu = LH_MIN(near->mtu, far->mtu);
    facts->mtu = facts->mtu ? LH_MIN(facts->mtu, facts->port_mtu) : facts->port_mtu;
    facts->max_qps = LH_MIN(LH_MIN(near->max_qps, far->max_qps) - 1, facts->caps.qps ? facts->caps.qps : LH_QPS_MAX);
    facts->max_depth = LH_MIN(LH_MIN(near->max_depth, far->max_depth), LH_DEPTH_MAX);
    facts->max_read_depth = LH_MIN(LH_MIN(near->max_read_depth, far->max_read_depth), UINT8_MAX);
    return true;
}

static struct lh_session *probe_or_close(struct lh_session *session, bool going, const struct lh_progress *progress,
                                         struct lh_error *err)
{
    if (going && agree(session, err) && lh_probe_rtt(session, progress, err) && lh_probe_mtu(session, progress, err))
        return session;
    lh_session_close(session);
    return NULL;
}

/* Both ways of connecting get the class that rdma_cm would choose, which is where a site keeps its lossless traffic. */
static struct lh_marking marking_for(const struct lh_target *target, const struct lh_port *port)
{
    struct lh_marking marking = target->marking;
    if (target->has_tos)
        return marking;
    uint32_t service_level;
    lh_verbs_default_marking(port, &marking.tos, &service_level);
    if (!target->has_service_level)
        marking.service_level = service_level;
    return marking;
}

static bool open_ports(struct lh_session *session, const struct lh_target *target, const struct lh_progress *progress,
                       struct lh_error *err)
{
    struct lh_session_facts *facts = &session->facts;
    struct lh_egress egress;
    session->port = lh_end_open(session->far.channel.fd, &target->wish, &facts->ends[LH_END_CLIENT], &egress, err);
    if (!session->port ||
        !lh_far_end_tell(&session->far, lh_message_new("open", lh_address_members, &session->port->facts.address), err))
        return false;
    facts->marking = marking_for(target, session->port);
    memcpy(facts->netdev, egress.gid.netdev[0] ? egress.gid.netdev : egress.route.netdev, sizeof(facts->netdev));
    /* Soft-RoCE sends through the kernel, and spins on a packet that the route's MTU forbids. */
    if (facts->ends[LH_END_CLIENT].host.software == 1 && egress.protocol == LH_PROTOCOL_ROCE && egress.on_route)
        facts->mtu = lh_roce_mtu(egress.route.mtu);

    json_t *opened = lh_far_end_await(&session->far, "opened", LH_SILENCE_NS, progress, err);
    bool read = opened && lh_opened_read(opened, &facts->ends[LH_END_SERVER], &facts->caps, err);
    json_decref(opened);
    facts->rtt_ns = LH_MIN(lh_channel_rtt_ns(&session->far.channel), LH_RTT_MAX_NS);
    return read;
}

struct lh_session *lh_session_open(const struct lh_target *target, const struct lh_progress *progress,
                                   struct lh_error *err)
{
    struct lh_session *session = new_session(err);
    if (!session)
        return NULL;
    session->by_cm = target->by_cm;
    bool going = lh_channel_connect(&session->far.channel, target->host, target->port, progress, err) &&
                 lh_sign_in(&session->far, target->host, target->key, progress, err) &&
                 open_ports(session, target, progress, err);
    return probe_or_close(session, going, progress, err);
}

struct lh_session *lh_session_open_pair(struct lh_port *client, struct lh_port *server, struct lh_error *err)
{
    struct lh_session *session = new_session(err);
    if (!session) {
        lh_port_close(client);
        lh_port_close(server);
        return NULL;
    }
    session->port = client;
    session->facts.ends[LH_END_CLIENT] = lh_end_facts_of(client);
    session->facts.ends[LH_END_SERVER] = lh_end_facts_of(server);
    session->facts.rtt_ns = LH_RTT_MAX_NS;
    return probe_or_close(session, lh_far_end_open_local(&session->far, server, &client->facts.address, err), NULL,
                          err);
}
