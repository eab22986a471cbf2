#include "core/transport/transport.h"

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
    uint64_t qp_bytes =
        QP_BYTES + (uint64_t)settings->depth * SEND_BYTES + (uint64_t)settings->receive_depth * RECEIVE_BYTES;
    return settings->buffer_bytes + settings->qps * qp_bytes + (uint64_t)settings->completions * COMPLETION_BYTES;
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
    return lh_fail(err, status->remedy, "QP %u failed: %s (%s); usually %s", completion->qp, status->meaning,
                   status->name, status->causes);
}

bool lh_fail_dead_path(struct lh_error *err, const struct lh_port *port, double idle_ns)
{
    return lh_fail(err, lh_port_advice(port, "check the link, and that the far host and its device are up"),
                   "nothing has got through for %s", lh_format_time(idle_ns).text);
}
