/* One page that loads nothing: the verdict, the lesser findings, then the view's blocks. */
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "tools/report/html_plot.h"
#include "tools/report/markup.h"
#include "tools/report/matrix.h"
#include "tools/report/render.h"
#include "tools/report/value.h"
#include "tools/report/wording.h"

extern const char lh_report_css[], lh_report_js[];

enum { PAGE_MAX_BYTES = 1900000, ROWS_AT_FIRST = 1024, POINTS_PER_ROW = 16, ROWS_UNFOLDED = 16, ROWS_UNBOXED = 40 };

struct page {
    FILE *out;
    const json_t *document;
    struct lh_headline headline;
    size_t most_rows; /* of any list; it is halved until the page is small enough */
};

static size_t rows_shown(const struct page *page, const json_t *rows)
{
    return LH_MIN(json_array_size(rows), page->most_rows);
}

static void put_rest(const struct page *page, const json_t *rows)
{
    if (json_array_size(rows) > page->most_rows)
        fprintf(page->out, "<p class=\"faint\">The first %zu of %s. The JSON result has them all.</p>\n",
                page->most_rows, lh_format_count((double)json_array_size(rows)).text);
}

static void put_evidence(const struct page *page, json_t *evidence)
{
    if (json_object_size(evidence) == 0)
        return;
    fputs("<dl class=\"figures\">", page->out);
    size_t count = 0;
    const char *key;
    json_t *value;
    json_object_foreach (evidence, key, value) {
        if (count++ == page->most_rows)
            break;
        fputs("<div>", page->out);
        lh_markup_element(page->out, "dt", NULL, lh_phrase_key(key).text);
        lh_markup_element(page->out, "dd", NULL, lh_phrase_amount(key, value).text);
        fputs("</div>", page->out);
    }
    fputs("</dl>\n", page->out);
}

static void put_remedy(const struct page *page, const json_t *remedy)
{
    fputs("<li><p>", page->out);
    lh_markup_text(page->out, lh_value_text(remedy, "summary"));
    fputc(' ', page->out);
    lh_markup_element(page->out, "span", lh_value_present(remedy, "goodput_bps") ? "promise" : "faint",
                      lh_phrase_promise(remedy).text);
    fputs("</p>", page->out);
    const json_t *lines = lh_value_at(remedy, "lines");
    for (size_t i = 0; i < rows_shown(page, lines); i++) {
        fputs(i == 0 ? "<pre>" : "\n", page->out);
        lh_markup_text(page->out, json_string_value(json_array_get(lines, i)));
    }
    fputs(json_array_size(lines) ? "</pre></li>\n" : "</li>\n", page->out);
}

/* All but its summary. */
static void put_finding(const struct page *page, const json_t *finding)
{
    put_evidence(page, lh_value_at(finding, "evidence"));
    lh_markup_element(page->out, "p", "detail", lh_value_text(finding, "detail"));
    const json_t *remedies = lh_value_at(finding, "remedies");
    if (json_array_size(remedies) > 0) {
        fputs("<h3>What to try</h3><ol>\n", page->out);
        for (size_t i = 0; i < rows_shown(page, remedies); i++)
            put_remedy(page, json_array_get(remedies, i));
        fputs("</ol>\n", page->out);
    }
    if (lh_value_text(finding, "will_not_help")) {
        fputs("<h3>What will not help</h3>", page->out);
        lh_markup_element(page->out, "p", NULL, lh_value_text(finding, "will_not_help"));
    }
}

static void put_badge(FILE *out, const json_t *finding)
{
    static const char *const classes[] = {
        [LH_SEVERITY_INFO] = "badge", [LH_SEVERITY_WARNING] = "badge warning", [LH_SEVERITY_ERROR] = "badge error"};
    lh_markup_element(out, "span", classes[lh_value_severity(finding)], lh_value_text(finding, "id"));
}

/* The host or the files that the result is about. */
static struct lh_phrase subject_of(const json_t *document)
{
    static const char *const paths[] = {"host", "host.name", "file", "capture.files", "capture.file"};
    for (size_t i = 0; i < LH_COUNT_OF(paths); i++)
        if (lh_value_text(document, paths[i]) || lh_value_text(lh_value_at(document, paths[i]), "0"))
            return lh_phrase_value(document, NULL, paths[i]);
    return (struct lh_phrase){""};
}

