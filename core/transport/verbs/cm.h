/*
 * Connects a group's QPs with rdma_cm, all at once. The QPs are ours and we move them ourselves, since rdma_cm has no
 * option for the MTU or the RNR timer.
 */
#pragma once

#include "core/transport/verbs/objects.h"

/* Sets group->cm, even if it fails. A passive group listens from here on. */
bool lh_cm_begin(struct lh_verbs_group *group, const struct lh_port_address *peer,
                 const struct lh_group_address *peer_group, struct lh_error *err);

/* An entry of the table. */
bool lh_cm_establish(struct lh_group *base, int cancel_fd, struct lh_error *err);

/* Accepts NULL. */
void lh_cm_free(struct lh_cm *cm);
