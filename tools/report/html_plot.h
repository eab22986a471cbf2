/* A plot as inline SVG. It is whole without the page's script, which only adds zoom and hover. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "core/base/error.h"
#include "tools/report/view.h"

enum { LH_HTML_COLOURS = 8 }; /* the classes c0 to c7 of report.css */

/* Draws about `most_points`. Writes nothing if the document has too little to draw. */
bool lh_html_plot(FILE *out, const json_t *document, const struct lh_block *block, size_t most_points,
                  struct lh_error *err);