static void put_verdict(const struct page *page)
{
    FILE *out = page->out;
    const struct lh_headline *headline = &page->headline;
    fputs("<header><p class=\"origin\"><b>longhaul ", out);
    lh_markup_text(out, lh_value_text(page->document, "command"));
    fputs("</b>", out);
    lh_markup_element(out, "span", NULL, subject_of(page->document).text);
    put_badge(out, headline->verdict);
    if (headline->confidence) {
        fputs("<span class=\"mark\">", out);
        lh_markup_text(out, headline->confidence);
        fputs(" confidence</span>", out);
    }
    lh_markup_element(out, "time", NULL, lh_value_text(page->document, "time"));
    fputs("</p>\n", out);
    lh_markup_element(out, "p", "simulated", lh_value_simulated(page->document) ? LH_SIMULATED_NOTICE : NULL);
    lh_markup_element(out, "p", headline->passed ? "outcome pass" : "outcome fail", headline->outcome);
    lh_markup_element(out, "h1", NULL, headline->summary);
    lh_markup_element(out, "p", "claim", headline->claim);
    put_finding(page, headline->verdict);
    fputs("</header>\n", out);
}

static void put_lesser_findings(const struct page *page)
{
    size_t position = 0;
    const json_t *finding = lh_value_next_finding(page->document, page->headline.verdict, &position);
    if (!finding)
        return;
    const char *title = page->headline.outcome ? "Findings" : page->headline.verdict ? "Also found" : "Newly found";
    fprintf(page->out, "<section><h2>%s</h2>\n", title);
    for (size_t shown = page->headline.verdict != NULL; finding && shown < page->most_rows; shown++) {
        fputs("<details class=\"finding\"><summary>", page->out);
        put_badge(page->out, finding);
        lh_markup_element(page->out, "span", NULL, lh_value_text(finding, "summary"));
        fputs("</summary>", page->out);
        put_finding(page, finding);
        fputs("</details>\n", page->out);
        finding = lh_value_next_finding(page->document, page->headline.verdict, &position);
    }
    put_rest(page, lh_value_at(page->document, "findings"));
    fputs("</section>\n", page->out);
}

static void put_facts(FILE *out, const json_t *object, const struct lh_block *block)
{
    fputs("<dl class=\"facts\">", out);
    for (const struct lh_field *field = block->fields; field->key; field++) {
        if (!lh_value_present(object, field->key))
            continue;
        fputs("<div>", out);
        lh_markup_element(out, "dt", NULL, lh_field_label(field));
        lh_markup_element(out, "dd", field->command ? "command" : NULL, lh_phrase_field(object, block, field).text);
        fputs("</div>", out);
    }
    fputs("</dl>", out);
}

static void put_shares(FILE *out, const json_t *object)
{
    struct lh_share shares[LH_SHARES_MAX];
    size_t count = lh_shares_of(object, shares);
    fputs("<div class=\"shares\">", out);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "<i class=\"c%zu\" style=\"width:%.2f%%\"></i>", i % LH_HTML_COLOURS, 100 * shares[i].fraction);
    fputs("</div><ul class=\"legend\">", out);
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "<li><i class=\"bars c%zu\"></i>", i % LH_HTML_COLOURS);
        lh_markup_text(out, lh_phrase_key(shares[i].name).text);
        fprintf(out, " <b>%s</b></li>", lh_format_fraction(shares[i].fraction).text);
    }
    fputs("</ul>", out);
}

enum { COLUMNS_MAX = 64, PROSE_BYTES = 32 };

struct table {
    const struct lh_block *block;
    size_t column_count;
    const struct lh_field *fields[COLUMNS_MAX];
    const char *classes[COLUMNS_MAX];
    double bar_max;
    bool marked;
};

static void put_row(FILE *out, const struct table *table, const json_t *row)
{
    const struct lh_block *block = table->block;
    const json_t *passed = block->passed ? lh_value_at(row, block->passed) : NULL;
    fputs(!passed ? "<tr>" : json_is_true(passed) ? "<tr class=\"pass\">" : "<tr class=\"fail\">", out);
    for (size_t i = 0; i < table->column_count; i++) {
        struct lh_phrase cell = lh_phrase_cell(row, block, table->fields[i]->key);
        lh_markup_element(out, "td", strlen(cell.text) > PROSE_BYTES ? "prose" : table->classes[i], cell.text);
    }
    if (table->bar_max > 0)
        fprintf(out, "<td class=\"bar\"><i style=\"width:%.1f%%\"></i></td>",
                fmax(lh_value_number(row, block->bar) / table->bar_max, 0) * 100);
    if (table->marked) {
        fputs("<td class=\"mark\">", out);
        lh_markup_text(out, lh_value_text(row, block->mark));
        fputs("</td>", out);
    }
    fputs("</tr>\n", out);
}

