#include "tools/measure/ssh.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/shell.h"
#include "tools/cli/console.h"
#include "tools/serve/serve.h"

enum { NAP_MS = 50, SSH_OWN_FAILURE = 255, SHELL_NOT_FOUND = 127 };
#define LOGIN_NS (120 * LH_NS_PER_S) /* someone may be typing a password */
#define LEAVING_NS (2 * LH_NS_PER_S)

struct lh_ssh_server {
    pid_t pid; /* or 0 */
    int output;
};

/* The key goes through standard input, since anyone at either end can read a command line. */
static bool make_key(int fd, struct lh_key *key, struct lh_error *err)
{
    char text[LH_KEY_TEXT_BYTES];
    return lh_key_make_text(text, err) && lh_key_from_text(text, key, err) &&
           (dprintf(fd, "%s", text) > 0 || lh_fail(err, NULL, "cannot pass the key to ssh: %s", strerror(errno)));
}

int lh_spawn(const char *const words[], const int fds[3], bool own_session, pid_t *pid)
{
    union {
        const char *const *given;
        char *const *taken; /* POSIX promises not to change them */
    } argv = {words};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    int cause = posix_spawnattr_setflags(&attributes, own_session ? POSIX_SPAWN_SETSID : 0);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && cause == 0; fd++)
        cause = fds[fd] == fd ? 0 : posix_spawn_file_actions_adddup2(&actions, fds[fd], fd);
    cause = cause ? cause : posix_spawnp(pid, words[0], &actions, &attributes, argv.taken, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

static bool spawn(struct lh_ssh_server *server, const char *const words[], int input, int output, struct lh_error *err)
{
    int cause = lh_spawn(words, (int[]){input, output, STDERR_FILENO}, false, &server->pid);
    return cause == 0 || lh_fail(err, "install an ssh client, or start 'longhaul serve' at the far end yourself",
                                 "cannot run ssh: %s", strerror(cause));
}

static bool start_ssh(struct lh_ssh_server *server, const char *destination, const char *program, uint32_t port,
                      struct lh_key *key, struct lh_error *err)
{
    char command[sizeof(struct lh_shell_word) + 256];
    /* Whoever can log in needs no caps. */
    snprintf(command, sizeof(command),
             "%s serve --once --quiet --wait 60s --port %u --key-file - --max-memory 0 --max-qps 0 --max-time 0 "
             "--max-session 0",
             lh_shell_word(program, "longhaul").text, port);
    const char *const words[] = {"ssh", "-T", "--", destination, command, NULL};

    int input[2] = {-1, -1}, output[2] = {-1, -1};
    bool started = (pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0) ||
                   lh_fail(err, "raise ulimit -n", "cannot make a pipe: %s", strerror(errno));
    started = started && make_key(input[1], key, err) && spawn(server, words, input[0], output[1], err);
    close(input[0]);
    close(input[1]);
    close(output[1]);
    server->output = output[0];
    return started;
}

/* Gives ssh a moment to end by itself. Returns its exit status, or -1. */
static int reap(struct lh_ssh_server *server)
{
    int status = 0;
    int64_t until_ns = lh_clock_now_ns() + LEAVING_NS;
    while (waitpid(server->pid, &status, WNOHANG) == 0) {
        if (lh_clock_now_ns() > until_ns)
            kill(server->pid, lh_clock_now_ns() > until_ns + LEAVING_NS ? SIGKILL : SIGTERM);
        poll(NULL, 0, NAP_MS);
    }
    server->pid = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static bool fail_ended(struct lh_ssh_server *server, const char *destination, struct lh_error *err)
{
    int status = reap(server);
    if (status == SHELL_NOT_FOUND)
        return lh_fail(err, "install it there, or give its path with --ssh-program", "longhaul was not found on %s",
                       destination);
    if (status == SSH_OWN_FAILURE)
        return lh_fail(err, "see that plain ssh can log in there", "ssh could not reach %s", destination);
    return lh_fail(err, "see its message above", "the server on %s ended before it listened", destination);
}

/* Login scripts may print anything first. */
static bool await_listening(struct lh_ssh_server *server, const char *destination, struct lh_error *err)
{
    const char *sign = LH_LISTENING;
    int64_t until_ns = lh_clock_now_ns() + LOGIN_NS;
    for (size_t matched = 0; sign[matched];) {
        if (lh_interrupted() || lh_clock_now_ns() > until_ns)
            return lh_fail(err, "see that plain ssh can log in there", "gave up waiting for the server on %s",
                           destination);
        if (poll(&(struct pollfd){.fd = server->output, .events = POLLIN}, 1, NAP_MS) <= 0)
            continue;
        char letter;
        if (read(server->output, &letter, 1) != 1)
            return fail_ended(server, destination, err);
        matched = letter == sign[matched] ? matched + 1 : letter == sign[0];
    }
    return true;
}

struct lh_ssh_server *lh_ssh_server_open(const char *destination, const char *program, uint32_t port,
                                         struct lh_key *key, struct lh_error *err)
{
    struct lh_ssh_server *server = calloc(1, sizeof(*server));
    if (!server) {
        lh_fail_memory(err);
        return NULL;
    }
    if (start_ssh(server, destination, program, port, key, err) && await_listening(server, destination, err))
        return server;
    lh_ssh_server_close(server);
    return NULL;
}

void lh_ssh_server_close(struct lh_ssh_server *server)
{
    if (!server)
        return;
    if (server->pid)
        reap(server);
    if (server->output >= 0)
        close(server->output);
    free(server);
}
