/* Renders any JSON in every form, through the view of the command that it names, and pairs it with its "other". */
#include <stdint.h>
#include <stdlib.h>

#include "tools/report/figures.h"
#include "tools/report/render.h"
#include "tools/report/value.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void render(FILE *out, const struct lh_saved *result)
{
    const struct lh_view *view = result->command->view;
    struct lh_error err;
    lh_render_text(out, result->document, view, &err);
    lh_render_html(out, result->document, view, &err);
    lh_render_csv(out, result->document, view, lh_value_text(result->document, "table"), &err);
    lh_render_prometheus(out, result->document, view, &err);
    const struct lh_saved other = {"other", lh_value_at(result->document, "other"), result->command};
    json_decref(lh_figures_pair(&other, result));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *document = json_loadb((const char *)data, size, 0, NULL);
    const char *name = lh_value_text(document, "command");
    const struct lh_saved result = {"fuzz", document, name ? lh_command_find(name) : NULL};
    FILE *out = fopen("/dev/null", "we");
    if (!out)
        abort();
    if (result.command && result.command->view)
        render(out, &result);
    fclose(out);
    json_decref(document);
    return 0;
}
