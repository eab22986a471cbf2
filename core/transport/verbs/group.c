#include "core/transport/verbs/group.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "core/base/numbers.h"
#include "core/base/random.h"
#include "core/base/units.h"
#include "core/host/system.h"
#include "core/transport/verbs/cm.h"
#include "core/transport/verbs/data.h"
#include "core/wire/psn.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

/* For a call that pins memory, and has just failed and set errno. */
static bool fail_to_pin(const struct lh_verbs_group *group, const char *action, struct lh_error *err)
{
    int cause = lh_verbs_errno(errno);
    const struct lh_verbs_port *port = lh_verbs_port_of(group->base.port);
    double limit_bytes = lh_memlock_bytes();
    if ((cause == ENOMEM || cause == EPERM) && (double)port->pinned_bytes > limit_bytes) {
        uint64_t needed_kib = lh_divide_up(port->pinned_bytes, 1 << 20) << 10;
        lh_error_set(err, NULL, "cannot %s: the run pins about %s, and the memlock limit is %s", action,
                     lh_format_size((double)port->pinned_bytes).text, lh_format_size(limit_bytes).text);
        lh_error_advise(err,
                        "raise the limit with 'ulimit -l %llu' or more (LimitMEMLOCK= in a systemd unit), or lower "
                        "--size, --depth or --qps",
                        (unsigned long long)needed_kib);
        return false;
    }
    return lh_fail(err, "lower --size, --depth or --qps; 'ibv_devinfo -v' lists the device's limits",
                   "cannot %s on %s: %s", action, port->base.facts.device, strerror(cause));
}

static bool open_memory(struct lh_verbs_group *group, struct lh_error *err)
{
    const struct lh_group_settings *settings = &group->base.settings;
    size_t used_bytes = settings->buffer_bytes + LH_VERBS_SPARE_BYTES;
    size_t bytes = settings->hugepages ? lh_divide_up(used_bytes, HUGE_PAGE_BYTES) * HUGE_PAGE_BYTES : used_bytes;
    /* Fresh pages are zero, so the peer can read nothing that was ever this process's. */
    void *buffer = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | (settings->hugepages ? MAP_HUGETLB : 0), -1, 0);
    if (buffer == MAP_FAILED && settings->hugepages) {
        lh_error_set(err, NULL, "cannot map %s of huge pages: %s", lh_format_size((double)bytes).text, strerror(errno));
        lh_error_advise(err, "reserve some, with 'sysctl vm.nr_hugepages=%zu' for each thread, or drop --hugepages",
                        bytes / HUGE_PAGE_BYTES);
        return false;
    }
    if (buffer == MAP_FAILED)
        return lh_fail(err, "lower --size", "cannot map %s: %s", lh_format_size((double)bytes).text, strerror(errno));
    group->base.buffer = buffer;
    group->mapped_bytes = bytes;

    group->pd = ibv_alloc_pd(lh_verbs_port_of(group->base.port)->context);
    if (!group->pd)
        return fail_to_pin(group, "allocate a protection domain", err);
    /* Data is whole by its completion in either order, and none is read before that. A device may ignore the flag. */
    unsigned access = LH_VERBS_ACCESS | (settings->strict_ordering ? 0U : IBV_ACCESS_RELAXED_ORDERING);
    group->mr = ibv_reg_mr_iova2(group->pd, buffer, used_bytes, (uintptr_t)buffer, access);
    if (!group->mr)
        return fail_to_pin(group, "register memory", err);
    group->base.address.buffer = (uintptr_t)buffer;
    group->base.address.rkey = group->mr->rkey;
    return true;
}

static struct ibv_qp_cap capacity_of(const struct lh_verbs_group *group)
{
    const struct lh_group_settings *settings = &group->base.settings;
    return (struct ibv_qp_cap){.max_send_wr = lh_verbs_is_iwarp(group) ? 2 * settings->depth + 1 : settings->depth,
                               .max_recv_wr = LH_MAX(settings->receive_depth, 1),
                               .max_send_sge = 1,
                               .max_recv_sge = 1,
                               .max_inline_data = group->inline_bytes};
}

