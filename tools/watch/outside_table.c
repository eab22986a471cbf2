#include "tools/watch/outside_table.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

#include "core/base/numbers.h"
#include "core/base/units.h"
#include "tools/cli/document.h"
#include "tools/report/render.h"
#include "tools/report/terminal.h"

/* The lines for the heading, the verdict and its remedy. */
enum { OTHER_LINES = 16, USUAL_LINES = 24 };

static const struct lh_field fields[] = {
    {"pid", "PID"},
    {"command", "Command"},
    {"peer", "Peer"},
    {"qps", "QPs"},
    {"goodput_bps", "Goodput"},
    {"rtt_ns", "RTT"},
    {"in_flight_packets", "In flight"},
    {"limit", "Limit"},
    {0},
};

static const struct lh_block blocks[] = {
    {LH_BLOCK_TABLE, NULL, "groups", fields, .terminal_rows_at = "rows"},
    {0},
};

static const struct lh_view view = {blocks};

void lh_watch_table_clear(FILE *out)
{
    fputs("\033[H\033[J", out);
}

static void put_verdict(FILE *out, const struct lh_finding *finding)
{
    struct lh_terminal terminal = lh_terminal_open(out);
    lh_terminal_end_line(&terminal);
    lh_terminal_wrap(&terminal, LH_STYLE_STRONG, finding->summary, 0);
    lh_terminal_end_line(&terminal);
    if (finding->remedy_count > 0) {
        lh_terminal_wrap(&terminal, LH_STYLE_PLAIN, finding->remedies[0].summary, 0);
        lh_terminal_end_line(&terminal);
    }
}

bool lh_watch_table_draw(FILE *out, const json_t *result, const struct lh_findings *findings, size_t qp_count,
                         int64_t elapsed_ns, struct lh_error *err)
{
    struct winsize size = {0};
    int lines = ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_row ? size.ws_row : USUAL_LINES;
    size_t busy = json_array_size(json_object_get(result, "qps"));
    json_t *document = LH_JSON_OBJECT(
        {"summary", json_sprintf("After %.0f s: %s busy of %s QPs. Ctrl-C gives the report.", (double)elapsed_ns / 1e9,
                                 lh_format_count((double)busy).text, lh_format_count((double)qp_count).text)},
        {"rows", json_integer(LH_MAX(lines - OTHER_LINES, 1))},
        {"groups", json_incref(json_object_get(result, "groups"))});
    if (!document || findings->out_of_memory) {
        json_decref(document);
        return lh_fail_memory(err);
    }
    lh_watch_table_clear(out);
    bool drawn = lh_render_text(out, document, &view, err);
    json_decref(document);
    if (drawn && findings->count > 0)
        put_verdict(out, findings->items[0]);
    return drawn && (fflush(out) == 0 || lh_fail(err, NULL, "cannot write to the terminal: %s", strerror(errno)));
}
