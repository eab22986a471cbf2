/* A netdev's flow control and queueing, through netlink. */
#pragma once

#include <stdbool.h>

/* A number that the driver does not tell is LH_UNKNOWN. */
struct lh_flow_control {
    double pause_rx, pause_tx;           /* 802.3x: 1 or 0 */
    double pfc_priorities;               /* bit n is priority n */
    double pauses_sent, pauses_received; /* frames of either kind */
};

struct lh_flow_control lh_flow_control_read(const char *netdev);

/* Whether any of the netdev's qdiscs is netem. */
bool lh_netdev_has_netem(const char *netdev);
