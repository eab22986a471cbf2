/* The memory regions of this process, and what the peer said of its own. */
#pragma once

#include <infiniband/verbs.h>

#include "preload/stripe/request.h"

enum lh_key_kind lh_regions_local(const struct ibv_context *context, uint32_t lkey);

/* The answer is for a peer, so the end of that region will be among those that lh_regions_ended() gives. */
enum lh_key_kind lh_regions_tell(const struct ibv_context *context, uint32_t rkey);

/* How many regions that a peer was told of have ended. */
uint64_t lh_regions_ended_count(void);

/* The rkey of one of those, counted from 0. False if it ended too long ago. */
bool lh_regions_ended(uint64_t number, uint32_t *rkey);

enum { LH_PEER_KEYS = 4096, LH_QUESTIONS_MAX = 64 };

/* Zero it to start. */
struct lh_peer_keys {
    struct lh_peer_key {
        uint32_t rkey;
        uint8_t state;
        uint8_t kind; /* an enum lh_key_kind */
    } * slots;
    uint32_t used;
    uint32_t question_count, questions[LH_QUESTIONS_MAX]; /* that are still to be sent */
};

/* LH_KEY_PENDING leaves a question, if there is room for one. Ask again after each answer. */
enum lh_key_kind lh_peer_keys_kind(struct lh_peer_keys *keys, uint32_t rkey);
void lh_peer_keys_answer(struct lh_peer_keys *keys, uint32_t rkey, enum lh_key_kind kind);
void lh_peer_keys_forget(struct lh_peer_keys *keys, uint32_t rkey);

/* Then every new key is LH_KEY_OTHER, until it is cleared. */
bool lh_peer_keys_are_full(const struct lh_peer_keys *keys);

/* Frees it, and leaves it zeroed. */
void lh_peer_keys_clear(struct lh_peer_keys *keys);
