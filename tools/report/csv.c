/* CSV as RFC 4180 has it, but for bare line feeds: the keys, then the rows, with every number in its key's unit. */
#include <string.h>

#include "core/base/numbers.h"
#include "tools/report/character.h"
#include "tools/report/render.h"
#include "tools/report/value.h"
#include "tools/report/wording.h"

enum { COLUMNS_MAX = 512, DEPTH_MAX = 4 };

/* An apostrophe keeps a spreadsheet from running the text as a formula. */
static void put_text(FILE *out, const char *text)
{
    const char *first = text + strspn(text, " "), *quote = strpbrk(text, "\",;") ? "\"" : "";
    fprintf(out, "%s%s", quote, *first && strchr("=+-@", *first) ? "'" : "");
    for (; *text; text += lh_character_put(out, text))
        if (*text == '"')
            fputc('"', out);
    fputs(quote, out);
}

static void put_cell(FILE *out, const json_t *value)
{
    if (json_is_integer(value))
        fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        fprintf(out, "%.15g", json_real_value(value));
    else if (json_is_boolean(value))
        fputs(json_is_true(value) ? "true" : "false", out);
    else if (json_is_string(value))
        put_text(out, json_string_value(value));
    else if (json_array_size(value) > 0)
        put_text(out, lh_phrase_value(value, NULL, NULL).text);
}

static bool is_rows(const json_t *value)
{
    return json_is_object(json_array_get(value, 0));
}

/* Adds to the set `paths` the path of each plain value under `value`, or with `tables` of each array of rows. */
static bool collect(json_t *paths, json_t *value, const char *path, bool tables, int depth)
{
    if (path && is_rows(value) && !tables)
        return true;
    if (path && is_rows(value))
        return json_object_set_new(paths, path, json_true()) == 0;
    if (!json_is_object(value))
        return !path || tables || json_object_size(paths) >= COLUMNS_MAX ||
               json_object_set_new(paths, path, json_true()) == 0;
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member) {
        char longer[128];
        int length = snprintf(longer, sizeof longer, "%s%s%s", path ? path : "", path ? "." : "", key);
        if (length < (int)sizeof longer && depth < DEPTH_MAX && !collect(paths, member, longer, tables, depth + 1))
            return false;
    }
    return true;
}

static const struct lh_block *find_table(const json_t *document, const struct lh_view *view, const char *at)
{
    for (const struct lh_block *block = view->blocks; block && block->kind != LH_BLOCK_END; block++)
        if (block->kind == LH_BLOCK_TABLE && (at ? strcmp(block->at, at) == 0 : lh_block_has_data(document, block)))
            return block;
    return NULL;
}

/* Those of the view, so that they do not depend on the data; or, for rows that it has no table of, all there are. */
static json_t *columns_of(const json_t *rows, const struct lh_block *block)
{
    json_t *columns = json_object();
    bool done = columns != NULL;
    for (const struct lh_field *field = block ? block->fields : NULL; done && field && field->key; field++)
        done = json_object_set_new(columns, field->key, json_true()) == 0;
    if (done && block && block->mark)
        done = json_object_set_new(columns, block->mark, json_true()) == 0;
    for (size_t i = 0; done && !block && i < json_array_size(rows); i++)
        done = collect(columns, json_array_get(rows, i), NULL, false, 0);
    if (done)
        return columns;
    json_decref(columns);
    return NULL;
}

/* With no row, puts the keys. A simulated result says so in the first column of every row. */
static void put_row(FILE *out, json_t *columns, const json_t *row, bool simulated)
{
    const char *key, *separator = simulated ? "," : "";
    json_t *unused;
    if (simulated)
        fputs(row ? "true" : "simulated", out);
    json_object_foreach (columns, key, unused) {
        fputs(separator, out);
        if (row)
            put_cell(out, lh_value_at(row, key));
        else
            put_text(out, key);
        separator = ",";
    }
    fputc('\n', out);
}

static bool put_rows(FILE *out, const json_t *rows, const struct lh_block *block, bool simulated, struct lh_error *err)
{
    json_t *columns = columns_of(rows, block);
    if (!columns)
        return lh_fail_memory(err);
    if (simulated)
        json_object_del(columns, "simulated");
    put_row(out, columns, NULL, simulated);
    for (size_t i = 0; i < json_array_size(rows); i++)
        put_row(out, columns, json_array_get(rows, i), simulated);
    json_decref(columns);
    return true;
}

static bool no_such_table(const json_t *document, const char *table, struct lh_error *err)
{
    json_t *tables = json_object(), *unused;
    if (!tables || !collect(tables, lh_value_at(document, NULL), NULL, true, 0)) {
        json_decref(tables);
        return lh_fail_memory(err);
    }
    lh_error_set(err, "leave out --table", "this result has no table '%s'", table);
    const char *path, *joint = ", or choose from: ";
    json_object_foreach (tables, path, unused) {
        lh_error_advise(err, "%s%s%s", err->remedy, joint, path);
        joint = ", ";
    }
    json_decref(tables);
    return false;
}

bool lh_render_csv(FILE *out, const json_t *document, const struct lh_view *view, const char *table,
                   struct lh_error *err)
{
    const struct lh_block *block = find_table(document, view, table);
    bool simulated = lh_value_simulated(document);
    if (block || table) {
        const json_t *rows = lh_value_at(document, block ? block->at : table);
        return block || is_rows(rows) || (json_is_array(rows) && json_array_size(rows) == 0)
                   ? put_rows(out, rows, block, simulated, err)
                   : no_such_table(document, table, err);
    }
    json_t *rows = json_pack("[O]", lh_value_at(document, NULL)); /* a result with no table is one row */
    bool done = rows ? put_rows(out, rows, NULL, simulated, err) : lh_fail_memory(err);
    json_decref(rows);
    return done;
}