/* A QP that fails completes its unsignalled requests too. A queue that overflowed would lose the error itself. */
static bool open_completion_queue(struct lh_verbs_group *group, struct lh_error *err)
{
    struct ibv_context *context = group->pd->context;
    group->channel = ibv_create_comp_channel(context);
    if (!group->channel || fcntl(group->channel->fd, F_SETFL, O_NONBLOCK) != 0)
        return lh_fail(err, "raise ulimit -n", "cannot create a completion channel: %s", strerror(errno));
    struct ibv_qp_cap capacity = capacity_of(group);
    uint64_t requests = ((uint64_t)capacity.max_send_wr + capacity.max_recv_wr) * group->base.settings.qps;
    group->cq =
        ibv_create_cq(context, (int)LH_MIN(requests, group->base.port->facts.max_completions), NULL, group->channel, 0);
    return group->cq || fail_to_pin(group, "create a completion queue", err);
}

static struct ibv_qp *create_qp(const struct lh_verbs_group *group, uint32_t index)
{
    const struct lh_group_settings *settings = &group->base.settings;
    struct ibv_qp_init_attr attr = {
        .send_cq = group->cq,
        .recv_cq = group->cq,
        .qp_type = index < settings->uc_qps ? IBV_QPT_UC : IBV_QPT_RC,
        .cap = capacity_of(group),
    };
    return ibv_create_qp(group->pd, &attr);
}

static bool open_qp(struct lh_verbs_group *group, uint32_t index, struct lh_error *err)
{
    group->qps[index] = create_qp(group, index);
    if (!group->qps[index] && index == 0 && group->inline_bytes) {
        group->inline_bytes = 0; /* no verb tells how much a device can inline */
        group->qps[index] = create_qp(group, index);
    }
    if (!group->qps[index])
        return fail_to_pin(group, "create a QP", err);
    group->base.address.qps[index].qpn = group->qps[index]->qp_num;

    const struct lh_port_facts *facts = &group->base.port->facts;
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT, .port_num = (uint8_t)facts->port, .pkey_index = (uint16_t)facts->pkey_index};
    int mask = IBV_QP_STATE | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS | (lh_verbs_is_iwarp(group) ? 0 : IBV_QP_PKEY_INDEX);
    return lh_verbs_move_qp(group, index, &attr, mask, err);
}

static bool open_qps(struct lh_verbs_group *group, struct lh_error *err)
{
    uint32_t count = group->base.settings.qps;
    group->qps = calloc(count, sizeof(*group->qps));
    group->base.address.qps = calloc(count, sizeof(*group->base.address.qps));
    if (!group->qps || !group->base.address.qps)
        return lh_fail_memory(err);

    /* A QP number is soon used again, and the packets of its last connection may still be on the way. */
    struct lh_random random;
    if (getrandom(&random.state, sizeof(random.state), 0) < 0)
        return lh_fail(err, NULL, "cannot get random bytes: %s", strerror(errno));
    for (uint32_t i = 0; i < count; i++) {
        group->base.address.qps[i].psn = lh_random_next(&random) & LH_PSN_MAX;
        if (!open_qp(group, i, err))
            return false;
    }
    return true;
}

struct lh_group *lh_verbs_open_group(struct lh_port *port, const struct lh_group_settings *settings,
                                     struct lh_error *err)
{
    struct lh_verbs_group *group = calloc(1, sizeof(*group));
    if (!group) {
        lh_fail_memory(err);
        return NULL;
    }
    group->base = (struct lh_group){.port = port, .settings = *settings};
    group->inline_bytes = settings->inline_bytes;
    lh_verbs_port_of(port)->pinned_bytes += lh_group_memory_bytes(settings);
    if (!open_memory(group, err) || !open_completion_queue(group, err) || !open_qps(group, err)) {
        lh_verbs_close_group(&group->base);
        return NULL;
    }
    lh_verbs_link_chain(group);
    return &group->base;
}

void lh_verbs_close_group(struct lh_group *base)
{
    struct lh_verbs_group *group = lh_verbs_group_of(base);
    lh_cm_free(group->cm);
    for (uint32_t i = 0; group->qps && i < base->settings.qps && group->qps[i]; i++)
        ibv_destroy_qp(group->qps[i]);
    if (group->cq)
        ibv_destroy_cq(group->cq);
    if (group->channel)
        ibv_destroy_comp_channel(group->channel);
    if (group->mr)
        ibv_dereg_mr(group->mr);
    if (group->pd)
        ibv_dealloc_pd(group->pd);
    if (base->buffer)
        munmap(base->buffer, group->mapped_bytes);
    lh_verbs_port_of(base->port)->pinned_bytes -= lh_group_memory_bytes(&base->settings);
    free(base->address.qps);
    free(group->qps);
    free(group);
}

