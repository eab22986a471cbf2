/* Turns the attributes that a program gave to verbs into the settings of a record. */
#pragma once

#include <infiniband/verbs.h>

#include "preload/record/records.h"

/* False for a type of QP that is not recorded: one whose completions may come out of order, or that posts nothing. */
bool lh_settings_of_qp(const struct ibv_qp *qp, const struct ibv_qp_cap *cap, struct lh_qp_settings *settings);

void lh_settings_modify(struct lh_qp_settings *settings, const struct ibv_qp_attr *attr, int mask);
