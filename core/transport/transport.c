#include "core/transport/transport.h"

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

bool lh_fail_completion(struct lh_error *err, const struct lh_completion *completion)
{
    const struct lh_status *status = lh_status_of(completion->status);
    return lh_fail(err, status->remedy, "QP %u failed: %s (%s); usually %s", completion->qp, status->meaning,
                   status->name, status->causes);
}
