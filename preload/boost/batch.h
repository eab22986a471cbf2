/* ibv_wr_*() under `boost`. A batch is gathered, and at its end given to the provider as it was, or held. */
#pragma once

#include "preload/boost/qp.h"

/* Takes its place below the recorder's hooks, wherever it does not have it. The QP need not be an extended one. */
void lh_batch_hook(struct lh_boost_qp *qp, struct lh_hooked_qp *hooked);
