/* Runs the user's program with the preloaded library, and otherwise as the shell would have run it. */
#pragma once

#include <signal.h>
#include <stdint.h>

#include "core/base/error.h"

struct lh_launch {
    pid_t pid;
    int status; /* as from waitpid(), once it has ended; after a failure to start, what a shell would give, or 0 */
    sigset_t signals; /* those that we pass on, and SIGCHLD */
};

/*
 * `words` ends with NULL. The program gets our environment. From here on, the signals that are passed on stay blocked,
 * so that one that ends the program leaves us time for the report.
 */
bool lh_launch_start(struct lh_launch *launch, char *const *words, struct lh_error *err);

/* Passes signals on for up to that time. False once the program has ended. */
bool lh_launch_wait(struct lh_launch *launch, int64_t time_ns);
