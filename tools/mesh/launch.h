/* Starts an agent on a host, through what the site already has. */
#pragma once

#include <sys/types.h>

#include "core/base/option.h"

enum lh_launch_by { LH_LAUNCH_AUTO, LH_LAUNCH_SSH, LH_LAUNCH_SRUN };

/* The names of the values above, in order, then NULL. */
extern const char *const lh_launch_names[];

struct lh_launcher {
    enum lh_launch_by by;
    struct lh_words allocation; /* the nodes of the Slurm job that this runs in */
    char *script;               /* for sh */
};

/* `program` is NULL for the usual one. Release with lh_launcher_close(), even if it fails. */
bool lh_launcher_open(struct lh_launcher *launcher, enum lh_launch_by by, const char *program, struct lh_error *err);
void lh_launcher_close(struct lh_launcher *launcher);

struct lh_launch {
    const char *tool; /* "ssh" or "srun" */
    pid_t pid;
    int fd;       /* the agent's standard input and output; it never blocks */
    int error_fd; /* its standard error and the tool's; nor does this */
};

/* Never waits. The tool has a session of its own, so Ctrl-C reaches only this process. */
bool lh_launch(const struct lh_launcher *launcher, const char *login, struct lh_launch *launch, struct lh_error *err);
