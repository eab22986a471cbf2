/* The round trip to a peer, as the kernel's TCP has measured it. Nothing is sent. */
#pragma once

#include <netinet/in.h>

struct lh_tcp_connection {
    struct in6_addr local, peer;
    uint32_t inode; /* of its socket */
    double rtt_ns;  /* the shortest that it has seen, or unknown */
};

/* Those of every process. If the kernel will not tell, there are none. */
void lh_tcp_connections_list(void (*take)(const struct lh_tcp_connection *, void *), void *context);

/* The shortest that any TCP connection to that address has seen, or unknown. It reads every socket of the host. */
double lh_tcp_rtt_ns(const struct in6_addr *peer);
