/*
 * What the coordinator of a mesh and its agents say to each other. Both are the same version of longhaul. An agent runs
 * a process for each receiver and each pair, and a message names its process by "id".
 *
 *   coordinator   agent
 *   key           hello
 *   serve         listening
 *   connect       connected
 *   prepare       ready
 *   go            started, and later result
 *   drop
 *
 * A process may say "failed" at any step, and the agent says that for one that dies. Both sides say "alive" each
 * second.
 */
#pragma once

#include "advisors/mesh/ends.h"
#include "core/engine/messages.h"
#include "tools/mesh/end_list.h"

/* "serve" and "connect"; and the port in "listening". */
struct lh_end_order {
    char address[LH_HOST_NAME_BYTES];
    uint32_t port;
    char device[LH_DEVICE_NAME_BYTES];
    uint32_t gid_index;
    struct lh_marking marking;
    bool has_gid_index, has_tos, has_service_level, by_cm;
};
extern const struct lh_member lh_end_order_members[];

/* `members` and `record` may be NULL. Each builder gives a new reference, or NULL if memory ran out. */
json_t *lh_order_new(const char *type, uint32_t id, const struct lh_member *members, const void *record);

/* 0 if it has none. */
uint32_t lh_order_id(const json_t *message);

json_t *lh_connected_write(uint32_t id, const struct lh_session_facts *facts);
bool lh_connected_read(const json_t *message, struct lh_session_facts *facts, struct lh_error *err);

/* The result has no intervals but the worst, and no shares of QPs. `failure` has no cause if the run went well. */
json_t *lh_pair_result_write(uint32_t id, const struct lh_run_result *result, const struct lh_error *failure);
bool lh_pair_result_read(const json_t *message, struct lh_run_result *result, struct lh_error *failure,
                         struct lh_error *err);
