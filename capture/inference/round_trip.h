/* Which half-loops can be trusted to be the bare path's, and what they say of the round trip and the tap. */
#pragma once

#include "capture/inference/loop.h"
#include "capture/inference/pace.h"

/* Each keeps the least that the flow has shown, and that is not likely to be chance. */
void lh_account_note_downstream(struct lh_account *account, const struct lh_trace *trace, const struct lh_pace *pace);
void lh_account_note_upstream(struct lh_account *account, const struct lh_trace *trace, const struct lh_loop *loop,
                              const struct lh_pace *pace);

/* Notes on the flow's route what its stops show of the upstream half-loop, for the flows that never stop. */
bool lh_infer_for_route(struct lh_trace *trace, const struct lh_flow *flow);

enum lh_tap lh_account_tap(const struct lh_account *account, const struct lh_flow *flow);

/* Without queueing. Unknown if the tap may see only a part of it. */
double lh_account_rtt_ns(const struct lh_account *account, const struct lh_flow *flow);
