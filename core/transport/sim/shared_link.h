/* Several simulated pairs of hosts whose packets meet in one bottleneck, and whose clocks run as one. */
#pragma once

#include "core/transport/sim/sim.h"

struct lh_sim_shared_link;

/* What one pair has of `sim_path` while it is alone, for lh_sim_open(). Senders count from 0. */
struct lh_sim_path lh_sim_path_for_pair(const struct lh_sim_path *sim_path, uint32_t sender, uint32_t receiver);

/*
 * Joins idle pairs, each given by either of its ports, and sets their clocks to the latest. Release with
 * lh_sim_shared_link_close(), which accepts NULL, before the ports.
 */
struct lh_sim_shared_link *lh_sim_shared_link_open(struct lh_port *const *ports, size_t count, struct lh_error *err);
void lh_sim_shared_link_close(struct lh_sim_shared_link *link);

/* In place of the transport's wait(): the pair sleeps until one of its groups has a completion, or until the time. */
void lh_sim_shared_link_sleep(struct lh_sim_shared_link *link, size_t pair, int64_t until_ns);

/* Runs the pairs that sleep until one wakes, and gives that one. False if none sleeps. */
bool lh_sim_shared_link_wake(struct lh_sim_shared_link *link, size_t *pair);

/* How many the pairs have run since they were joined: a measure of the real time that it took. */
uint64_t lh_sim_shared_link_events(const struct lh_sim_shared_link *link);

bool lh_sim_shared_link_out_of_memory(const struct lh_sim_shared_link *link);
