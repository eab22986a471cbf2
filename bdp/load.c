#include "bdp/load.h"

#include "core/base/numbers.h"
#include "core/wire/overhead.h"
#include "core/wire/timers.h"

static uint32_t lesser_cap(uint32_t cap, uint32_t other)
{
    return other == 0 ? cap : LH_MIN(cap, other);
}

static double time_ns(double bits, double rate_bps)
{
    return rate_bps > 0 ? bits / rate_bps * LH_NS_PER_S : 0;
}

/*
 * Without a setting, that which longhaul's own runs choose. They lengthen it if they meet a long queue, unless they
 * have lost a packet by then: a late ACK may then be a lost one.
 */
static double timeout_ns(const struct lh_load *load, const struct lh_path *path, uint32_t exponent)
{
    if (exponent)
        return (double)lh_ack_timeout_ns(exponent);
    double usual_ns = (double)lh_ack_timeout_ns(lh_ack_timeout_usual(path->rtt_ns));
    if (load->loss * usual_ns > load->link_ns)
        return usual_ns;
    double queue_packets = fmin(lh_load_peak_queue_packets(load, false), load->buffer_packets);
    uint32_t for_queue = lh_ack_timeout_for(load->qp.rtt_ns + queue_packets * load->queued_ns);
    return fmax(usual_ns, (double)lh_ack_timeout_ns(for_queue));
}

struct lh_load lh_load_of(const struct lh_path *path, const struct lh_workload *workload)
{
    bool read = workload->op == LH_OP_READ;
    uint32_t hosts = lh_path_hosts(path);
    uint64_t packets = lh_message_packets(workload->size_bytes, path->mtu);
    double payload_bits = 8 * (double)workload->size_bytes / (double)packets;
    double wire_bytes =
        (double)lh_message_wire_bytes(path->framing, path->mtu, workload->op, workload->size_bytes) / (double)packets;
    double link_ns = time_ns(8 * wire_bytes, path->rate_bps - path->other_bps);
    double port_ns = time_ns(8 * wire_bytes, lh_path_port_bps(path));
    struct lh_load load = {
        .qp = {.rtt_ns = (double)path->rtt_ns,
               .packet_ns = fmax(link_ns, port_ns),
               .message_packets = packets,
               .window_packets = path->window_packets,
               .ack_every = path->ack_every,
               .depth = lesser_cap(lesser_cap(workload->depth, path->max_requests), read ? workload->read_depth : 0),
               .read = read},
        .qps = workload->qps * hosts,
        .payload_bits = payload_bits,
        .wire_bytes = wire_bytes,
        .link_ns = link_ns,
        .port_ns = port_ns / hosts / (1 - path->pause),
        .paced_ns = time_ns(payload_bits, workload->pacing_bps * hosts),
        .queued_ns = time_ns(8 * wire_bytes, path->rate_bps),
        .buffer_packets = (double)(path->pfc_bytes ? path->pfc_bytes : lh_path_queue_bytes(path)) / wire_bytes,
        .loss = path->loss,
        .rnr = workload->op == LH_OP_SEND ? path->rnr / (path->rnr + (1 - path->rnr) * (double)packets) : 0,
    };
    load.timeout_ns = timeout_ns(&load, path, workload->ack_timeout);
    return load;
}

double lh_load_pace_ns(const struct lh_load *load, double qps)
{
    return fmax(fmax(load->qp_ns / qps, load->paced_ns), lh_load_link_ns(load));
}

double lh_load_burst_share(const struct lh_load *load)
{
    return load->port_ns < load->link_ns ? 1 - load->port_ns / load->link_ns : 0;
}

/*
 * A sender starts with all that it may have in flight, at its port's rate; from then on ACKs space its packets, and
 * only what the wire cannot hold stands in the queue. Pacing spares the start, but not a QP that goes back.
 */
double lh_load_peak_queue_packets(const struct lh_load *load, bool goes_back)
{
    double share = lh_load_burst_share(load);
    if (share == 0)
        return 0;
    double each = lh_in_flight_packets(&load->qp), all = each * load->qps;
    double standing = fmax(all * load->link_ns - load->qp.rtt_ns, 0) / load->queued_ns; /* with the other traffic */
    double start = load->paced_ns >= load->link_ns ? share * fmin((double)load->qp.message_packets, each)
                                                   : fmax(share * all * (1 - load->paced_ns / load->link_ns), standing);
    return goes_back ? fmax(start, standing + share * each) : start;
}
