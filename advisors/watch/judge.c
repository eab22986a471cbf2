#include "advisors/watch/judge.h"

#include <stdlib.h>
#include <string.h>

#include "advisors/doctor/quick.h"
#include "advisors/runs/run_evidence.h"
#include "core/wire/overhead.h"

/* A diagnosis takes milliseconds, so only the busiest groups get one. Further QPs are listed without a limit. */
enum { GROUPS_MOST = 256 };

/* How far the round trip of RDMA may be from that of ping or TCP, which pass through both hosts' kernels. */
#define RTT_ERROR 0.02
#define KERNELS_NS 200e3

/* docs/json.md promises a round trip only if it is known this well. */
#define RTT_SETTLED 1.15

static int by_volume(const void *first, const void *second)
{
    const struct lh_watched_qp *a = first, *b = second;
    double difference = lh_watched_qp_volume(b) - lh_watched_qp_volume(a);
    if (difference != 0)
        return difference > 0 ? 1 : -1;
    if (!a->start_ns != !b->start_ns)
        return a->start_ns ? -1 : 1;
    return (a->qp > b->qp) - (a->qp < b->qp);
}

static bool same_path(const struct lh_watched_qp *a, const struct lh_watched_qp *b)
{
    return IN6_ARE_ADDR_EQUAL(&a->peer, &b->peer) && !(fabs(a->peer_lid - b->peer_lid) > 0) &&
           lh_watched_qp_on_port(a, b->device, b->port);
}

static bool takes_data_in(const struct lh_watched_qp *qp)
{
    return (qp->observation.evidence.workload.op == LH_OP_READ) != qp->responder;
}

/* What is unknown is taken to be alike. */
static bool within(double a, double b, double factor)
{
    return !(fmax(a, b) > factor * fmin(a, b));
}

static bool at_same_time(const struct lh_watched_qp *a, const struct lh_watched_qp *b)
{
    int64_t both_ns = LH_MIN(a->end_ns, b->end_ns) - LH_MAX(a->start_ns, b->start_ns);
    return 2 * both_ns >= LH_MAX(a->end_ns, b->end_ns) - LH_MIN(a->start_ns, b->start_ns);
}

static bool are_alike(const struct lh_watched_qp *a, const struct lh_watched_qp *b)
{
    const struct lh_evidence *x = &a->observation.evidence, *y = &b->observation.evidence;
    return same_path(a, b) && at_same_time(a, b) && strcmp(a->command, b->command) == 0 &&
           a->responder == b->responder && x->workload.op == y->workload.op && x->unreliable == y->unreliable &&
           x->path.mtu == y->path.mtu && lh_known(x->goodput_bps) == lh_known(y->goodput_bps) &&
           within((double)x->workload.size_bytes, (double)y->workload.size_bytes, 2) &&
           within(x->workload.depth, y->workload.depth, 2) &&
           within(lh_watched_qp_volume(a), lh_watched_qp_volume(b), 8);
}

static struct lh_range sum_of(struct lh_range a, struct lh_range b)
{
    return (struct lh_range){a.low + b.low, a.high + b.high};
}

static struct lh_range hull_of(struct lh_range a, struct lh_range b)
{
    return (struct lh_range){fmin(a.low, b.low), fmax(a.high, b.high)};
}

static struct lh_range mean_with(struct lh_range mean, struct lh_range one, double count)
{
    return (struct lh_range){(mean.low * (count - 1) + one.low) / count, (mean.high * (count - 1) + one.high) / count};
}

