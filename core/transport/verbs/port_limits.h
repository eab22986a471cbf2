/* What a port can do. Devices advertise more than they grant, so some of it is found by trying. */
#pragma once

#include "core/transport/verbs/objects.h"

/* Fills in the port's facts, from its LID to `has_uc`. */
bool lh_verbs_read_limits(struct lh_verbs_port *port, struct lh_error *err);
