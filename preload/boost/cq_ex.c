/* ibv_start_poll() and its kin under `boost`. */
#include "preload/boost/cq_state.h"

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

static void read_others(struct lh_boost_cq *own, struct ibv_cq_ex *cq)
{
    const struct ibv_cq_ex *provider = &own->ex.provider;
#define READ_OTHER(field) (own->ex.others.field = provider->read_##field ? provider->read_##field(cq) : 0)
    READ_OTHER(completion_ts);
    READ_OTHER(completion_wallclock_ns);
    READ_OTHER(flow_tag);
    READ_OTHER(cvlan);
    if (provider->read_tm_info)
        provider->read_tm_info(cq, &own->ex.others.tm_info);
}

/*
 * A completion that goes through us is copied, and the provider's poll is ended at once. That poll holds the CQ's lock,
 * which mlx5 also takes to post to a full queue, and so under a QP's lock.
 */
static int poll_provider(struct lh_boost_cq *own, struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    const struct ibv_cq_ex *provider = &own->ex.provider;
    int result = own->ex.provider_started ? provider->next_poll(cq) : provider->start_poll(cq, attr);
    if (result != 0)
        return result;
    own->ex.is_copied = lh_boost_cq_is_tracked(own);
    own->ex.provider_started = !own->ex.is_copied;
    if (own->ex.is_copied) {
        own->ex.current = read_all(provider, cq);
        if (own->ex.has_other_fields)
            read_others(own, cq);
        provider->end_poll(cq);
    }
    return 0;
}

static int move_on(struct lh_boost_cq *own, struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    struct ibv_wc *current = &own->ex.current;
    for (bool shown = false; !shown;) {
        if (own->ex.provider_started || lh_boost_cq_take(own, 1, current) == 0) {
            int result = poll_provider(own, cq, attr);
            if (result != 0 || !own->ex.is_copied)
                return result;
            if (lh_boost_cq_drops(own, current->wr_id) || lh_boost_cq_put_back(own, 1, current))
                continue;
        }
        shown = lh_boost_cq_deliver(own, 1, current) == 1;
    }
    own->ex.is_copied = true;
    cq->wr_id = current->wr_id;
    cq->status = current->status;
    return 0;
}

static void end_poll(struct ibv_cq_ex *cq)
{
    struct lh_boost_cq *own = own_of(cq);
    if (own->ex.provider_started)
        own->ex.provider.end_poll(cq);
    lh_boost_cq_end_poll(own);
    pthread_mutex_unlock(&own->polling);
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    struct lh_boost_cq *own = own_of(cq);
    pthread_mutex_lock(&own->polling);
    lh_boost_cq_start_poll(own);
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

#define READER(type, copy, field)                                                                                      \
    static type read_##field(struct ibv_cq_ex *cq)                                                                     \
    {                                                                                                                  \
        const struct lh_boost_cq *own = own_of(cq);                                                                    \
        return own->ex.is_copied ? own->ex.copy.field : own->ex.provider.read_##field(cq);                             \
    }

READER(enum ibv_wc_opcode, current, opcode)
READER(uint32_t, current, vendor_err)
READER(uint32_t, current, byte_len)
READER(__be32, current, imm_data)
READER(uint32_t, current, qp_num)
READER(uint32_t, current, src_qp)
READER(unsigned, current, wc_flags)
READER(uint32_t, current, slid)
READER(uint8_t, current, sl)
READER(uint8_t, current, dlid_path_bits)
READER(uint64_t, others, completion_ts)
READER(uint64_t, others, completion_wallclock_ns)
READER(uint32_t, others, flow_tag)
READER(uint16_t, others, cvlan)

static void read_tm_info(struct ibv_cq_ex *cq, struct ibv_wc_tm_info *tm_info)
{
    const struct lh_boost_cq *own = own_of(cq);
    if (own->ex.is_copied)
        *tm_info = own->ex.others.tm_info;
    else
        own->ex.provider.read_tm_info(cq, tm_info);
}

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
    HOOK(*cq, read_completion_ts);
    HOOK(*cq, read_completion_wallclock_ns);
    HOOK(*cq, read_flow_tag);
    HOOK(*cq, read_cvlan);
    HOOK(*cq, read_tm_info);
}
