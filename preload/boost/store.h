/* Copies of the program's requests, with their scatter lists and inline data. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

struct lh_stored {
    struct ibv_send_wr wr; /* `sg_list` points to `sges`. Inline data follows the one element that names it */
    unsigned flags;        /* as ibv_wr_*() was given them */
    struct ibv_sge sges[];
};

struct lh_store {
    char *slots;
    size_t slot_bytes;
};

/* Pages that no request has used take no memory. */
bool lh_store_open(struct lh_store *store, size_t count, const struct ibv_qp_cap *cap);
void lh_store_close(struct lh_store *store);

static inline struct lh_stored *lh_store_at(const struct lh_store *store, size_t index)
{
    return (struct lh_stored *)(void *)(store->slots + index * store->slot_bytes);
}

/* Whether the QP takes the request's list or inline data, and so whether a slot does. */
bool lh_store_fits(const struct ibv_send_wr *wr, const struct ibv_qp_cap *cap);

void lh_stored_copy(struct lh_stored *stored, const struct ibv_send_wr *wr);

/* Makes it inline, with no data; and adds data. */
void lh_stored_start_inline(struct lh_stored *stored);
void lh_stored_add_inline(struct lh_stored *stored, const void *data, size_t bytes);

/* Takes so much off the front of a WRITE that is longer than that. */
void lh_stored_skip(struct lh_stored *stored, uint32_t bytes);
