/* The hooks for ibv_poll_cq(), ibv_start_poll(), ibv_next_poll() and ibv_req_notify_cq(). */
#pragma once

#include <infiniband/verbs.h>

int lh_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *completions);
int lh_start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
int lh_next_poll(struct ibv_cq_ex *cq);
int lh_req_notify_cq(struct ibv_cq *cq, int solicited_only);
