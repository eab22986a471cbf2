#include "tools/cli/publish.h"

#include <string.h>

#include "tools/cli/console.h"
#include "tools/cli/document.h"
#include "tools/cli/output_file.h"
#include "tools/report/render.h"

enum form { FORM_TEXT, FORM_JSON, FORM_CSV, FORM_PROMETHEUS, FORM_HTML };

struct named_files {
    size_t count;
    struct {
        const struct lh_option *option;
        const char *path;
    } files[LH_OPTIONS_MAX];
};

static struct named_files named_files(struct lh_call *call)
{
    struct lh_command_option options[LH_OPTIONS_MAX];
    size_t count = lh_command_options(call->command, options);
    struct named_files named = {0};
    for (size_t i = 0; i < count; i++) {
        const struct lh_option *option = options[i].option;
        if (option->type != LH_OPTION_INPUT && option->type != LH_OPTION_OUTPUT)
            continue;
        const char *path = NULL;
        memcpy(&path, (char *)lh_call_group_settings(call, &options[i]) + option->offset, sizeof path);
        named.files[named.count].option = option;
        named.files[named.count].path = path;
        named.count += path != NULL;
    }
    return named;
}

static bool overwrites(const char *output, const char *other)
{
    return lh_same_file(output, strcmp(other, "-") == 0 ? "/dev/stdin" : other);
}

static bool check_output(const struct lh_call *call, const struct named_files *named, size_t at, struct lh_error *err)
{
    const char *name = named->files[at].option->name;
    const char *path = named->files[at].path;
    if (strcmp(path, "-") == 0)
        return strcmp(name, "output") == 0 ||
               lh_fail(err, "give it a file's name", "--%s: standard output is taken by the result", name);
    for (size_t i = 0; call->command->operands_are_files && i < call->operand_count; i++)
        if (overwrites(path, call->operands[i]))
            return lh_fail(err, "give the output another name", "--%s would overwrite the input %s", name, path);
    for (size_t i = 0; i < named->count; i++)
        if (i != at && overwrites(path, named->files[i].path))
            return lh_fail(err, "give the output another name", "--%s would overwrite %s, the file of --%s", name, path,
                           named->files[i].option->name);
    return true;
}

bool lh_publish_check_usage(struct lh_call *call, struct lh_error *err)
{
    const struct lh_output_settings *output = &call->output;
    if (output->json + (output->csv || output->table) + output->prometheus > 1)
        return lh_fail(err, "keep one; or add --save FILE, and make the others from it with 'longhaul report'",
                       "only one of --json, --csv and --prometheus can be given");
    struct named_files named = named_files(call);
    for (size_t i = 0; i < named.count; i++)
        if (named.files[i].option->type == LH_OPTION_OUTPUT && !check_output(call, &named, i, err))
            return false;
    return true;
}

bool lh_publish_check_files(struct lh_call *call, struct lh_error *err)
{
    struct named_files named = named_files(call);
    for (size_t i = 0; i < named.count; i++)
        if (named.files[i].option->type == LH_OPTION_OUTPUT && strcmp(named.files[i].path, "-") != 0 &&
            !lh_output_file_check(named.files[i].path, err))
            return false;
    return true;
}

static bool render_json(FILE *out, const json_t *document, struct lh_error *err)
{
    /* Escaping all but ASCII keeps a C1 control in a name from reaching a terminal. */
    int status = json_dumpf(document, out, JSON_INDENT(1) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    fputc('\n', out);
    return status == 0 || ferror(out) || lh_fail_memory(err);
}

static bool render(FILE *out, const struct lh_call *call, enum form form, struct lh_error *err)
{
    switch (form) {
    case FORM_JSON:
        return render_json(out, call->result, err);
    case FORM_CSV:
        return lh_render_csv(out, call->result, call->view, call->output.table, err);
    case FORM_PROMETHEUS:
        return lh_render_prometheus(out, call->result, call->view, err);
    case FORM_HTML:
        return lh_render_html(out, call->result, call->view, err);
    case FORM_TEXT:
        break;
    }
    return lh_render_text(out, call->result, call->view, err);
}

static bool write_form(const struct lh_call *call, enum form form, const char *path, struct lh_error *err)
{
    struct lh_output_file file;
    if (!lh_output_file_open(&file, path, err))
        return false;
    if (render(file.stream, call, form, err) && (!lh_json_ran_out_of_memory() || lh_fail_memory(err)))
        return lh_output_file_commit(&file, err);
    lh_output_file_discard(&file);
    return false;
}

/* How the writing of all the forms went. A reader that left, and so wants no more, sets only `failed`. */
struct tally {
    bool written, failed, complained;
};

static void publish_form(const struct lh_call *call, enum form form, const char *path, struct tally *tally)
{
    struct lh_error err;
    if (write_form(call, form, path, &err)) {
        tally->written = true;
        return;
    }
    lh_console_error(&err);
    tally->failed = true;
    tally->complained |= err.cause[0] != '\0';
}

static enum form main_form(const struct lh_output_settings *output)
{
    if (output->json)
        return FORM_JSON;
    if (output->csv || output->table)
        return FORM_CSV;
    return output->prometheus ? FORM_PROMETHEUS : FORM_TEXT;
}

bool lh_publish(struct lh_call *call)
{
    if (!json_object_get(call->result, "schema"))
        call->result = lh_json_document(call->command->name, call->result, &call->findings);
    if (!call->result || lh_json_ran_out_of_memory()) {
        struct lh_error err;
        lh_fail_memory(&err);
        lh_console_error(&err);
        return false;
    }

    /* Files first: standard output may be a pager, which waits until the user gives up on it. */
    const struct lh_output_settings *output = &call->output;
    struct tally tally = {.written = call->written};
    if (output->save)
        publish_form(call, FORM_JSON, output->save, &tally);
    if (output->html)
        publish_form(call, FORM_HTML, output->html, &tally);
    if (!call->written || output->output)
        publish_form(call, main_form(output), output->output, &tally);
    /* What can be interrupted may have taken long, and may not be had again. */
    if (tally.complained && !tally.written && call->command->interruptible)
        lh_render_text(stderr, call->result, call->view, &(struct lh_error){0});
    return !tally.failed;
}
