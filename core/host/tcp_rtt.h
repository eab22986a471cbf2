/* The round trip to a peer, as the kernel's TCP has measured it. Nothing is sent. */
#pragma once

#include <netinet/in.h>

/* The shortest that any TCP connection to that address has seen, or unknown. It reads every socket of the host. */
double lh_tcp_rtt_ns(const struct in6_addr *peer);
