#include "tools/mesh/hosts.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "core/engine/channel.h"
#include "core/engine/key.h"
#include "core/engine/messages.h"

/* Well within the time for which the other pairs' receivers wait for their start. */
#define SILENCE_NS (LH_SILENCE_NS / 2)
#define LEAVING_NS (2 * LH_NS_PER_S)

enum { NAP_MS = 100, REAP_MS = 10, SHELL_NOT_FOUND = 127, LAST_WORDS_BYTES = 256 };

struct host {
    const char *login;
    struct lh_launch launch; /* its pid is 0 once it is reaped */
    struct lh_line_reader answers;
    bool greeted, lost, deaf;
    int64_t heard_ns;
    char last_words[LAST_WORDS_BYTES]; /* the latest line on standard error */
    bool line_ended;
    struct lh_error failure;
};

struct lh_hosts {
    const struct lh_launcher *launcher;
    struct lh_host_listener listener;
    int64_t timeout_ns, checked_ns;
    char key[LH_KEY_TEXT_BYTES];
    int epoll_fd;
    struct epoll_event *events;
    size_t count;
    struct host items[];
};

struct lh_hosts *lh_hosts_open(const struct lh_launcher *launcher, size_t most, int64_t timeout_ns,
                               const struct lh_host_listener *listener, struct lh_error *err)
{
    struct lh_hosts *hosts = calloc(1, sizeof *hosts + most * sizeof hosts->items[0]);
    if (!hosts) {
        lh_fail_memory(err);
        return NULL;
    }
    *hosts = (struct lh_hosts){launcher, *listener, timeout_ns, .events = calloc(most, 2 * sizeof *hosts->events),
                               .epoll_fd = epoll_create1(EPOLL_CLOEXEC)};
    struct rlimit files; /* each host takes two, and the usual soft limit is 1,024 */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){LH_MIN(files.rlim_cur + 2 * most, files.rlim_max), files.rlim_max});
    if ((hosts->epoll_fd >= 0 || lh_fail(err, "raise ulimit -n", "cannot make an epoll set: %s", strerror(errno))) &&
        (hosts->events || lh_fail_memory(err)) && lh_key_make_text(hosts->key, err))
        return hosts;
    lh_hosts_close(hosts);
    return NULL;
}

/* Gives its exit status, or -1 if it has none yet. */
static int reap(struct host *host, int64_t until_ns)
{
    int status = 0;
    while (host->launch.pid && waitpid(host->launch.pid, &status, WNOHANG) == 0) {
        if (lh_clock_now_ns() >= until_ns)
            return -1;
        poll(NULL, 0, REAP_MS);
    }
    host->launch.pid = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/* Its whole process group, since ssh may have a proxy. On SIGTERM, srun has the node kill the step. */
static void signal_tool(const struct host *host, int number)
{
    if (host->launch.pid)
        kill(-host->launch.pid, number);
}

void lh_hosts_close(struct lh_hosts *hosts)
{
    if (!hosts)
        return;
    struct host *end = hosts->items + hosts->count;
    for (struct host *host = hosts->items; host < end; host++)
        if (host->greeted && !host->lost)
            shutdown(host->answers.fd, SHUT_WR);
        else
            signal_tool(host, SIGTERM);
    static const int signals[] = {SIGTERM, SIGKILL, SIGKILL};
    for (size_t i = 0; i < LH_COUNT_OF(signals); i++) {
        int64_t until_ns = lh_clock_now_ns() + LEAVING_NS;
        for (struct host *host = hosts->items; host < end; host++) {
            reap(host, until_ns);
            signal_tool(host, signals[i]);
        }
    }
    for (struct host *host = hosts->items; host < end; host++) {
        lh_line_close(&host->answers);
        close(host->launch.error_fd);
    }
    close(hosts->epoll_fd);
    free(hosts->events);
    free(hosts);
}

/* An event's number is twice the host's index, and one more for its standard error. */
static bool watch(const struct lh_hosts *hosts, int fd, size_t number, struct lh_error *err)
{
    return epoll_ctl(hosts->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.u64 = number}}) == 0 ||
           lh_fail(err, NULL, "cannot watch a pipe: %s", strerror(errno));
}

size_t lh_hosts_add(struct lh_hosts *hosts, const char *login)
{
    size_t index = 0;
    while (index < hosts->count && strcmp(hosts->items[index].login, login) != 0)
        index++;
    if (index < hosts->count)
        return index;
    struct host *host = &hosts->items[hosts->count++];
    *host = (struct host){login, .answers = {-1}, .heard_ns = lh_clock_now_ns()};
    if (!lh_launch(hosts->launcher, login, &host->launch, &host->failure)) {
        host->launch = (struct lh_launch){.error_fd = -1};
        host->lost = true;
        return index;
    }
    host->answers.fd = host->launch.fd;
    host->lost = !watch(hosts, host->launch.fd, 2 * index, &host->failure) ||
                 !watch(hosts, host->launch.error_fd, 2 * index + 1, &host->failure);
    /* The key goes through standard input, since anyone at either end can read a command line. */
    lh_hosts_tell(hosts, index, lh_message_set(lh_message_new("key", NULL, NULL), "key", json_string(hosts->key)));
    return index;
}

size_t lh_hosts_starting(const struct lh_hosts *hosts)
{
    size_t count = 0;
    for (size_t i = 0; i < hosts->count; i++)
        count += !hosts->items[i].greeted && !hosts->items[i].lost;
    return count;
}

const struct lh_error *lh_hosts_failure(const struct lh_hosts *hosts, size_t host)
{
    return hosts->items[host].lost ? &hosts->items[host].failure : NULL;
}

