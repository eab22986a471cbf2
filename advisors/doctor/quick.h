/* The checks that need only a host's quick facts: PCIe, memlock, NUMA, netem and TCP's buffers. */
#pragma once

#include "advisors/findings/evidence.h"
#include "advisors/findings/finding.h"
#include "core/host/facts.h"

/* What the path asks of the host. A zero is "not known". */
struct lh_host_need {
    double rate_bps;
    double rtt_ns;
};

/*
 * Adds `pcie`, `memlock`, `numa`, `netem` and `tcp-buffers` where they apply. `host` is "this host" or "the server".
 * The facts may come from a peer: any values are safe.
 */
void lh_doctor_quick(const struct lh_host_facts *facts, const char *host, const struct lh_host_need *need,
                     struct lh_findings *findings);

enum lh_nic lh_doctor_nic(const struct lh_host_facts *facts);

/* The parts of lh_doctor_quick(), for a caller that has several ports and one process. `host` may be NULL. */
void lh_doctor_memlock(double memlock_bytes, double needed_bytes, const char *host, struct lh_findings *findings);
void lh_doctor_port_settings(const struct lh_host_facts *facts, const char *subject, const struct lh_host_need *need,
                             struct lh_findings *findings);
void lh_doctor_advise_node(struct lh_finding *finding, uint32_t node);

/* Rate x RTT, at the port's rate unless the path's is known. */
double lh_doctor_in_flight_bytes(const struct lh_host_facts *facts, const struct lh_host_need *need);
