/* Real devices, through libibverbs and librdmacm. */
#pragma once

#include "core/host/egress.h"
#include "core/transport/transport.h"

/* Release with lh_port_close(). */
struct lh_port *lh_verbs_open(const struct lh_egress *egress, struct lh_error *err);

/*
 * How rdma_cm marks a RoCE connection that asks for nothing: with the port's default_roce_tos, by which a site puts
 * RDMA in its lossless class, and the priority that this maps to. Both are 0 on other ports, and without rdma_cm.
 */
void lh_verbs_default_marking(const struct lh_port *port, uint32_t *tos, uint32_t *service_level);
