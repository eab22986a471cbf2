/*
 * The messages of a session, after admission. Each builder gives a new reference, or NULL if memory ran out. Each
 * reader takes what a peer sent, and checks it.
 */
#pragma once

#include "core/engine/end_result.h"
#include "core/engine/record.h"

/* A message of `type` that holds the members of `record`; both may be NULL for one that holds nothing. */
json_t *lh_message_new(const char *type, const struct lh_member *members, const void *record);

bool lh_message_is(const json_t *message, const char *type);

/* Fills `err` for a message that does not belong where it came, and returns false. */
bool lh_fail_unexpected(struct lh_error *err, const json_t *message);

/* "error" and "failed": a struct lh_error. */
extern const struct lh_member lh_error_members[];

/* Fills `err` from such a message of the server's, and returns false. */
bool lh_fail_as_server(struct lh_error *err, const json_t *message);

/* "open": a struct lh_port_address, which is the client's for the whole session. */
extern const struct lh_member lh_address_members[];

/* "opened". */
json_t *lh_opened_write(const struct lh_end_facts *facts, const struct lh_caps *caps);
bool lh_opened_read(const json_t *message, struct lh_end_facts *facts, struct lh_caps *caps, struct lh_error *err);

/* "prepare": a struct lh_run_plan. It and "prepared" also hold the groups of the end that sends them. */
extern const struct lh_member lh_plan_members[], lh_settings_members[], lh_marking_members[];
json_t *lh_groups_write(const struct lh_workers *workers);

/* Connects each worker to its group in the message. */
bool lh_groups_connect(const json_t *message, struct lh_workers *workers, const struct lh_port_address *peer,
                       struct lh_error *err);

/* "interval": a struct lh_interval. */
extern const struct lh_member lh_interval_members[];
bool lh_interval_read(const json_t *message, struct lh_interval *interval, struct lh_error *err);

/* "finish": what the client read from the server's buffer, which proves that it is at the address that it gave. */
struct lh_proof {
    uint8_t proof[LH_PING_BYTES];
};
extern const struct lh_member lh_proof_members[];

/* "result", of a run with so many QPs. Release its transfer with lh_transfer_free(), even if reading fails. */
json_t *lh_result_write(const struct lh_end_result *end_result);
bool lh_result_read(const json_t *message, uint32_t qps, struct lh_end_result *end_result, struct lh_error *err);
