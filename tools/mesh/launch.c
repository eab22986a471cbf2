#include "tools/mesh/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/hostlist.h"
#include "core/base/shell.h"
#include "tools/measure/ssh.h"
#include "tools/mesh/end_list.h"

const char *const lh_launch_names[] = {"auto", "ssh", "srun", NULL};

/* Hosts that share a file system have this very program, even if it is not on the PATH that ssh gives. */
static int write_script(char **script, const char *program)
{
    char own[PATH_MAX];
    if (program || !realpath("/proc/self/exe", own))
        return asprintf(script, "exec %s mesh --agent", lh_shell_word(program, "longhaul").text);
    return asprintf(script, "PATH=%s:$PATH; exec longhaul mesh --agent", lh_shell_word(dirname(own), "/usr/bin").text);
}

bool lh_launcher_open(struct lh_launcher *launcher, enum lh_launch_by by, const char *program, struct lh_error *err)
{
    *launcher = (struct lh_launcher){by};
    if (write_script(&launcher->script, program) < 0) {
        launcher->script = NULL;
        return lh_fail_memory(err);
    }
    const char *nodes = getenv("SLURM_JOB_ID") ? getenv("SLURM_JOB_NODELIST") : NULL;
    if (by == LH_LAUNCH_SRUN && !nodes)
        return lh_fail(err, "run it under salloc or sbatch, or drop --launcher", "this is not in a Slurm allocation");
    if (by != LH_LAUNCH_AUTO || !nodes || lh_hostlist_expand(nodes, &launcher->allocation, err))
        return true;
    lh_error_prefix(err, "SLURM_JOB_NODELIST");
    return false;
}

void lh_launcher_close(struct lh_launcher *launcher)
{
    lh_hostlist_free(&launcher->allocation);
    free(launcher->script);
    launcher->script = NULL;
}

/* The far side of a long link is often another cluster, and so outside the allocation. */
static bool takes_srun(const struct lh_launcher *launcher, const char *login)
{
    for (size_t i = 0; i < launcher->allocation.count; i++)
        if (strcmp(launcher->allocation.words[i], login) == 0)
            return true;
    return launcher->by == LH_LAUNCH_SRUN;
}

static int spawn(const struct lh_launcher *launcher, const char *login, const int fds[3], struct lh_launch *launch)
{
    char nodes[sizeof "--nodelist=" + LH_HOST_NAME_BYTES];
    snprintf(nodes, sizeof nodes, "--nodelist=%s", lh_login_host(login));
    /* The agent needs all the node's cores, to choose those near each NIC, and the node's own memlock limit. */
    const char *const srun[] = {"srun",        "--nodes=1",        "--ntasks=1",
                                nodes,         "--overlap",        "--cpu-bind=none",
                                "--mpi=none",  "--propagate=NONE", "--job-name=longhaul",
                                "--input=all", "--quiet",          "/bin/sh",
                                "-c",          launcher->script,   NULL};
    struct lh_shell_word script = lh_shell_word(launcher->script, "false");
    const char *const ssh[] = {"ssh", "-T", "-oBatchMode=yes", "--", login, "exec /bin/sh -c", script.text, NULL};
    const char *const *words = takes_srun(launcher, login) ? srun : ssh;
    launch->tool = words[0];
    return lh_spawn(words, fds, true, &launch->pid);
}

bool lh_launch(const struct lh_launcher *launcher, const char *login, struct lh_launch *launch, struct lh_error *err)
{
    int talk[2] = {-1, -1}, errors[2] = {-1, -1};
    bool started = (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, talk) == 0 && pipe2(errors, O_CLOEXEC) == 0 &&
                    fcntl(talk[0], F_SETFL, O_NONBLOCK) == 0 && fcntl(errors[0], F_SETFL, O_NONBLOCK) == 0) ||
                   lh_fail(err, "raise ulimit -n", "cannot make a pipe: %s", strerror(errno));
    *launch = (struct lh_launch){.fd = talk[0], .error_fd = errors[0]};
    int cause = started ? spawn(launcher, login, (int[]){talk[1], talk[1], errors[1]}, launch) : 0;
    if (cause != 0)
        started = lh_fail(err, "install it, or choose the other with --launcher", "cannot run %s: %s", launch->tool,
                          strerror(cause));
    close(talk[1]);
    close(errors[1]);
    if (!started) {
        close(talk[0]);
        close(errors[0]);
    }
    return started;
}
