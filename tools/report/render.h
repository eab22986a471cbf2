/* Writes a document, through its view, in each form. The caller checks the stream for errors. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "core/base/error.h"
#include "tools/report/view.h"

/* Fits the terminal's width, and uses colour and Unicode only if `out` is a terminal that has them. */
bool lh_render_text(FILE *out, const json_t *document, const struct lh_view *view, struct lh_error *err);

bool lh_render_html(FILE *out, const json_t *document, const struct lh_view *view, struct lh_error *err);

/* `table` is the path of an array of rows in the document, or NULL for the view's first. */
bool lh_render_csv(FILE *out, const json_t *document, const struct lh_view *view, const char *table,
                   struct lh_error *err);

bool lh_render_prometheus(FILE *out, const json_t *document, const struct lh_view *view, struct lh_error *err);
