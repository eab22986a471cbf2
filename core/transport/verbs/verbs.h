/* Real devices, through libibverbs and librdmacm. */
#pragma once

#include "core/host/egress.h"
#include "core/transport/transport.h"

/* Release with lh_port_close(). */
struct lh_port *lh_verbs_open(const struct lh_egress *egress, struct lh_error *err);
