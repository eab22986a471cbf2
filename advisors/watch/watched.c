#include "advisors/watch/watched.h"

#include <string.h>

/* What Ethernet without jumbo frames carries. */
enum { PLAIN_MTU = 1024 };

struct lh_watched_qp lh_watched_qp_blank(void)
{
    const double unknown = LH_UNKNOWN;
    struct lh_watched_qp qp = {
        .peer_lid = unknown,
        .peer_qp = unknown,
        .payload_bytes = unknown,
        .packets_per_second = unknown,
        .longest_wait_ns = unknown,
        .tcp_rtt_ns = unknown,
        .observation = lh_observation_blank(LH_ORIGIN_WATCH),
        .send_queue = unknown,
        .receive_queue = unknown,
        .retry_count = unknown,
        .rnr_retry = unknown,
        .min_rnr_timer = unknown,
        .completion_ns = unknown,
        .received_bytes = unknown,
        .fewest_receives_left = unknown,
        .lanes = unknown,
        .group = LH_NO_GROUP,
    };
    qp.observation.evidence.workload.qps = 1;
    return qp;
}

double lh_watched_qp_volume(const struct lh_watched_qp *qp)
{
    return lh_known(qp->payload_bytes) ? qp->payload_bytes
                                       : fmax(qp->observation.evidence.events.data_packets * PLAIN_MTU, 0);
}

bool lh_watched_qp_on_port(const struct lh_watched_qp *qp, const char *device, uint32_t port)
{
    return (qp->port == port || !qp->port || !port) && strcmp(qp->device, device) == 0;
}
