#include "preload/record/settings.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/base/numbers.h"

static const enum ibv_qp_type types[] = {
    [LH_QP_RC] = IBV_QPT_RC, [LH_QP_UC] = IBV_QPT_UC, [LH_QP_UD] = IBV_QPT_UD, [LH_QP_XRC] = IBV_QPT_XRC_SEND};

bool lh_settings_of_qp(const struct ibv_qp *qp, const struct ibv_qp_cap *cap, struct lh_qp_settings *settings)
{
    *settings = (struct lh_qp_settings){
        .pid = getpid(),
        .qp = qp->qp_num,
        .send_queue = cap->max_send_wr,
        .receive_queue = cap->max_recv_wr,
        .shared_receive_queue = qp->srq != NULL,
        .port = -1,
        .gid_index = -1,
        .peer_qp = -1,
        .peer_lid = -1,
        .mtu = -1,
        .ack_timeout = -1,
        .retry_count = -1,
        .rnr_retry = -1,
        .min_rnr_timer = -1,
        .read_depth = -1,
    };
    snprintf(settings->command, sizeof settings->command, "%s", program_invocation_short_name);
    snprintf(settings->device, sizeof settings->device, "%s", qp->context->device->name);
    while (settings->type < LH_COUNT_OF(types) && types[settings->type] != qp->qp_type)
        settings->type++;
    return settings->type < LH_COUNT_OF(types);
}

static void set_peer(struct lh_qp_settings *settings, const struct ibv_ah_attr *address)
{
    if (address->dlid != 0)
        settings->peer_lid = address->dlid;
    if (address->is_global) {
        memcpy(&settings->peer, address->grh.dgid.raw, sizeof settings->peer);
        settings->gid_index = address->grh.sgid_index;
    }
}

void lh_settings_modify(struct lh_qp_settings *settings, const struct ibv_qp_attr *attr, int mask)
{
    if (mask & IBV_QP_PORT)
        settings->port = attr->port_num;
    if (mask & IBV_QP_AV)
        set_peer(settings, &attr->ah_attr);
    if (mask & IBV_QP_DEST_QPN)
        settings->peer_qp = (int32_t)attr->dest_qp_num;
    if ((mask & IBV_QP_PATH_MTU) && attr->path_mtu >= IBV_MTU_256 && attr->path_mtu <= IBV_MTU_4096)
        settings->mtu = LH_MTU_MIN << (attr->path_mtu - IBV_MTU_256);
    if (mask & IBV_QP_TIMEOUT)
        settings->ack_timeout = attr->timeout;
    if (mask & IBV_QP_RETRY_CNT)
        settings->retry_count = attr->retry_cnt;
    if (mask & IBV_QP_RNR_RETRY)
        settings->rnr_retry = attr->rnr_retry;
    if (mask & IBV_QP_MIN_RNR_TIMER)
        settings->min_rnr_timer = attr->min_rnr_timer;
    if (mask & IBV_QP_MAX_QP_RD_ATOMIC)
        settings->read_depth = attr->max_rd_atomic;
    if (mask & IBV_QP_RATE_LIMIT)
        settings->rate_limit_kbps = attr->rate_limit;
}
