/* ibv_start_poll() and its kin under `boost`. The provider's poll is started only when our own queue is empty. */
#include "preload/boost/cq_state.h"
#include "preload/boost/real.h"

/* A CQ has these hooks only for as long as it has an entry. */
static struct lh_boost_cq *own_of(const struct ibv_cq_ex *cq)
{
    struct lh_boost_cq *own = lh_boost_cq_find(cq);
    if (!own)
        __builtin_unreachable();
    return own;
}

static struct ibv_wc read_all(const struct ibv_cq_ex *provider, struct ibv_cq_ex *cq)
{
    struct ibv_wc completion = {.wr_id = cq->wr_id, .status = cq->status, .qp_num = provider->read_qp_num(cq)};
    completion.vendor_err = provider->read_vendor_err ? provider->read_vendor_err(cq) : 0;
    if (completion.status != IBV_WC_SUCCESS)
        return completion;
    completion.opcode = provider->read_opcode(cq);
    completion.byte_len = provider->read_byte_len(cq);
    completion.wc_flags = provider->read_wc_flags ? provider->read_wc_flags(cq) : 0;
    completion.imm_data = provider->read_imm_data ? provider->read_imm_data(cq) : 0;
    completion.src_qp = provider->read_src_qp ? provider->read_src_qp(cq) : 0;
    completion.slid = provider->read_slid ? (uint16_t)provider->read_slid(cq) : 0;
    completion.sl = provider->read_sl ? provider->read_sl(cq) : 0;
    completion.dlid_path_bits = provider->read_dlid_path_bits ? provider->read_dlid_path_bits(cq) : 0;
    return completion;
}

/*
 * While QPs are tracked, we may want the provider's next completion when the program would not have asked for it. That
 * is done with a new poll, since rdma-core 44's Soft-RoCE damages a CQ whose poll ends after ibv_next_poll() found
 * nothing.
 */
static int poll_provider(struct lh_boost_cq *own, struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    if (own->ex.provider_started && own->tracked == 0)
        return own->ex.provider.next_poll(cq);
    int result;
    do {
        if (own->ex.provider_started)
            own->ex.provider.end_poll(cq);
        result = own->ex.provider.start_poll(cq, attr);
        own->ex.provider_started = result == 0;
    } while (result == 0 && cq->wr_id == (uintptr_t)&lh_ours);
    return result;
}

static int move_on(struct lh_boost_cq *own, struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    struct ibv_wc *current = &own->ex.current;
    while (!(own->ex.is_queued = lh_boost_cq_take(own, 1, current) == 1)) {
        int result = poll_provider(own, cq, attr);
        if (result != 0)
            return result;
        if (own->queued != 0) {
            *current = read_all(&own->ex.provider, cq);
            if (lh_boost_cq_put_back(own, 1, current))
                continue;
        }
        *current =
            (struct ibv_wc){.wr_id = cq->wr_id, .status = cq->status, .qp_num = own->ex.provider.read_qp_num(cq)};
        if (current->status == IBV_WC_SUCCESS) {
            current->opcode = own->ex.provider.read_opcode(cq);
            current->byte_len = own->ex.provider.read_byte_len(cq);
        }
        break;
    }
    lh_boost_cq_deliver(own, current);
    cq->wr_id = current->wr_id;
    cq->status = current->status;
    return 0;
}

static void end_poll(struct ibv_cq_ex *cq)
{
    struct lh_boost_cq *own = own_of(cq);
    if (own->ex.provider_started)
        own->ex.provider.end_poll(cq);
    pthread_mutex_unlock(&own->polling);
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    struct lh_boost_cq *own = own_of(cq);
    pthread_mutex_lock(&own->polling);
    atomic_store_explicit(&own->polled, true, memory_order_relaxed);
    own->ex.provider_started = false;
    int result = move_on(own, cq, attr);
    if (result != 0)
        end_poll(cq);
    return result;
}

static int next_poll(struct ibv_cq_ex *cq)
{
    return move_on(own_of(cq), cq, &(struct ibv_poll_cq_attr){0});
}

static uint32_t read_byte_len(struct ibv_cq_ex *cq)
{
    return own_of(cq)->ex.current.byte_len;
}

#define READER(type, field)                                                                                            \
    static type read_##field(struct ibv_cq_ex *cq)                                                                     \
    {                                                                                                                  \
        const struct lh_boost_cq *own = own_of(cq);                                                                    \
        return own->ex.is_queued ? own->ex.current.field : own->ex.provider.read_##field(cq);                          \
    }

READER(enum ibv_wc_opcode, opcode)
READER(uint32_t, vendor_err)
READER(__be32, imm_data)
READER(uint32_t, qp_num)
READER(uint32_t, src_qp)
READER(unsigned, wc_flags)
READER(uint32_t, slid)
READER(uint8_t, sl)
READER(uint8_t, dlid_path_bits)

#define HOOK(table, name) (own->ex.provider.name = (table).name, (table).name = (table).name ? (name) : NULL)

void lh_boost_cq(struct lh_hooked_cq *hooked, struct ibv_cq_ex *cq)
{
    struct lh_boost_cq *own = lh_boost_settings() ? lh_boost_cq_make(ibv_cq_ex_to_cq(cq)) : NULL;
    if (!own)
        return;
    own->ex.has_other_fields = cq->read_completion_ts || cq->read_completion_wallclock_ns || cq->read_cvlan ||
                               cq->read_flow_tag || cq->read_tm_info;
    HOOK(hooked->below, start_poll);
    HOOK(hooked->below, next_poll);
    HOOK(*cq, end_poll);
    HOOK(*cq, read_opcode);
    HOOK(*cq, read_vendor_err);
    HOOK(*cq, read_byte_len);
    HOOK(*cq, read_imm_data);
    HOOK(*cq, read_qp_num);
    HOOK(*cq, read_src_qp);
    HOOK(*cq, read_wc_flags);
    HOOK(*cq, read_slid);
    HOOK(*cq, read_sl);
    HOOK(*cq, read_dlid_path_bits);
}