static void join(struct lh_watch_group *group, const struct lh_watched_qp *qp)
{
    struct lh_observation *all = &group->observation;
    const struct lh_observation *one = &qp->observation;
    double count = (double)++group->qp_count;
    group->volume += lh_watched_qp_volume(qp);
    group->several_processes |= qp->pid != group->busiest->pid;
    all->evidence.workload.qps += one->evidence.workload.qps;
    all->evidence.workload.depth = LH_MAX(all->evidence.workload.depth, one->evidence.workload.depth);
    all->evidence.goodput_bps += one->evidence.goodput_bps;
    all->evidence.rate_limit_bps += one->evidence.rate_limit_bps;
    all->evidence.events.data_packets += one->evidence.events.data_packets;
    all->evidence.events.resent_packets += one->evidence.events.resent_packets;
    all->goodput_bps = sum_of(all->goodput_bps, one->goodput_bps);
    all->loaded_rtt_ns = mean_with(all->loaded_rtt_ns, one->loaded_rtt_ns, count);
    all->link_bps = (struct lh_range){fmax(all->link_bps.low, one->link_bps.low), INFINITY};
    all->in_flight_packets = hull_of(all->in_flight_packets, one->in_flight_packets);
    all->in_flight_messages = hull_of(all->in_flight_messages, one->in_flight_messages);
    all->stops = all->stops == one->stops ? all->stops : LH_STOPS_UNKNOWN;
    all->unanswered &= one->unanswered;
    for (size_t limit = 0; limit < LH_LIMIT_COUNT; limit++)
        all->time_share[limit] = mean_with(all->time_share[limit], one->time_share[limit], count);
}

static void gather(struct lh_watched *watched, struct lh_watch_groups *groups)
{
    for (struct lh_watched_qp *qp = watched->qps; qp < watched->qps + watched->qp_count; qp++) {
        qp->group = LH_NO_GROUP;
        if (!qp->start_ns)
            continue;
        struct lh_watch_group *group = groups->items;
        while (group < groups->items + groups->count && !are_alike(group->busiest, qp))
            group++;
        if (group < groups->items + groups->count)
            join(group, qp);
        else if (groups->count < GROUPS_MOST)
            groups->items[groups->count++] = (struct lh_watch_group){
                .busiest = qp, .qp_count = 1, .volume = lh_watched_qp_volume(qp), .observation = qp->observation};
        else
            continue;
        qp->group = (size_t)(group - groups->items);
    }
}

/* The rates of QPs add up only for the time in which all of them sent. */
static void allow_for_overlap(const struct lh_watched *watched, size_t index, struct lh_watch_group *group)
{
    int64_t start_ns = INT64_MAX, end_ns = 0;
    double sent = 0; /* each goodput times its duration */
    for (const struct lh_watched_qp *qp = watched->qps; qp < watched->qps + watched->qp_count; qp++) {
        if (qp->group != index)
            continue;
        start_ns = LH_MIN(start_ns, qp->start_ns);
        end_ns = LH_MAX(end_ns, qp->end_ns);
        sent += qp->observation.evidence.goodput_bps * (double)(qp->end_ns - qp->start_ns);
    }
    struct lh_observation *all = &group->observation;
    double overlap = fmin(sent / all->evidence.goodput_bps / (double)(end_ns - start_ns), 1);
    all->evidence.goodput_bps *= overlap;
    all->goodput_bps.low *= overlap;
}

static int by_group_volume(const void *first, const void *second)
{
    const struct lh_watch_group *a = first, *b = second;
    if (a->volume != b->volume)
        return a->volume < b->volume ? 1 : -1;
    return (a->busiest > b->busiest) - (a->busiest < b->busiest);
}

static void rank(struct lh_watched *watched, struct lh_watch_groups *groups)
{
    qsort(groups->items, groups->count, sizeof *groups->items, by_group_volume);
    size_t places[GROUPS_MOST] = {0};
    for (size_t i = 0; i < groups->count; i++)
        places[groups->items[i].busiest->group] = i;
    for (struct lh_watched_qp *qp = watched->qps; qp < watched->qps + watched->qp_count; qp++)
        if (qp->group != LH_NO_GROUP)
            qp->group = places[qp->group];
}

static struct lh_range rtt_by_kernels(double rtt_ns)
{
    return (struct lh_range){fmax(rtt_ns * (1 - RTT_ERROR) - KERNELS_NS, 0), rtt_ns * (1 + RTT_ERROR)};
}

