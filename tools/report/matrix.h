/* A block's rows as a grid, by its first two fields, of the figure in its third. */
#pragma once

#include "tools/report/terminal.h"
#include "tools/report/value.h"

/* Left out unless it fits the width, and tells more than a list would. */
bool lh_text_matrix(struct lh_terminal *terminal, const json_t *document, const struct lh_block *block,
                    struct lh_error *err);

/* A heat map. Left out if the block has more rows than `most_cells`. */
bool lh_html_matrix(FILE *out, const json_t *document, const struct lh_block *block, size_t most_cells,
                    struct lh_error *err);
