/* The processes that an agent starts. Each takes its orders from `fd`, answers there, and returns when it is done. */
#pragma once

#include "tools/mesh/orders.h"

/* Serves every sender that has the key, until it is killed. */
void lh_receiver_process(int fd, uint32_t id, const struct lh_end_order *order, const struct lh_key *key);

/* Connects to its receiver, and makes one run. */
void lh_sender_process(int fd, uint32_t id, const struct lh_end_order *order, const struct lh_key *key);
