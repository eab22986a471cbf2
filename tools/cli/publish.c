#include "tools/cli/publish.h"

#include <signal.h>

#include "core/base/output_file.h"
#include "core/transport/sim/sim_path.h"
#include "tools/cli/console.h"
#include "tools/cli/document.h"
#include "tools/cli/named_files.h"
#include "tools/report/render.h"

static enum lh_file_kind main_form(const struct lh_output_settings *output)
{
    if (output->json)
        return LH_FILE_RESULT;
    if (output->csv || output->table)
        return LH_FILE_CSV;
    return output->prometheus ? LH_FILE_PROMETHEUS : LH_FILE_TEXT;
}

bool lh_publish_check_usage(struct lh_call *call, struct lh_error *err)
{
    const struct lh_output_settings *output = &call->output;
    if (output->json + (output->csv || output->table) + output->prometheus > 1)
        return lh_fail(err, "keep one; or add --save FILE, and make the others from it with 'longhaul report'",
                       "only one of --json, --csv and --prometheus can be given");
    return lh_named_files_check_usage(call, main_form(output), err);
}

static bool render_json(FILE *out, const json_t *document, struct lh_error *err)
{
    /* Escaping all but ASCII keeps a C1 control in a name from reaching a terminal. */
    int status = json_dumpf(document, out, JSON_INDENT(1) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    fputc('\n', out);
    return status == 0 || ferror(out) || lh_fail_memory(err);
}

static bool render(FILE *out, const struct lh_call *call, enum lh_file_kind form, struct lh_error *err)
{
    switch (form) {
    case LH_FILE_RESULT:
        return render_json(out, call->result, err);
    case LH_FILE_CSV:
        return lh_render_csv(out, call->result, call->view, call->output.table, err);
    case LH_FILE_PROMETHEUS:
        return lh_render_prometheus(out, call->result, call->view, err);
    case LH_FILE_HTML:
        return lh_render_html(out, call->result, call->view, err);
    default:
        return lh_render_text(out, call->result, call->view, err);
    }
}

static bool fill_and_close(struct lh_output_file *file, const struct lh_call *call, enum lh_file_kind form,
                           struct lh_error *err)
{
    if (render(file->stream, call, form, err) && (!lh_json_ran_out_of_memory() || lh_fail_memory(err)))
        return lh_output_file_commit(file, err);
    lh_output_file_discard(file);
    return false;
}

/* The file's kind is checked again, since the work may have taken hours. */
static bool write_form(const struct lh_call *call, enum lh_file_kind form, const char *path, struct lh_error *err)
{
    struct lh_output_file file;
    if ((path && !lh_check_replaceable(path, form, err)) || !lh_output_file_open(&file, path, err))
        return false;
    /* Ctrl-C waits for a file on a disk, so that no part of one is left behind. It must not wait for a pipe. */
    sigset_t held, before;
    sigemptyset(&held);
    if (file.temporary[0])
        sigfillset(&held);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    bool written = fill_and_close(&file, call, form, err);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return written;
}

/* How the writing of all the forms went. A reader that left, and so wants no more, sets only `failed`. */
struct tally {
    bool written, failed, complained;
};

static void publish_form(const struct lh_call *call, enum lh_file_kind form, const char *path, struct tally *tally)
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
        publish_form(call, LH_FILE_RESULT, output->save, &tally);
    if (output->html)
        publish_form(call, LH_FILE_HTML, output->html, &tally);
    if (!call->written || output->output)
        publish_form(call, main_form(output), call->ran_program && !output->output ? "/dev/stderr" : output->output,
                     &tally);
    /* What can be interrupted may have taken long, and may not be had again. */
    if (tally.complained && !tally.written && call->command->interruptible)
        lh_render_text(stderr, call->result, call->view, &(struct lh_error){0});
    return !tally.failed;
}

void lh_publish_failure(struct lh_call *call, const struct lh_error *cause)
{
    bool has_result = call->result != NULL;
    if (!has_result && !call->output.prometheus)
        return;
    if (!has_result) {
        const char *host = lh_call_host(call);
        call->result =
            LH_JSON_OBJECT({"host", lh_json_text(host)}, {"simulated", json_boolean(host && lh_sim_named(host))});
        call->output.save = call->output.html = NULL;
    }
    call->result = lh_json_set(call->result, "failure", lh_json_text(cause->cause[0] ? cause->cause : "unknown"));
    if (call->result)
        lh_publish(call);
}