/* All QPs to one peer share their round trips. Each may have met a queue, so the least of each bound counts. */
static void add_rtt(const struct lh_watched *watched, const struct lh_watch_request *request,
                    struct lh_watch_group *group)
{
    double low_ns = LH_UNKNOWN, high_ns = INFINITY, tcp_ns = LH_UNKNOWN;
    for (const struct lh_watched_qp *qp = watched->qps; qp < watched->qps + watched->qp_count; qp++) {
        if (!same_path(qp, group->busiest))
            continue;
        low_ns = fmin(low_ns, lh_unless_zero(qp->observation.rtt_ns.low));
        high_ns = fmin(high_ns, qp->observation.rtt_ns.high);
        tcp_ns = fmin(tcp_ns, qp->tcp_rtt_ns);
    }
    struct lh_range rtt_ns = {fmin(fmax(low_ns, 0), high_ns), high_ns}, possible_ns = {0, high_ns};
    double best_ns = (rtt_ns.low + rtt_ns.high) / 2;
    if (request->rtt_ns > 0) {
        best_ns = (double)request->rtt_ns;
        rtt_ns = lh_range_narrow(possible_ns, lh_range_around(best_ns, RTT_ERROR));
    } else if (lh_known(tcp_ns) && lh_ranges_overlap(possible_ns, rtt_by_kernels(tcp_ns))) {
        best_ns = tcp_ns;
        struct lh_range by_tcp_ns = lh_range_narrow(possible_ns, rtt_by_kernels(tcp_ns));
        rtt_ns = lh_ranges_overlap(rtt_ns, by_tcp_ns) ? lh_range_narrow(rtt_ns, by_tcp_ns) : by_tcp_ns;
    }
    if (rtt_ns.high < group->observation.rtt_ns.low) /* what the source took for one flight was several */
        group->observation.in_flight_packets.low = 0;
    group->observation.rtt_ns = rtt_ns;
    if (rtt_ns.high <= RTT_SETTLED * rtt_ns.low)
        group->observation.evidence.path.rtt_ns = (int64_t)fmin(fmax(best_ns, rtt_ns.low), rtt_ns.high);
}

static enum lh_framing framing_of(const struct lh_watched_port *port, const struct in6_addr *peer)
{
    if (port->facts.protocol == LH_PROTOCOL_IWARP)
        return LH_FRAMING_IWARP;
    if (port->facts.protocol == LH_PROTOCOL_INFINIBAND)
        return LH_FRAMING_INFINIBAND;
    return IN6_IS_ADDR_V4MAPPED(peer) || IN6_IS_ADDR_UNSPECIFIED(peer) ? LH_FRAMING_ROCE2 : LH_FRAMING_ROCE2_IPV6;
}

/*
 * While its steps kept the period of one round trip, no timer held a QP up. And with no gap counted and the ACK timeout
 * unknown, a timer that fired may mean a lost packet, or only a timer that is too short.
 */
static void bound_timeouts(struct lh_watch_group *group, double longest_wait_ns)
{
    struct lh_observation *seen = &group->observation;
    struct lh_events *events = &seen->evidence.events;
    double irregular = 1 - group->busiest->regular_share;
    double disturbed = 1 - group->busiest->regular_share * fmin(seen->rtt_ns.low / seen->loaded_rtt_ns.high, 1);
    if (events->early_resends > 0 && disturbed < 1)
        seen->time_share[LH_LIMIT_EARLY_RESEND] = (struct lh_range){0, disturbed};
    if (lh_known(seen->evidence.ack_timeout_ns) || !(events->timeouts > 0) || events->losses > events->timeouts)
        return;
    double per_ns = events->timeouts / (seen->counted_ns * LH_MAX(seen->evidence.workload.qps, 1));
    seen->time_share[LH_LIMIT_LOSS] = (struct lh_range){0, fmin(per_ns * longest_wait_ns, irregular)};
    seen->time_share[LH_LIMIT_EARLY_RESEND] =
        (struct lh_range){0, fmin(per_ns * fmin(seen->rtt_ns.high, longest_wait_ns), disturbed)};
    events->losses = events->timeouts = 0;
}

