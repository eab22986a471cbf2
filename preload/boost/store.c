#include "preload/boost/store.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"

bool lh_store_open(struct lh_store *store, size_t count, const struct ibv_qp_cap *cap)
{
    size_t sges = LH_MAX(cap->max_send_sge, 1 + lh_divide_up(cap->max_inline_data, sizeof(struct ibv_sge)));
    store->slot_bytes = sizeof(struct lh_stored) + sges * sizeof(struct ibv_sge);
    store->slots = reallocarray(NULL, count, store->slot_bytes);
    return store->slots;
}

void lh_store_close(struct lh_store *store)
{
    free(store->slots);
    store->slots = NULL;
}

bool lh_store_fits(const struct ibv_send_wr *wr, const struct ibv_qp_cap *cap)
{
    if (wr->num_sge < 0 || (uint32_t)wr->num_sge > LH_MAX(cap->max_send_sge, 1))
        return false;
    uint64_t inline_bytes = 0;
    for (int i = 0; (wr->send_flags & IBV_SEND_INLINE) && i < wr->num_sge; i++)
        inline_bytes += wr->sg_list[i].length;
    return inline_bytes <= cap->max_inline_data;
}

void lh_stored_start_inline(struct lh_stored *stored)
{
    stored->wr.send_flags |= IBV_SEND_INLINE;
    stored->wr.num_sge = 1;
    stored->sges[0] = (struct ibv_sge){.addr = (uintptr_t)&stored->sges[1]};
}

void lh_stored_add_inline(struct lh_stored *stored, const void *data, size_t bytes)
{
    if (bytes > 0)
        memcpy((char *)&stored->sges[1] + stored->sges[0].length, data, bytes);
    stored->sges[0].length += (uint32_t)bytes;
}

void lh_stored_copy(struct lh_stored *stored, const struct ibv_send_wr *wr)
{
    stored->wr = *wr;
    stored->wr.next = NULL;
    stored->wr.sg_list = stored->sges;
    bool is_inline = wr->send_flags & IBV_SEND_INLINE;
    if (is_inline && wr->num_sge > 0)
        lh_stored_start_inline(stored);
    for (int i = 0; i < wr->num_sge; i++) {
        if (is_inline) // NOLINTNEXTLINE(performance-no-int-to-ptr)
            lh_stored_add_inline(stored, (const void *)(uintptr_t)wr->sg_list[i].addr, wr->sg_list[i].length);
        else
            stored->sges[i] = wr->sg_list[i];
    }
}

void lh_stored_skip(struct lh_stored *stored, uint32_t bytes)
{
    struct ibv_send_wr *wr = &stored->wr;
    wr->wr.rdma.remote_addr += bytes;
    for (; bytes >= wr->sg_list->length; wr->num_sge--)
        bytes -= wr->sg_list++->length;
    wr->sg_list->addr += bytes;
    wr->sg_list->length -= bytes;
}
