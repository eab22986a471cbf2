#include "core/transport/transport.h"

#include <string.h>

#include "core/base/numbers.h"
#include "core/base/units.h"

void lh_port_close(struct lh_port *port)
{
    if (port)
        port->transport->close(port);
}

void lh_group_close(struct lh_group *group)
{
    if (group)
        group->port->transport->close_group(group);
}

void lh_port_counter_rises(struct lh_port *port, const struct lh_counters *before, struct lh_counters *rises)
{
    struct lh_counters after;
    port->transport->read_counters(port, &after);
    rises->count = 0;
    for (size_t i = 0; i < after.count; i++) {
        double rise = lh_counter_rise(before, &after, after.items[i].name);
        if (lh_known(rise) && rise < 0x1p53) {
            rises->items[rises->count] = after.items[i];
            rises->items[rises->count++].value = (uint64_t)rise;
        }
    }
}

uint64_t lh_group_memory_bytes(const struct lh_group_settings *settings)
{
    /* Entries differ by device; these are on the large side. */
    enum { SEND_BYTES = 256, RECEIVE_BYTES = 64, COMPLETION_BYTES = 64, QP_BYTES = 8192 };
    uint64_t qp_bytes = QP_BYTES + (uint64_t)settings->depth * (SEND_BYTES + COMPLETION_BYTES) +
                        (uint64_t)settings->receive_depth * (RECEIVE_BYTES + COMPLETION_BYTES);
    return settings->buffer_bytes + settings->qps * qp_bytes;
}

bool lh_ports_cross_subnets(const struct lh_port_facts *near, const struct lh_port_facts *far)
{
    enum { SUBNET_PREFIX_BYTES = 8 };
    return near->framing == LH_FRAMING_INFINIBAND &&
           memcmp(near->address.gid, far->address.gid, SUBNET_PREFIX_BYTES) != 0;
}

const char *lh_unreachable_advice(enum lh_framing framing)
{
    switch (framing) {
    case LH_FRAMING_INFINIBAND:
    case LH_FRAMING_INFINIBAND_GRH:
        return "check that both ports are on one fabric (ibtracert), and that one of them is a full member of a "
               "partition that both are in (--pkey-index)";
    case LH_FRAMING_IWARP:
        return "check that the firewalls pass TCP between the two RDMA addresses, on any port";
    case LH_FRAMING_ROCE1:
        return "RoCE v1 crosses no router: keep both ends on one Ethernet segment, or choose a RoCE v2 GID with "
               "--gid-index";
    default:
        return "check that the firewalls pass UDP port 4791, that nothing on the path does NAT, and that "
               "'longhaul doctor' shows the right GID at both ends";
    }
}

const char *lh_port_advice(const struct lh_port *port, const char *advice)
{
    return port->transport->simulated ? "give the simulated path less trouble, such as a lower loss or a shorter outage"
                                      : advice;
}

bool lh_fail_completion(struct lh_error *err, const struct lh_port *port, const struct lh_completion *completion)
{
    const struct lh_status *status = lh_status_of(completion->status);
    if (port->transport->simulated)
        return lh_fail(err, "raise --ack-timeout, or give the simulated path a lower loss or a shorter outage",
                       "QP %u failed: %s (%s)", completion->qp, status->meaning, status->name);
    if (completion->status == LH_STATUS_RETRY_EXCEEDED)
        return lh_fail(err, lh_unreachable_advice(port->facts.framing), "QP %u failed: %s (%s)", completion->qp,
                       status->meaning, status->name);
    return lh_fail(err, status->remedy, "QP %u failed: %s (%s); usually %s", completion->qp, status->meaning,
                   status->name, status->causes);
}

bool lh_fail_dead_path(struct lh_error *err, const struct lh_port *port, double idle_ns)
{
    return lh_fail(err, lh_port_advice(port, "check the link, and that the far host and its device are up"),
                   "nothing has got through for %s", lh_format_time(idle_ns).text);
}