/* Counters are those of the whole port, so a group takes the share of them that it had of the port's traffic. */
static void add_counters(const struct lh_watched *watched, const struct lh_watched_port *port, size_t index,
                         struct lh_watch_group *group)
{
    double volume = port->hidden_volume, longest_wait_ns = LH_UNKNOWN;
    for (const struct lh_watched_qp *qp = watched->qps; qp < watched->qps + watched->qp_count; qp++) {
        volume += lh_watched_qp_on_port(qp, port->facts.device, port->number) ? lh_watched_qp_volume(qp) : 0;
        longest_wait_ns = qp->group == index ? fmax(longest_wait_ns, qp->longest_wait_ns) : longest_wait_ns;
    }
    struct lh_counters rises = port->rises;
    for (size_t i = 0; volume > 0 && i < rises.count; i++)
        rises.items[i].value = (uint64_t)round((double)rises.items[i].value * group->volume / volume);

    static const struct lh_counters at_peer = {0};
    struct lh_evidence *evidence = &group->observation.evidence;
    bool responder = group->busiest->responder;
    lh_run_read_recoveries(responder ? &at_peer : &rises, responder ? &rises : &at_peer, longest_wait_ns, evidence);
    bound_timeouts(group, longest_wait_ns);
    if (takes_data_in(group->busiest)) {
        evidence->events.ecn_marks = lh_run_counted(&rises, LH_COUNTED_ECN_MARK);
        evidence->events.cnps = lh_run_counted(&rises, LH_COUNTED_CNP_SENT);
    } else {
        evidence->events.cnps = lh_run_counted(&rises, LH_COUNTED_CNP_RECEIVED);
        evidence->events.pause_frames = lh_run_counted(&rises, LH_COUNTED_PAUSE);
    }
    if (group->volume == 0 && !(evidence->goodput_bps > 0)) { /* a QP that retries for ever never fails */
        if (evidence->events.rnr_naks > 0)
            group->observation.time_share[LH_LIMIT_RECEIVER_NOT_READY] = lh_range_exactly(1);
        else if (evidence->events.timeouts > 1 && evidence->events.timeouts >= evidence->events.losses)
            group->observation.unanswered = true;
    }
    if (evidence->events.losses > 0 && evidence->events.data_packets > 0)
        evidence->path.loss = fmin(evidence->events.losses / evidence->events.data_packets, 1);
}

static void add_port(const struct lh_watched *watched, size_t index, struct lh_watch_group *group)
{
    const struct lh_watched_port *port = watched->ports, *end = port + watched->port_count;
    while (port < end && !lh_watched_qp_on_port(group->busiest, port->facts.device, port->number))
        port++;
    if (port == end)
        return;
    struct lh_evidence *evidence = &group->observation.evidence;
    evidence->nic = lh_doctor_nic(&port->facts);
    evidence->path.framing = framing_of(port, &group->busiest->peer);
    evidence->port_rate_bps = port->facts.port_rate_bps;
    evidence->member_rate_bps = port->facts.member_rate_bps;
    evidence->pcie_goodput_bps = port->facts.pcie_goodput_bps;
    group->observation.bus_bps = lh_observation_of(evidence, 0).bus_bps;
    /* These two drivers round the read depth up to a power of two. */
    if (evidence->workload.read_depth && (evidence->nic == LH_NIC_NVIDIA || evidence->nic == LH_NIC_SOFT_ROCE))
        evidence->workload.read_depth = UINT32_C(1) << lh_log2_up(evidence->workload.read_depth);
    if (!evidence->unreliable)
        add_counters(watched, port, index, group);
}

