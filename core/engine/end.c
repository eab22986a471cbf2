#include "core/engine/end.h"

#include <errno.h>
#include <string.h>

#include "core/host/system.h"
#include "core/transport/verbs/verbs.h"

struct lh_end_facts lh_end_facts_of(const struct lh_port *port)
{
    return (struct lh_end_facts){.version = LH_VERSION, .port = port->facts, .host = lh_host_facts_blank()};
}

struct lh_port *lh_end_open(int control_fd, const struct lh_egress_wish *wish, struct lh_end_facts *facts,
                            struct lh_egress *egress, struct lh_error *err)
{
    struct sockaddr_storage local, peer;
    if (getsockname(control_fd, (struct sockaddr *)&local, &(socklen_t){sizeof(local)}) != 0 ||
        getpeername(control_fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) != 0) {
        lh_error_set(err, NULL, "the control connection is gone: %s", strerror(errno));
        return NULL;
    }
    if (!lh_egress_find((struct sockaddr *)&local, (struct sockaddr *)&peer, wish, egress, err))
        return NULL;
    cpu_set_t near;
    if (lh_cpus_parse(egress->cpus, &near) && lh_cpus_keep_allowed(&near))
        sched_setaffinity(0, sizeof(near), &near);
    struct lh_port *port = lh_verbs_open(egress, err);
    if (!port)
        return NULL;
    *facts = lh_end_facts_of(port);
    facts->host = egress->host;
    return port;
}
