#include "core/engine/service.h"

#include <stdlib.h>

#include "core/base/units.h"
#include "core/engine/responder.h"

struct client {
    struct lh_service *service;
    struct lh_responder responder; /* its port is NULL until the client has said "open" */
    int64_t run_began_ns;          /* when the run was prepared, and then when it was started */
};

static bool send_to_client(void *context, json_t *message, struct lh_error *err)
{
    return lh_channel_send(context, message, err);
}

void lh_service_refuse(struct lh_channel *channel, const struct lh_error *cause)
{
    struct lh_error ignored;
    lh_channel_send(channel, lh_message_new("error", lh_error_members, cause), &ignored);
}

static bool open_port(struct client *client, const json_t *message, struct lh_error *err)
{
    struct lh_service *service = client->service;
    struct lh_responder *responder = &client->responder;
    if (!lh_message_is(message, "open"))
        return lh_fail_unexpected(err, message);
    if (!lh_record_read(lh_address_members, message, &responder->peer, err))
        return false;
    /* The client chooses the partition. One that names none uses the first of its table. */
    struct lh_egress_wish wish = service->settings->wish;
    wish.partition = (struct lh_partition_wish){.has_index = responder->peer.pkey == 0, .pkey = responder->peer.pkey};
    struct lh_end_facts facts;
    struct lh_egress egress;
    responder->port = service->settings->open_port(service->channel.fd, &wish, &facts, &egress, err);
    return responder->port && lh_channel_send(&service->channel, lh_opened_write(&facts, &responder->caps), err);
}

static bool hear(struct client *client, json_t *message, struct lh_error *err)
{
    struct lh_responder *responder = &client->responder;
    bool was_idle = responder->state == LH_RESPONDER_IDLE, had_started = responder->started;
    bool heard = responder->port ? lh_responder_hear(responder, message, err) : open_port(client, message, err);
    json_decref(message);
    client->service->channel.heard_ns = lh_clock_now_ns(); /* our own work is not the client's silence */
    if (was_idle || had_started != responder->started)
        client->run_began_ns = client->service->channel.heard_ns;
    return heard;
}

static bool check_deadlines(struct client *client, struct lh_error *err)
{
    struct lh_service *service = client->service;
    const struct lh_server_settings *settings = service->settings;
    int64_t now_ns = lh_clock_now_ns();
    if (service->stopping)
        return lh_fail(err, "try again when it is back", "the server is shutting down");
    if (settings->session_ns && now_ns - service->began_ns > settings->session_ns)
        return lh_fail(err, "raise the server's --max-session", "the session has reached the cap of %s",
                       lh_format_time((double)settings->session_ns).text);
    const struct lh_responder *responder = &client->responder;
    if (responder->state == LH_RESPONDER_IDLE)
        return lh_channel_check_heard(&service->channel, responder->port ? LH_IDLE_NS : LH_SILENCE_NS, err);
    /* The QPs already carry what the client posts, so its heartbeats must not put off the start, and with it the cap.
     */
    if (responder->state == LH_RESPONDER_PREPARED)
        return now_ns - client->run_began_ns <= LH_IDLE_NS ||
               lh_fail_late(err, &service->channel, "has not started its run", LH_IDLE_NS);
    if (settings->caps.run_ns && now_ns - client->run_began_ns > settings->caps.run_ns + LH_SILENCE_NS)
        return lh_fail(err, "raise the server's --max-time", "the run has gone beyond the cap of %s",
                       lh_format_time((double)settings->caps.run_ns).text);
    return lh_channel_check_heard(&service->channel, LH_SILENCE_NS, err) && lh_channel_beat(&service->channel, err);
}

/* Drives the QPs until they are idle and it has waited, or for 10 ms. */
static bool work(struct client *client, struct lh_error *err)
{
    struct lh_responder *responder = &client->responder;
    if (!lh_responder_has_work(responder)) {
        lh_channel_wait(&client->service->channel);
        return true;
    }
    for (int64_t until_ns = lh_clock_now_ns() + LH_LOOK_NS;
         lh_clock_now_ns() < until_ns && lh_responder_has_work(responder);) {
        bool busy = false;
        if (!lh_responder_step(responder, &busy, err))
            return false;
        if (!busy && lh_responder_has_work(responder))
            return lh_responder_wait(responder, err);
    }
    return true;
}

/* True if the client left between two runs. */
static bool serve(struct client *client, struct lh_error *err)
{
    struct lh_channel *channel = &client->service->channel;
    for (;;) {
        json_t *message;
        if (!lh_channel_read(channel, &message, err))
            return channel->closed && client->responder.state == LH_RESPONDER_IDLE;
        bool going = message ? hear(client, message, err) && check_deadlines(client, err)
                             : check_deadlines(client, err) && work(client, err);
        if (!going)
            return false;
    }
}

void lh_service_run(struct lh_service *service)
{
    struct client *client = calloc(1, sizeof(*client));
    service->failed = !client;
    if (client) {
        client->service = service;
        service->channel.heard_ns = service->began_ns;
        client->responder.caps = service->settings->caps;
        client->responder.reservations = service->settings->for_mesh ? NULL : service->reservations;
        client->responder.output = (struct lh_message_output){send_to_client, &service->channel};
        client->responder.cancel_fd = service->channel.fd;
        service->channel.most_bytes = LH_MESSAGE_MAX_BYTES;
        service->failed = !serve(client, &service->failure);
        service->runs = client->responder.runs;
        lh_responder_close(&client->responder);
        lh_port_close(client->responder.port);
        free(client);
    } else {
        lh_fail_memory(&service->failure);
    }
    if (service->failed)
        lh_service_refuse(&service->channel, &service->failure);
}
