/*
 * Where preload/intercept hands the program's objects to `boost`, which takes its place below the recorder's hooks.
 * Under `watch` each of these does nothing but call what it was given.
 *
 * Locks are taken in this order: a CQ's `polling`, a QP's `batch.lock`, a QP's `lock`, then any one other.
 */
#pragma once

#include "preload/intercept/objects.h"

/* NULL under `watch`. */
const struct lh_boost_settings *lh_boost_settings(void);

/* These two make no verbs call. */
void lh_boost_context(struct lh_hooked_context *hooked, struct ibv_context *context);
void lh_boost_cq(struct lh_hooked_cq *hooked, struct ibv_cq_ex *cq);

/* The entries to make a CQ with, for a program that asked for `asked`. */
int lh_boost_cq_entries(struct ibv_context *context, int asked);

/* For an extended CQ that could not be hooked. Gives it back; it may be NULL. */
struct ibv_cq_ex *lh_boost_unseen_cq(struct ibv_cq_ex *cq);
int lh_boost_destroy_cq(struct ibv_cq *cq, __typeof__(ibv_destroy_cq) *destroy);

/* `in_reach` is false if the program can post to it in a way that we do not see. */
void lh_boost_qp(struct lh_hooked_qp *hooked, struct ibv_qp *qp, bool in_reach);

/* Modifies the QP with `modify`, perhaps with other timers, which it then leaves in `attr`. */
int lh_boost_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, __typeof__(ibv_modify_qp) *modify);

/* Call it after the recorder has heard of a modification. */
void lh_boost_qp_modified(struct lh_hooked_qp *hooked, struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask);

/* Call it before the program hears that the QP is in error. */
void lh_boost_qp_failed(struct ibv_qp *qp);

/* Call it before the QP is destroyed. */
void lh_boost_qp_ends(struct ibv_qp *qp);

/* The same for all the QPs of a device that is about to be closed. */
void lh_boost_context_ends(const struct ibv_context *context);

bool lh_boost_may_stripe(const struct ibv_qp *qp);

/* Gets an event with `get`, and passes over those of our own objects. */
int lh_boost_get_async_event(struct ibv_context *context, struct ibv_async_event *event,
                             __typeof__(ibv_get_async_event) *get);

/* Gives `mr` back, which may be NULL. `is_virtual` says that it is reached by the addresses that it has in the process.
 */
struct ibv_mr *lh_boost_region(struct ibv_mr *mr, bool is_virtual);
void lh_boost_region_ends(const struct ibv_mr *mr);
