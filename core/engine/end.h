/* Opens this host's end of a real path. */
#pragma once

#include "core/engine/session.h"

/*
 * The port that the route from `control_fd` crosses, unless `wish` says otherwise. Release with lh_port_close(). It
 * confines the calling thread, and so those that it starts later and the memory that they touch, to the port's NUMA
 * node.
 */
struct lh_port *lh_end_open(int control_fd, const struct lh_egress_wish *wish, struct lh_end_facts *facts,
                            struct lh_egress *egress, struct lh_error *err);

/* For a port that stands for no host's. */
struct lh_end_facts lh_end_facts_of(const struct lh_port *port);
