#include "tools/cli/console.h"

#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "tools/report/character.h"

#define FIRST_STATUS_NS (500 * LH_NS_PER_MS)
#define NEXT_STATUS_NS (100 * LH_NS_PER_MS)

/* A process has one standard error and one set of signals, so this state is the process's too. */
static struct {
    bool quiet;
    bool has_terminal;
    bool status_shown;
    int64_t next_status_ns;
    atomic_bool interrupted;
} console;

/* Gathers the text first, since standard error has no buffer. A control could steer the terminal, and becomes '?'. */
static void put_text(const char *text, size_t most_bytes)
{
    char safe[2048];
    size_t used = 0;
    for (size_t length; *text; text += length) {
        unsigned code;
        length = lh_character_read(text, &code);
        if (used + length > LH_MIN(most_bytes, sizeof safe))
            break;
        bool control = lh_character_is_control(code);
        memcpy(safe + used, control ? "?" : text, control ? 1 : length);
        used += control ? 1 : length;
    }
    fwrite(safe, 1, used, stderr);
}

static void put_line(const char *prefix, const char *text)
{
    flockfile(stderr);
    lh_console_clear();
    fputs(prefix, stderr);
    put_text(text, SIZE_MAX);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void lh_console_clear(void)
{
    if (console.status_shown)
        fputs("\r\033[K", stderr);
    console.status_shown = false;
}

void lh_console_set_quiet(bool quiet)
{
    console.quiet = quiet;
}

void lh_console_note(const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (!console.quiet)
        put_line("", text);
}

void lh_console_error(const struct lh_error *err)
{
    if (!err->cause[0])
        return;
    put_line("longhaul: ", err->cause);
    if (err->remedy[0])
        put_line("  next: ", err->remedy);
}

static void show_status(double fraction, const char *status)
{
    struct winsize size = {0};
    size_t columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 8 ? size.ws_col : 80;
    flockfile(stderr);
    fputc('\r', stderr);
    if (lh_known(fraction))
        fprintf(stderr, "%3.0f%% ", 100 * fraction);
    put_text(status, columns - sizeof "100% ");
    fputs("\033[K", stderr);
    console.status_shown = true;
    funlockfile(stderr);
}

static bool report(void *context, double fraction, const char *status)
{
    (void)context;
    if (console.has_terminal && !console.quiet && status && lh_clock_now_ns() >= console.next_status_ns) {
        console.next_status_ns = lh_clock_now_ns() + NEXT_STATUS_NS;
        show_status(fraction, status);
    }
    return !lh_interrupted();
}

const struct lh_progress *lh_console_progress(void)
{
    static const struct lh_progress progress = {.report = report};
    const char *terminal = getenv("TERM");
    console.has_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    console.next_status_ns = lh_clock_now_ns() + FIRST_STATUS_NS;
    return &progress;
}

static void on_interrupt(int number)
{
    (void)number;
    atomic_store(&console.interrupted, true);
}

void lh_catch_interrupts(void)
{
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    struct sigaction before;
    if (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN) /* as it is under nohup */
        sigaction(SIGHUP, &action, NULL);
}

bool lh_interrupted(void)
{
    return atomic_load_explicit(&console.interrupted, memory_order_relaxed);
}
