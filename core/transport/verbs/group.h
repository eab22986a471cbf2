/* A group's memory, queues and QPs, and connecting them by hand. The first three are entries of the table. */
#pragma once

#include "core/transport/verbs/objects.h"

struct lh_group *lh_verbs_open_group(struct lh_port *port, const struct lh_group_settings *settings,
                                     struct lh_error *err);
void lh_verbs_close_group(struct lh_group *base);
bool lh_verbs_connect(struct lh_group *base, const struct lh_port_address *peer,
                      const struct lh_group_address *peer_group, struct lh_error *err);

/* Moves a QP to attr->qp_state, with the group's MTU, timers, read depth and marking wherever `mask` has them. */
bool lh_verbs_move_qp(struct lh_verbs_group *group, uint32_t qp, struct ibv_qp_attr *attr, int mask,
                      struct lh_error *err);
