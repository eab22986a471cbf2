#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "core/base/output_file.h"
#include "core/base/suggest.h"
#include "tools/cli/arguments.h"
#include "tools/cli/console.h"
#include "tools/cli/document.h"
#include "tools/cli/help.h"
#include "tools/cli/named_files.h"
#include "tools/cli/publish.h"
#include "tools/cli/thresholds.h"

static enum lh_exit complain(enum lh_exit status, const struct lh_error *err)
{
    lh_console_error(err);
    return status;
}

/* For what was printed without lh_publish(). */
static enum lh_exit flush_output(void)
{
    struct lh_error err = {0};
    struct lh_output_file out;
    bool flushed = lh_output_file_open(&out, NULL, &err) && lh_output_file_commit(&out, &err);
    return flushed ? LH_EXIT_DONE : complain(LH_EXIT_FAILED, &err);
}

static enum lh_exit run_call(struct lh_call *call)
{
    struct lh_error err = {0};
    if (!lh_thresholds_check(&call->output, &err) || !lh_publish_check_usage(call, &err))
        return complain(LH_EXIT_USAGE, &err);
    if (!lh_named_files_check_access(call, &err))
        return complain(LH_EXIT_FAILED, &err);

    lh_console_set_quiet(call->output.quiet);
    call->progress = lh_console_progress();
    if (call->command->interruptible)
        lh_catch_interrupts();
    enum lh_exit status = call->command->run(call, &err);
    lh_console_clear();
    if (status != LH_EXIT_DONE && lh_json_ran_out_of_memory())
        lh_fail_memory(&err);

    if (status == LH_EXIT_FAILED) {
        lh_publish_failure(call, &err);
        return complain(status, &err);
    }
    bool published = !call->result || lh_publish(call);
    if (status != LH_EXIT_DONE)
        return complain(status, &err);
    if (!published)
        return LH_EXIT_FAILED;
    if (call->result && !lh_thresholds_hold(&call->output, call->result, call->view, &err))
        return complain(LH_EXIT_THRESHOLD, &err);
    return flush_output();
}

static enum lh_exit refuse_command(const char *name)
{
    struct lh_suggestion suggestion = {.typed = name};
    for (size_t i = 0; lh_command_at(i); i++)
        lh_suggestion_offer(&suggestion, lh_command_at(i)->name);
    struct lh_error err;
    lh_error_set(&err, "see 'longhaul --help'", "there is no command '%s'", name);
    if (name[0] == '-')
        lh_error_advise(&err, "put the command first, and its options after it; see 'longhaul --help'");
    else if (suggestion.best)
        lh_error_advise(&err, "did you mean 'longhaul %s'?", suggestion.best);
    return complain(LH_EXIT_USAGE, &err);
}

/* A shell tells death by a signal from an exit status: it ends a loop on the one, and not on the other. */
static int end_as(int program_status)
{
    if (WIFEXITED(program_status))
        return WEXITSTATUS(program_status);
    int number = WTERMSIG(program_status);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, number);
    prctl(PR_SET_DUMPABLE, 0); /* our core file would replace the program's */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    raise(number);
    return 128 + number;
}

static int run_command(int count, char **words, bool help)
{
    const struct lh_command *command = lh_command_find(words[0]);
    if (!command)
        return refuse_command(words[0]);
    if (help || lh_arguments_ask_for_help(count, words)) {
        lh_help_command(stdout, command);
        return flush_output();
    }
    struct lh_call call;
    struct lh_error err = {0};
    bool opened = lh_call_open(&call, command, count, words, &err);
    enum lh_exit status = opened ? run_call(&call) : complain(LH_EXIT_USAGE, &err);
    int program_status = call.program_status;
    lh_call_close(&call);
    return program_status != 0 ? end_as(program_status) : (int)status;
}

/* A closed pipe or a file size limit then shows as a failed write. Unlike SIG_IGN, children do not inherit this. */
static void do_nothing(int number)
{
    (void)number;
}

/* One that is ignored already stays so, for the programs that we run too. */
static void survive(int number)
{
    struct sigaction before;
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(number, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
}

static int run_program(int count, char **words)
{
    if (count == 0) {
        lh_help_program(stderr);
        return LH_EXIT_USAGE;
    }
    bool help = strcmp(words[0], "help") == 0 || strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0;
    if (help && count == 1)
        lh_help_program(stdout);
    else if (strcmp(words[0], "--version") == 0 || strcmp(words[0], "version") == 0 || strcmp(words[0], "-V") == 0)
        puts("longhaul " LH_VERSION);
    else
        return run_command(count - help, words + help, help);
    return flush_output();
}

int main(int argc, char **argv)
{
    survive(SIGPIPE);
    survive(SIGXFSZ);
    lh_json_watch_memory();
    return run_program(argc - 1, argv + 1);
}
