#include "tools/watch/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "tools/watch/library.h"

/* The exit statuses that shells give. */
enum { CANNOT_RUN = 126, NOT_FOUND = 127 };

/* Both variables are lists with colons. What the user set comes first. */
static bool add_to_variable(const char *name, const char *item)
{
    const char *before = getenv(name);
    char *value;
    if (asprintf(&value, "%s%s%s", before ? before : "", before && *before ? ":" : "", item) < 0)
        return false;
    bool set = setenv(name, value, 1) == 0;
    free(value);
    return set;
}

static bool preload_library(struct lh_error *err)
{
    char path[PATH_MAX];
    if (!lh_library_find(path, err))
        return false;
    /* LD_PRELOAD has no quoting, so such a file goes by a descriptor that stays open while we live. */
    if (strpbrk(path, " :$")) {
        int descriptor = open(path, O_RDONLY | O_CLOEXEC);
        if (descriptor < 0)
            return lh_fail(err, "check its permissions", "cannot open %s: %s", path, strerror(errno));
        snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), descriptor);
    }
    /* A program that was built with AddressSanitizer would refuse to start behind a preloaded library. */
    return (add_to_variable("LD_PRELOAD", path) && add_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0")) ||
           lh_fail_memory(err);
}

/* Those of job control stop us along with the program, as the shell expects, and those of a fault are our own. */
static sigset_t signals_to_take(void)
{
    static const int kept[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t signals;
    sigfillset(&signals);
    for (size_t i = 0; i < LH_COUNT_OF(kept); i++)
        sigdelset(&signals, kept[i]);
    return signals;
}

/* Gives 0, or the errno value with which it failed. The pipe closes without a word if exec succeeds. */
static int spawn(struct lh_launch *launch, char *const *words)
{
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0)
        return errno;
    sigset_t mask;
    struct sigaction on_child; /* if SIGCHLD is ignored, there is no status to wait for */
    sigprocmask(SIG_BLOCK, &launch->signals, &mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    launch->pid = fork();
    int cause = launch->pid < 0 ? errno : 0;
    if (launch->pid == 0) {
        sigaction(SIGCHLD, &on_child, NULL);
        sigprocmask(SIG_SETMASK, &mask, NULL);
        execvp(words[0], words);
        cause = errno;
        _exit(write(failure[1], &cause, sizeof cause) > 0 && cause == ENOENT ? NOT_FOUND : CANNOT_RUN);
    }
    close(failure[1]);
    if (launch->pid > 0 && read(failure[0], &cause, sizeof cause) > 0)
        waitpid(launch->pid, &launch->status, 0);
    close(failure[0]);
    return cause;
}

bool lh_launch_start(struct lh_launch *launch, char *const *words, struct lh_error *err)
{
    *launch = (struct lh_launch){.signals = signals_to_take()};
    if (!preload_library(err))
        return false;
    int cause = spawn(launch, words);
    return cause == 0 || lh_fail(err, "give a program that you could run without longhaul, after '--'",
                                 "cannot run %s: %s", words[0], strerror(cause));
}

/*
 * A terminal signals the whole job, so the program has those already; only a hang-up goes to the session's leader
 * alone. A signal that the program itself sent was not meant to come back to it.
 */
static bool is_for_program(const struct lh_launch *launch, const siginfo_t *signal)
{
    if (signal->si_code > 0)
        return signal->si_signo == SIGALRM || (signal->si_signo == SIGHUP && getsid(0) == getpid());
    return signal->si_pid != launch->pid;
}

bool lh_launch_wait(struct lh_launch *launch, int64_t time_ns)
{
    siginfo_t signal;
    int number =
        sigtimedwait(&launch->signals, &signal, &(struct timespec){time_ns / LH_NS_PER_S, time_ns % LH_NS_PER_S});
    if (number == SIGCHLD)
        return waitpid(launch->pid, &launch->status, WNOHANG) == 0;
    if (number > 0 && is_for_program(launch, &signal))
        kill(launch->pid, number);
    return true;
}
