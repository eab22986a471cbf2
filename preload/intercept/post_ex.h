/* The hooks for ibv_wr_*(). */
#pragma once

#include "preload/intercept/objects.h"

/* Hooks whichever functions of `hooked->ex` are not hooked now. It may be NULL. */
void lh_post_ex_hook(struct lh_hooked_qp *hooked);
