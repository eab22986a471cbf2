#include "engine/rig.h"

#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "core/transport/sim/sim.h"

struct rig rig;
static struct lh_transport plain, rigged;

static bool passes(struct lh_error *err)
{
    return ++rig.calls != rig.failing_call ||
           lh_fail(err, "mend the rig", "call %lu was made to fail", rig.failing_call);
}

/* The peer's buffer is kept in front of the group's own. */
static uint8_t **peer_buffer_of(const struct lh_group *group)
{
    return (uint8_t **)(void *)group->buffer - 1;
}

static struct lh_group *open_group(struct lh_port *port, const struct lh_group_settings *settings, struct lh_error *err)
{
    struct lh_group *group = passes(err) ? plain.open_group(port, settings, err) : NULL;
    if (group) {
        uint8_t *memory = calloc(1, sizeof(uint8_t *) + settings->buffer_bytes);
        group->buffer = memory + sizeof(uint8_t *);
        group->address.buffer = (uintptr_t)group->buffer;
        rig.open_groups++;
    }
    return group;
}

static void close_group(struct lh_group *group)
{
    rig.open_groups--;
    free(peer_buffer_of(group));
    plain.close_group(group);
}

static bool connect_group(struct lh_group *group, const struct lh_port_address *peer,
                          const struct lh_group_address *peer_group, struct lh_error *err)
{
    memcpy(peer_buffer_of(group), &peer_group->buffer, sizeof(uint8_t *));
    return passes(err) && plain.connect(group, peer, peer_group, err);
}

static bool establish(struct lh_group *group, int cancel_fd, struct lh_error *err)
{
    (void)group, (void)cancel_fd;
    return passes(err);
}

static bool post(struct lh_group *group, uint32_t qp, const struct lh_request *requests, size_t count,
                 struct lh_error *err)
{
    for (const struct lh_request *request = requests; request < requests + count; request++) {
        uint8_t *local = group->buffer + request->local_offset,
                *remote = *peer_buffer_of(group) + request->remote_offset;
        uint8_t *to = request->op == LH_OP_READ ? local : remote, *from = request->op == LH_OP_READ ? remote : local;
        memcpy(to, from, request->size_bytes);
        if (request->size_bytes > 16 && ++rig.copies == rig.spoiled_copy)
            to[request->size_bytes - 1] ^= 1;
    }
    return passes(err) && plain.post(group, qp, requests, count, err);
}

static bool post_receives(struct lh_group *group, uint32_t qp, const struct lh_request *request, struct lh_error *err)
{
    return passes(err) && plain.post_receives(group, qp, request, err);
}

static int poll_group(struct lh_group *group, struct lh_completion *completions, int most, struct lh_error *err)
{
    return passes(err) ? plain.poll(group, completions, most, err) : -1;
}

static bool wait_for_group(struct lh_group *group, int64_t until_ns, int wake_fd, struct lh_error *err)
{
    return passes(err) && plain.wait(group, until_ns, wake_fd, err);
}

static void open_plain(const char *path, struct lh_port **client, struct lh_port **server)
{
    struct lh_error err;
    struct lh_sim_path sim_path;
    if (!lh_sim_parse(path, &sim_path, &err) || !lh_sim_open(&sim_path, NULL, client, server, &err))
        fail_msg("%s", err.cause);
}

void rig_open(const char *path, struct lh_port **client, struct lh_port **server)
{
    open_plain(path, client, server);
    rig = (struct rig){0};
    rigged = plain = *(*client)->transport;
    rigged.simulated = false;
    rigged.open_group = open_group;
    rigged.close_group = close_group;
    rigged.connect = connect_group;
    rigged.establish = establish;
    rigged.post = post;
    rigged.post_receives = post_receives;
    rigged.poll = poll_group;
    rigged.wait = wait_for_group;
    (*client)->transport = (*server)->transport = &rigged;
}

struct lh_session *simulated_session(const char *path)
{
    struct lh_port *client, *server;
    struct lh_error err;
    open_plain(path, &client, &server);
    struct lh_session *session = lh_session_open_pair(client, server, &err);
    if (!session)
        fail_msg("%s", err.cause);
    return session;
}

json_t *message_of(const char *text)
{
    char quoted[2048] = "";
    for (size_t i = 0; text[i] && i + 1 < sizeof(quoted); i++)
        quoted[i] = (char)(text[i] == '\'' ? '"' : text[i]);
    json_t *message = json_loads(quoted, 0, NULL);
    assert_non_null(message);
    return message;
}

struct lh_run_settings usual_settings(void)
{
    return (struct lh_run_settings){.workload = {.size_bytes = 65536, .depth = 128, .qps = 1}};
}
