/* A view's blocks, in the terminal. */
#pragma once

#include <jansson.h>

#include "core/base/error.h"
#include "tools/report/terminal.h"
#include "tools/report/view.h"

/* Writes nothing if the document has no data for the block. */
bool lh_text_block(struct lh_terminal *terminal, const json_t *document, const struct lh_block *block,
                   struct lh_error *err);
