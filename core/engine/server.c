#include "core/engine/server.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/base/append.h"
#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/engine/admission.h"
#include "core/engine/service.h"

enum { CALLERS_MAX = 64, NAP_MS = 100 };

/* A client that comes just as another leaves should not hear that we are busy. */
#define HANDOVER_NS LH_NS_PER_S

/* A connection that is not being served. */
struct caller {
    struct lh_channel channel; /* its fd is -1 if the place is free */
    struct lh_address_text name;
    struct lh_admission admission;
    int64_t came_ns;
    bool admitted;
};

/* One that is being served. */
struct client {
    struct lh_service service;
    struct lh_address_text name;
    pthread_t thread;
    int ended_fd;
    atomic_bool ended;
    LIST_ENTRY(client) link;
};

struct lh_server {
    struct lh_server_settings settings;
    int listener;
    int ended; /* an eventfd that a client's thread signals */
    struct caller callers[CALLERS_MAX];

    LIST_HEAD(, client) clients;
    uint32_t client_count;
    struct lh_reservations reservations;
    uint64_t served;
    bool last_failed;
    struct lh_error last_failure;
};

static int listen_at(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (address->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, CALLERS_MAX) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

/* Leaves errno set after a failure. */
static bool listen_on(struct lh_server *server, const char *name, struct lh_error *err)
{
    char service[16];
    snprintf(service, sizeof(service), "%u", server->settings.port);
    struct addrinfo *addresses;
    int cause = getaddrinfo(name, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (cause != 0)
        return lh_fail(err, "give --bind one of this host's addresses", "cannot find '%s': %s", name,
                       gai_strerror(cause));
    for (const struct addrinfo *at = addresses; at && server->listener < 0; at = at->ai_next) {
        server->listener = listen_at(at);
        cause = errno;
    }
    freeaddrinfo(addresses);
    if (server->listener < 0)
        lh_error_set(err,
                     cause == EADDRINUSE ? "end the server that has it, or choose another with --port"
                                         : "give --bind one of this host's addresses, and a --port above 1023",
                     "cannot listen on %s, port %s: %s", name, service, strerror(cause));
    errno = cause;
    return server->listener >= 0;
}

static bool open_descriptors(struct lh_server *server, struct lh_error *err)
{
    server->ended = eventfd(0, EFD_CLOEXEC);
    if (server->ended < 0)
        return lh_fail(err, "raise ulimit -n", "cannot create an eventfd: %s", strerror(errno));
    if (server->settings.bind)
        return listen_on(server, server->settings.bind, err);
    return listen_on(server, "::", err) || (errno == EAFNOSUPPORT && listen_on(server, "0.0.0.0", err));
}

struct lh_server *lh_server_open(const struct lh_server_settings *settings, struct lh_error *err)
{
    struct lh_server *server = calloc(1, sizeof(*server));
    if (!server) {
        lh_fail_memory(err);
        return NULL;
    }
    server->settings = *settings;
    server->reservations = (struct lh_reservations){.lock = PTHREAD_MUTEX_INITIALIZER};
    server->listener = -1;
    for (size_t i = 0; i < CALLERS_MAX; i++)
        server->callers[i].channel.fd = -1;
    if (open_descriptors(server, err))
        return server;
    lh_server_close(server);
    return NULL;
}

void lh_server_close(struct lh_server *server)
{
    if (!server)
        return;
    for (size_t i = 0; i < CALLERS_MAX; i++)
        lh_channel_close(&server->callers[i].channel);
    if (server->listener >= 0)
        close(server->listener);
    if (server->ended >= 0)
        close(server->ended);
    free(server);
}

uint32_t lh_server_port(const struct lh_server *server)
{
    struct sockaddr_in6 address = {0}; /* the port is at the same place in both families */
    getsockname(server->listener, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    return ntohs(address.sin6_port);
}

static void turn_away(struct lh_server *server, struct caller *caller, const struct lh_error *cause)
{
    char line[sizeof(cause->cause) + 16];
    snprintf(line, sizeof(line), "turned away: %s", cause->cause);
    server->settings.log(server->settings.context, caller->name.text, line);
    lh_service_refuse(&caller->channel, cause);
    lh_channel_close(&caller->channel);
}

/* When all are taken, the one that has waited longest goes: silent connections cannot lock a real client out. */
static struct caller *free_place(struct lh_server *server)
{
    struct caller *oldest = server->callers;
    for (struct caller *caller = server->callers; caller < server->callers + CALLERS_MAX; caller++) {
        if (caller->channel.fd < 0)
            return caller;
        if (caller->came_ns < oldest->came_ns)
            oldest = caller;
    }
    turn_away(server, oldest, &(struct lh_error){.cause = "too many connections are waiting", .remedy = "try again"});
    return oldest;
}

static bool is_allowed(const struct lh_server_settings *settings, const struct in6_addr *address)
{
    for (size_t i = 0; i < settings->allowed_count; i++)
        if (lh_network_holds(&settings->allowed[i], address))
            return true;
    return settings->allowed_count == 0;
}

static void take_call(struct lh_server *server)
{
    struct sockaddr_storage peer;
    int fd = accept4(server->listener, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}, SOCK_CLOEXEC);
    if (fd < 0) {
        if (errno != EAGAIN && errno != ECONNABORTED) /* out of descriptors: the listener stays readable */
            poll(NULL, 0, NAP_MS);
        return;
    }
    struct in6_addr address = lh_address_of_socket((struct sockaddr *)&peer);
    struct caller caller = {.channel = lh_channel_of(fd, "the client"),
                            .name = lh_address_text(&address),
                            .admission.key = server->settings.key,
                            .came_ns = lh_clock_now_ns()};
    struct lh_error err;
    json_t *greeting = NULL;
    if (is_allowed(&server->settings, &address))
        greeting = lh_admission_greet(&caller.admission, &err);
    else
        lh_error_set(&err, "add it to the server's --allow", "%s is not among the allowed addresses", caller.name.text);
    if (greeting && lh_channel_send(&caller.channel, greeting, &err))
        *free_place(server) = caller;
    else
        turn_away(server, &caller, &err);
}

static void *serve(void *argument)
{
    struct client *client = argument;
    lh_service_run(&client->service);
    client->ended = true;
    eventfd_write(client->ended_fd, 1);
    return NULL;
}

static bool begin_service(struct lh_server *server, struct caller *caller, struct lh_error *err)
{
    if (!lh_channel_send(&caller->channel, lh_admission_welcome(&caller->admission), err))
        return false;
    struct client *client = malloc(sizeof(*client));
    if (!client)
        return lh_fail_memory(err);
    *client = (struct client){.service = {.settings = &server->settings,
                                          .reservations = &server->reservations,
                                          .channel = caller->channel,
                                          .began_ns = lh_clock_now_ns()},
                              .name = caller->name,
                              .ended_fd = server->ended};
    int cause = pthread_create(&client->thread, NULL, serve, client);
    if (cause != 0) {
        free(client);
        return lh_fail(err, "try again", "cannot start a thread: %s", strerror(cause));
    }
    LIST_INSERT_HEAD(&server->clients, client, link);
    caller->channel = (struct lh_channel){.fd = -1};
    char line[48] = "admitted";
    if (++server->client_count > 1)
        lh_append(line, sizeof(line), ", as one of %u clients", server->client_count);
    server->settings.log(server->settings.context, client->name.text, line);
    return true;
}

static void end_service(struct lh_server *server, struct client *client)
{
    struct lh_service *service = &client->service;
    pthread_join(client->thread, NULL);
    lh_channel_close(&service->channel);
    LIST_REMOVE(client, link);
    server->client_count--;
    server->served++;
    server->last_failed = service->failed;
    server->last_failure = service->failure;
    char line[sizeof(service->failure.cause) + 96] = "";
    lh_append(line, sizeof(line), "%s after %s", service->failed ? "lost" : "left",
              lh_format_time((double)(lh_clock_now_ns() - service->began_ns)).text);
    if (service->runs > 0)
        lh_append(line, sizeof(line), " and %u bandwidth run%s", service->runs, service->runs == 1 ? "" : "s");
    if (service->failed)
        lh_append(line, sizeof(line), ": %s", service->failure.cause);
    server->settings.log(server->settings.context, client->name.text, line);
    free(client);
}

/* Ends those that are over, or with `all` waits for each. */
static void end_services(struct lh_server *server, bool all)
{
    for (struct client *client = LIST_FIRST(&server->clients), *next; client; client = next) {
        next = LIST_NEXT(client, link);
        if (all || client->ended)
            end_service(server, client);
    }
}

/* False if it must be turned away. */
static bool attend(struct lh_server *server, struct caller *caller, struct lh_error *err)
{
    if (!caller->admitted) {
        json_t *hello;
        if (!lh_channel_read(&caller->channel, &hello, err))
            return false;
        if (!hello)
            return lh_channel_check_heard(&caller->channel, LH_ADMISSION_NS, err);
        caller->admitted = lh_admission_check_hello(&caller->admission, hello, err);
        json_decref(hello);
        if (!caller->admitted)
            return false;
    }
    uint32_t most = server->settings.once ? 1 : server->settings.max_clients;
    if (most == 0 || server->client_count < most)
        return begin_service(server, caller, err);
    return lh_clock_now_ns() - caller->channel.heard_ns < HANDOVER_NS ||
           (most == 1 ? lh_fail(err, "try again when that test is over", "it is busy with another client")
                      : lh_fail(err, "try again later, or raise the server's --max-clients",
                                "it is busy with %u other clients", most));
}

static void take_turn(struct lh_server *server)
{
    struct pollfd fds[CALLERS_MAX + 2] = {{.fd = server->listener, .events = POLLIN},
                                          {.fd = server->ended, .events = POLLIN}};
    for (size_t i = 0; i < CALLERS_MAX; i++) {
        const struct caller *caller = &server->callers[i];
        fds[2 + i] = (struct pollfd){.fd = caller->admitted ? -1 : caller->channel.fd, .events = POLLIN};
    }
    poll(fds, LH_COUNT_OF(fds), NAP_MS);
    if (fds[1].revents && eventfd_read(server->ended, &(eventfd_t){0}) == 0)
        end_services(server, false);
    if (server->settings.once && server->served > 0)
        return;
    for (struct caller *caller = server->callers; caller < server->callers + CALLERS_MAX; caller++) {
        struct lh_error err;
        if (caller->channel.fd >= 0 && !attend(server, caller, &err))
            turn_away(server, caller, &err);
    }
    if (fds[0].revents)
        take_call(server);
}

bool lh_server_run(struct lh_server *server, struct lh_error *err)
{
    const struct lh_server_settings *settings = &server->settings;
    int64_t began_ns = lh_clock_now_ns();
    while (!settings->should_stop(settings->context)) {
        take_turn(server);
        if (settings->once && server->served > 0) {
            *err = server->last_failure;
            return !server->last_failed;
        }
        if (settings->wait_ns && !server->client_count && !server->served &&
            lh_clock_now_ns() - began_ns > settings->wait_ns)
            return lh_fail(err, NULL, "no client came in %s", lh_format_time((double)settings->wait_ns).text);
    }
    struct client *client;
    LIST_FOREACH (client, &server->clients, link)
        client->service.stopping = true;
    end_services(server, true);
    return true;
}