/* What `qp` took of a link, headers included, over the time for which `group` sent its data the same way. */
static double wire_bps_beside(const struct lh_watched_qp *qp, const struct lh_watch_group *group)
{
    const struct lh_watched_qp *own = group->busiest;
    const struct lh_evidence *evidence = &qp->observation.evidence;
    if (takes_data_in(qp) != takes_data_in(own))
        return 0;
    struct lh_path path = {
        .rate_bps = 1, .mtu = evidence->path.mtu, .framing = group->observation.evidence.path.framing};
    double efficiency = fmin(lh_line_goodput_bps(&path, evidence->workload.op, evidence->workload.size_bytes), 1);
    double both_ns = (double)(LH_MIN(qp->end_ns, own->end_ns) - LH_MAX(qp->start_ns, own->start_ns));
    return fmax(evidence->goodput_bps / efficiency * both_ns / (double)(own->end_ns - own->start_ns), 0);
}

/* Where the size of the packets is not known, the goodput is only a wide range. That still rules some limits out. */
static struct lh_verdict candidates_of_range(struct lh_observation seen)
{
    const char *doubt = seen.obstacle;
    seen.obstacle = NULL;
    seen.evidence.goodput_bps = (seen.goodput_bps.low + seen.goodput_bps.high) / 2;
    return (struct lh_verdict){.candidates = lh_diagnose(&seen).verdict.candidates, .doubt = doubt};
}

/* The diagnosis knows of one workload, so it is given what the other groups left of the path and of the port. */
static void diagnose(const struct lh_watched *watched, size_t index, struct lh_watch_group *group)
{
    double on_path_bps = 0, on_port_bps = 0;
    for (const struct lh_watched_qp *qp = watched->qps; qp < watched->qps + watched->qp_count; qp++) {
        if (qp->group == index || !lh_watched_qp_on_port(qp, group->busiest->device, group->busiest->port))
            continue;
        double wire_bps = wire_bps_beside(qp, group);
        on_port_bps += wire_bps;
        on_path_bps += same_path(qp, group->busiest) ? wire_bps : 0;
    }
    struct lh_observation left = group->observation;
    struct lh_evidence *evidence = &left.evidence;
    double own_bps = fmax(evidence->goodput_bps, 1);
    left.link_bps.low = fmax(left.link_bps.low - on_port_bps, 0);
    if (evidence->path.rate_bps > on_path_bps + own_bps)
        evidence->path.rate_bps -= on_path_bps;
    if (evidence->port_rate_bps > on_port_bps + own_bps)
        evidence->port_rate_bps -= on_port_bps;
    group->diagnosis = lh_diagnose(&left);
    if (left.obstacle && !lh_known(evidence->goodput_bps) && lh_known(left.goodput_bps.high))
        group->diagnosis.verdict = candidates_of_range(left);

    struct lh_evidence *found = &group->diagnosis.evidence;
    if (found->path.rate_bps > 0) {
        bool is_port = found->path.rate_bps == evidence->port_rate_bps;
        found->path.other_bps = is_port ? on_port_bps : on_path_bps;
        found->path.rate_bps += found->path.other_bps;
    }
    if (found->port_rate_bps == evidence->port_rate_bps)
        found->port_rate_bps = group->observation.evidence.port_rate_bps;
}

bool lh_watch_judge(struct lh_watched *watched, const struct lh_watch_request *request, struct lh_watch_groups *groups)
{
    *groups = (struct lh_watch_groups){.items = calloc(GROUPS_MOST, sizeof *groups->items)};
    if (!groups->items)
        return false;
    if (watched->qp_count > 0)
        qsort(watched->qps, watched->qp_count, sizeof *watched->qps, by_volume);
    gather(watched, groups);
    rank(watched, groups);
    for (size_t i = 0; i < groups->count; i++) {
        struct lh_watch_group *group = &groups->items[i];
        struct lh_evidence *evidence = &group->observation.evidence;
        if (!group->busiest->responder) { /* remedies name the requester's */
            evidence->device = group->busiest->device;
            evidence->ib_port = group->busiest->port;
        }
        evidence->path.rate_bps = request->rate_bps;
        allow_for_overlap(watched, i, group);
        add_rtt(watched, request, group);
        add_port(watched, i, group);
        diagnose(watched, i, group);
    }
    return true;
}
