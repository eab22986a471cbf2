/* The InfiniBand partition of a port's QPs. The two ends agree on the P_Key, since its index differs between hosts. */
#pragma once

#include "core/host/egress.h"
#include "core/transport/verbs/objects.h"

/* Sets the port's `pkey_index` and its address's `pkey`. With no wish, it takes the first full membership. */
bool lh_verbs_choose_partition(struct lh_verbs_port *port, const struct lh_partition_wish *wish, struct lh_error *err);