bool lh_verbs_move_qp(struct lh_verbs_group *group, uint32_t qp, struct ibv_qp_attr *attr, int mask,
                      struct lh_error *err)
{
    static const char *const states[] = {[IBV_QPS_INIT] = "INIT", [IBV_QPS_RTR] = "RTR", [IBV_QPS_RTS] = "RTS"};
    const struct lh_group_settings *settings = &group->base.settings;
    enum ibv_qp_state state = attr->qp_state;
    bool infiniband = group->base.port->facts.framing == LH_FRAMING_INFINIBAND;

    attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE | (qp < settings->uc_qps ? 0 : IBV_ACCESS_REMOTE_READ);
    attr->path_mtu = (enum ibv_mtu)(IBV_MTU_256 + lh_log2_up(settings->mtu / LH_MTU_MIN));
    attr->max_rd_atomic = attr->max_dest_rd_atomic = (uint8_t)settings->read_depth;
    attr->min_rnr_timer = (uint8_t)settings->rnr_timer;
    attr->timeout = (uint8_t)settings->ack_timeout;
    attr->retry_cnt = attr->rnr_retry = LH_VERBS_RETRIES;
    if (settings->tos)
        attr->ah_attr.grh.traffic_class = (uint8_t)settings->tos;
    /* Consecutive labels give consecutive UDP source ports, which even a plain XOR hash spreads. */
    if (settings->flow_label)
        attr->ah_attr.grh.flow_label = settings->flow_label;
    else if (!infiniband)
        attr->ah_attr.grh.flow_label = 1 + settings->first_qp + (qp < settings->data_qps ? qp : 0);
    if (settings->service_level)
        attr->ah_attr.sl = (uint8_t)settings->service_level;

    int cause = lh_verbs_errno(ibv_modify_qp(group->qps[qp], attr, mask));
    if (!infiniband && (cause == ETIMEDOUT || cause == ENETUNREACH || cause == EHOSTUNREACH))
        return lh_fail(err, "check that the far end's RDMA address answers a ping, or choose another with --gid-index",
                       "cannot find the next hop to the far end's GID: %s", strerror(cause));
    if (cause != 0)
        return lh_fail(err,
                       infiniband ? "check --sl and --pkey-index, and look at dmesg"
                                  : "check that both ends use GIDs of one kind ('longhaul doctor'), and look at dmesg",
                       "cannot move a QP to %s on %s: %s", states[state], group->base.port->facts.device,
                       strerror(cause));
    return true;
}

static struct ibv_ah_attr path_to(const struct lh_port_facts *own, const struct lh_port_address *peer)
{
    struct ibv_ah_attr path = {
        .dlid = (uint16_t)peer->lid,
        .port_num = (uint8_t)own->port,
        .grh = {.sgid_index = (uint8_t)own->gid_index, .hop_limit = LH_VERBS_HOP_LIMIT},
    };
    memcpy(path.grh.dgid.raw, peer->gid, sizeof(peer->gid));
    path.is_global = own->framing != LH_FRAMING_INFINIBAND || own->address.needs_grh || peer->needs_grh;
    return path;
}

static bool connect_qp(struct lh_verbs_group *group, uint32_t qp, const struct lh_port_address *peer,
                       const struct lh_qp_address *peer_qp, struct lh_error *err)
{
    int to_receive = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    int to_send = IBV_QP_STATE | IBV_QP_SQ_PSN;
    if (qp >= group->base.settings.uc_qps) {
        to_receive |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
        to_send |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    }
    struct ibv_qp_attr receive = {.qp_state = IBV_QPS_RTR,
                                  .dest_qp_num = peer_qp->qpn,
                                  .rq_psn = peer_qp->psn,
                                  .ah_attr = path_to(&group->base.port->facts, peer)};
    struct ibv_qp_attr send = {.qp_state = IBV_QPS_RTS, .sq_psn = group->base.address.qps[qp].psn};
    return lh_verbs_move_qp(group, qp, &receive, to_receive, err) && lh_verbs_move_qp(group, qp, &send, to_send, err);
}

bool lh_verbs_connect(struct lh_group *base, const struct lh_port_address *peer,
                      const struct lh_group_address *peer_group, struct lh_error *err)
{
    struct lh_verbs_group *group = lh_verbs_group_of(base);
    group->remote_buffer = peer_group->buffer;
    group->remote_rkey = peer_group->rkey;
    if (base->settings.by_cm)
        return lh_cm_begin(group, peer, peer_group, err);
    for (uint32_t qp = 0; qp < base->settings.qps; qp++)
        if (!connect_qp(group, qp, peer, &peer_group->qps[qp], err))
            return false;
    return true;
}