void lh_hosts_tell(struct lh_hosts *hosts, size_t host, json_t *message)
{
    struct host *told = &hosts->items[host];
    if (told->lost || told->deaf)
        json_decref(message);
    else
        told->deaf = !lh_line_send(told->answers.fd, message);
}

static void read_errors(const struct lh_hosts *hosts, struct host *host)
{
    char bytes[4 * LAST_WORDS_BYTES];
    ssize_t count = read(host->launch.error_fd, bytes, sizeof bytes);
    if (count == 0)
        epoll_ctl(hosts->epoll_fd, EPOLL_CTL_DEL, host->launch.error_fd, NULL);
    size_t length = strlen(host->last_words);
    for (ssize_t i = 0; i < count; i++) {
        bool ends_line = bytes[i] == '\n' || bytes[i] == '\r';
        length = host->line_ended && !ends_line ? 0 : length;
        host->line_ended = ends_line;
        if (!ends_line && length + 1 < sizeof host->last_words)
            host->last_words[length++] = (char)(bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : '?');
    }
    host->last_words[length] = '\0';
}

/* Its `failure` is filled in. */
static void lose(struct lh_hosts *hosts, struct host *host)
{
    host->lost = true;
    epoll_ctl(hosts->epoll_fd, EPOLL_CTL_DEL, host->answers.fd, NULL);
    lh_line_close(&host->answers);
    signal_tool(host, SIGTERM);
    hosts->listener.lost(hosts->listener.context, (size_t)(host - hosts->items));
}

static void lose_ended(struct lh_hosts *hosts, struct host *host)
{
    int status = reap(host, lh_clock_now_ns() + (host->greeted ? 0 : NAP_MS * LH_NS_PER_MS));
    read_errors(hosts, host);
    size_t length = strlen(host->last_words);
    if (length > 0 && host->last_words[length - 1] == '.')
        host->last_words[length - 1] = '\0';
    const char *colon = length > 0 ? ": " : "";
    if (host->greeted) {
        lh_error_set(&host->failure, "look in its system log", "%s was lost%s%s", host->login, colon, host->last_words);
    } else if (status == SHELL_NOT_FOUND) {
        lh_error_set(&host->failure, "install it there, or give its path with --ssh-program",
                     "longhaul was not found on %s", host->login);
    } else {
        lh_error_set(&host->failure, NULL, "%s could not start longhaul on %s%s%s", host->launch.tool, host->login,
                     colon, host->last_words);
        lh_error_advise(&host->failure, "see that plain %s can run a command there, with no question asked",
                        host->launch.tool);
    }
    lose(hosts, host);
}

static void hear(struct lh_hosts *hosts, struct host *host, const json_t *message)
{
    host->heard_ns = lh_clock_now_ns();
    if (!lh_message_is(message, "hello")) {
        hosts->listener.message(hosts->listener.context, (size_t)(host - hosts->items), message);
        return;
    }
    const char *version = json_string_value(json_object_get(message, "version"));
    host->greeted = true;
    if (version && strcmp(version, LH_VERSION) == 0)
        return;
    lh_error_set(&host->failure, "install the same version everywhere, or give its path with --ssh-program",
                 "%s has longhaul %.32s, and this is " LH_VERSION, host->login, version ? version : "of no version");
    lose(hosts, host);
}

static void read_answers(struct lh_hosts *hosts, struct host *host)
{
    if (!lh_line_fill(&host->answers))
        lose_ended(hosts, host);
    for (json_t *message; !host->lost && (message = lh_line_take(&host->answers)); json_decref(message))
        hear(hosts, host, message);
}

static void check_deadline(struct lh_hosts *hosts, struct host *host, int64_t now_ns)
{
    int64_t patience_ns = host->greeted ? LH_MIN(hosts->timeout_ns, SILENCE_NS) : hosts->timeout_ns;
    bool has_unread = poll(&(struct pollfd){host->answers.fd, POLLIN}, 1, 0) > 0 && host->greeted;
    if (has_unread || (now_ns - host->heard_ns <= patience_ns && !(host->deaf && host->greeted)))
        return;
    if (host->greeted)
        lh_error_set(&host->failure, "see whether it hangs", "%s has been silent for %s", host->login,
                     lh_format_time((double)LH_MIN(now_ns - host->heard_ns, patience_ns)).text);
    else
        lh_error_set(&host->failure, "see that it is up, or raise --timeout",
                     "%s did not start longhaul on %s within %s", host->launch.tool, host->login,
                     lh_format_time((double)patience_ns).text);
    lose(hosts, host);
}

void lh_hosts_listen(struct lh_hosts *hosts)
{
    int count = epoll_wait(hosts->epoll_fd, hosts->events, (int)(2 * hosts->count), NAP_MS);
    for (int i = 0; i < count; i++) {
        struct host *host = &hosts->items[hosts->events[i].data.u64 / 2];
        if (hosts->events[i].data.u64 % 2)
            read_errors(hosts, host);
        else if (!host->lost)
            read_answers(hosts, host);
    }
    int64_t now_ns = lh_clock_now_ns();
    if (now_ns - hosts->checked_ns < LH_HEARTBEAT_NS)
        return;
    hosts->checked_ns = now_ns;
    for (size_t i = 0; i < hosts->count; i++) {
        if (!hosts->items[i].lost)
            check_deadline(hosts, &hosts->items[i], now_ns);
        lh_hosts_tell(hosts, i, lh_message_new("alive", NULL, NULL));
    }
}
