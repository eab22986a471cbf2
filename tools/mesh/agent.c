#include "tools/mesh/agent.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/engine/channel.h"
#include "tools/cli/console.h"
#include "tools/mesh/line.h"
#include "tools/mesh/pair_process.h"

/* A login node that has lost its power closes no connection. */
#define ORPHANED_NS (300 * LH_NS_PER_S)

enum { PROCESSES_MAX = 2 * LH_MESH_ENDS_MAX, NAP_MS = 250 };

struct process {
    uint32_t id;
    pid_t pid;
    bool is_sender;
    struct lh_line_reader answers;
};

struct agent {
    struct lh_line_reader orders;
    struct lh_key key;
    bool has_key;
    size_t count;
    struct process processes[PROCESSES_MAX];
    struct pollfd waits[1 + PROCESSES_MAX];
};

static bool tell_failure(uint32_t id, const struct lh_error *failure)
{
    return lh_line_send(STDOUT_FILENO, lh_order_new("failed", id, lh_error_members, failure));
}

/* The kernel kills it with the agent, however that ends. */
static _Noreturn void become(const struct agent *agent, pid_t parent, int fd, const struct process *process,
                             const struct lh_end_order *order)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    close(process->answers.fd);
    for (size_t i = 0; i < agent->count; i++)
        close(agent->processes[i].answers.fd);
    (process->is_sender ? lh_sender_process : lh_receiver_process)(fd, process->id, order, &agent->key);
    _exit(EXIT_SUCCESS);
}

static bool start_process(struct agent *agent, const json_t *message, struct lh_error *err)
{
    struct lh_end_order order = {0};
    if (!agent->has_key || agent->count == PROCESSES_MAX)
        return lh_fail_unexpected(err, message);
    if (!lh_record_read(lh_end_order_members, message, &order, err))
        return false;
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, fds) != 0)
        return lh_fail(err, "raise ulimit -n", "cannot make a socket: %s", strerror(errno));
    struct process process = {lh_order_id(message), .is_sender = lh_message_is(message, "connect"), {fds[0]}};
    pid_t parent = getpid();
    process.pid = fork();
    if (process.pid == 0)
        become(agent, parent, fds[1], &process, &order);
    int cause = errno;
    close(fds[1]);
    if (process.pid < 0) {
        close(fds[0]);
        return lh_fail(err, "raise ulimit -u", "cannot start a process: %s", strerror(cause));
    }
    agent->processes[agent->count++] = process;
    return true;
}

/* Gives its status, as from waitpid(). The last process takes its place. */
static int end_process(struct agent *agent, size_t index, bool by_force)
{
    struct process *process = &agent->processes[index];
    int status = 0;
    if (by_force)
        kill(process->pid, SIGKILL);
    lh_line_close(&process->answers);
    while (waitpid(process->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    *process = agent->processes[--agent->count];
    return status;
}

static bool obey(struct agent *agent, json_t *message)
{
    struct lh_error failure;
    uint32_t id = lh_order_id(message);
    if (lh_message_is(message, "key")) {
        const char *text = json_string_value(json_object_get(message, "key"));
        agent->has_key = text && lh_key_from_text(text, &agent->key, &failure);
        return true;
    }
    if (lh_message_is(message, "serve") || lh_message_is(message, "connect"))
        return start_process(agent, message, &failure) || tell_failure(id, &failure);
    for (size_t i = 0; i < agent->count; i++) {
        if (agent->processes[i].id != id)
            continue;
        if (lh_message_is(message, "drop"))
            end_process(agent, i, true);
        else
            lh_line_send(agent->processes[i].answers.fd, json_incref(message)); /* if it has died, we hear that next */
        break;
    }
    return true;
}

static bool take_orders(struct agent *agent)
{
    bool going = lh_line_fill(&agent->orders);
    for (json_t *message; going && (message = lh_line_take(&agent->orders)); json_decref(message))
        going = obey(agent, message);
    return going;
}

static bool pass_on_answers(struct agent *agent, size_t index)
{
    struct process *process = &agent->processes[index];
    uint32_t id = process->id;
    if (lh_line_fill(&process->answers)) {
        for (json_t *message; (message = lh_line_take(&process->answers));)
            if (!lh_line_send(STDOUT_FILENO, message))
                return false;
        return true;
    }
    int status = end_process(agent, index, false);
    struct lh_error failure;
    lh_error_set(&failure, "look in that host's system log", "longhaul died: %s",
                 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it gave no cause");
    return status == 0 || tell_failure(id, &failure);
}

static bool serve_orders(struct agent *agent, struct lh_error *err)
{
    int64_t heard_ns = lh_clock_now_ns(), told_ns = heard_ns;
    bool going = lh_line_send(STDOUT_FILENO,
                              lh_message_set(lh_message_new("hello", NULL, NULL), "version", json_string(LH_VERSION)));
    while (going && !lh_interrupted()) {
        agent->waits[0] = (struct pollfd){STDIN_FILENO, POLLIN};
        for (size_t i = 0; i < agent->count; i++)
            agent->waits[1 + i] = (struct pollfd){agent->processes[i].answers.fd, POLLIN};
        poll(agent->waits, 1 + agent->count, NAP_MS);
        for (size_t i = agent->count; going && i > 0; i--)
            going = !agent->waits[i].revents || pass_on_answers(agent, i - 1);
        int64_t now_ns = lh_clock_now_ns();
        if (going && agent->waits[0].revents) {
            heard_ns = now_ns;
            going = take_orders(agent);
        }
        if (going && now_ns - told_ns >= LH_HEARTBEAT_NS) {
            told_ns = now_ns;
            going = lh_line_send(STDOUT_FILENO, lh_message_new("alive", NULL, NULL));
        }
        if (now_ns - heard_ns > ORPHANED_NS)
            return lh_fail(err, NULL, "the mesh that started this agent has fallen silent");
    }
    return true;
}

bool lh_agent_run(struct lh_error *err)
{
    struct agent *agent = calloc(1, sizeof *agent);
    if (!agent)
        return lh_fail_memory(err);
    agent->orders.fd = STDIN_FILENO;
    bool served = serve_orders(agent, err);
    while (agent->count > 0)
        end_process(agent, 0, true);
    lh_line_close(&agent->orders);
    free(agent);
    return served;
}