static void put_table(const struct page *page, const json_t *rows, const struct lh_block *block)
{
    struct table table = {.block = block,
                          .bar_max = block->bar ? lh_rows_max(rows, block->bar) : 0,
                          .marked = block->mark && lh_rows_have(rows, block->mark)};
    bool folded = block->detail && json_array_size(rows) > ROWS_UNFOLDED;
    if (folded)
        fprintf(page->out, "<details class=\"rows\"><summary>%s rows</summary>",
                lh_format_count((double)json_array_size(rows)).text);
    fprintf(page->out, "<div class=\"scroll%s\"><table><thead><tr>",
            json_array_size(rows) > ROWS_UNBOXED ? " long" : "");
    for (const struct lh_field *field = block->fields; field->key && table.column_count < COLUMNS_MAX; field++) {
        if (!lh_rows_have(rows, field->key))
            continue;
        const char *class = lh_rows_are_numbers(rows, field->key) ? "n" : NULL;
        table.fields[table.column_count] = field;
        table.classes[table.column_count++] = class;
        lh_markup_element(page->out, "th", class, lh_field_label(field));
    }
    fprintf(page->out, "%s%s</tr></thead><tbody>\n", table.bar_max > 0 ? "<th></th>" : "",
            table.marked ? "<th></th>" : "");
    for (size_t i = 0; i < rows_shown(page, rows); i++)
        put_row(page->out, &table, json_array_get(rows, i));
    fputs("</tbody></table></div>", page->out);
    put_rest(page, rows);
    fputs(folded ? "</details>" : "", page->out);
}

static bool put_block(const struct page *page, const struct lh_block *block, struct lh_error *err)
{
    if (block->kind == LH_BLOCK_PLOT)
        return lh_html_plot(page->out, page->document, block, page->most_rows * POINTS_PER_ROW, err);
    if (block->kind == LH_BLOCK_MATRIX)
        return lh_html_matrix(page->out, page->document, block, page->most_rows * POINTS_PER_ROW, err);
    if (!lh_block_has_data(page->document, block))
        return true;
    const json_t *data = lh_value_at(page->document, block->at);
    fputs("<section>", page->out);
    lh_markup_element(page->out, "h2", NULL, block->title);
    if (block->kind == LH_BLOCK_FACTS)
        put_facts(page->out, data, block);
    else if (block->kind == LH_BLOCK_TABLE)
        put_table(page, data, block);
    else
        put_shares(page->out, data);
    fputs("</section>\n", page->out);
    return true;
}

static bool put_blocks(const struct page *page, const struct lh_block *blocks, size_t first, size_t end,
                       struct lh_error *err)
{
    for (size_t i = first; blocks && i < end && blocks[i].kind != LH_BLOCK_END; i++)
        if (!put_block(page, &blocks[i], err))
            return false;
    return true;
}

static bool put_page(const struct page *page, const struct lh_view *view, struct lh_error *err)
{
    FILE *out = page->out;
    fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" "
          "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>longhaul: ",
          out);
    fputs(lh_value_simulated(page->document) ? "(simulated) " : "", out);
    if (page->headline.outcome)
        fprintf(out, "%s. ", page->headline.outcome);
    lh_markup_text(out, page->headline.summary);
    fprintf(out, "</title>\n<style>\n%s</style></head><body><main>\n", lh_report_css);
    put_verdict(page);
    if (!put_blocks(page, view->blocks, 0, view->leading_blocks, err))
        return false;
    fputs(view->leading_blocks ? "<hr class=\"detail-follows\">\n" : "", out);
    put_lesser_findings(page);
    if (!put_blocks(page, view->blocks, view->leading_blocks, SIZE_MAX, err))
        return false;
    fputs("<footer>Made by longhaul ", out);
    lh_markup_text(out, lh_value_text(page->document, "version"));
    fprintf(out, "</footer></main>\n<script>\n%s</script></body></html>\n", lh_report_js);
    return true;
}

bool lh_render_html(FILE *out, const json_t *document, const struct lh_view *view, struct lh_error *err)
{
    for (size_t most_rows = ROWS_AT_FIRST;; most_rows /= 2) {
        char *text = NULL;
        size_t size_bytes = 0;
        const struct page page = {open_memstream(&text, &size_bytes), document, lh_value_headline(document, view),
                                  most_rows};
        if (!page.out)
            return lh_fail_memory(err);
        bool done = put_page(&page, view, err) && (!ferror(page.out) || lh_fail_memory(err));
        if (fclose(page.out) != 0)
            done = lh_fail_memory(err);
        bool fits = size_bytes <= PAGE_MAX_BYTES || most_rows == 1;
        if (done && fits)
            fwrite(text, 1, size_bytes, out);
        free(text);
        if (!done || fits)
            return done;
    }
}
