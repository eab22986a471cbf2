/* Finds out who uses a port's busy QPs, and where they lead, while those programs still run. */
#pragma once

#include "tools/watch/outside_port.h"

/* After each listing. False if memory ran out. */
bool lh_outside_identify(struct lh_outside_port *port);

/* Marks the responders of `port` whose requesters are those of `other`, which may be the same port. */
void lh_outside_pair(struct lh_outside_port *port, const struct lh_outside_port *other);
