/* A small plot in the terminal. */
#pragma once

#include <jansson.h>

#include "core/base/error.h"
#include "tools/report/terminal.h"
#include "tools/report/view.h"

/* Writes nothing if the document has too little to draw. */
bool lh_text_plot(struct lh_terminal *terminal, const json_t *document, const struct lh_block *block,
                  struct lh_error *err);
