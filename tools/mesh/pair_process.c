#include "tools/mesh/pair_process.h"

#include "core/engine/end.h"
#include "core/engine/server.h"
#include "tools/mesh/line.h"

static struct lh_egress_wish wish_of(const struct lh_end_order *order)
{
    return (struct lh_egress_wish){.device = order->device[0] ? order->device : NULL,
                                   .has_gid_index = order->has_gid_index,
                                   .gid_index = order->gid_index};
}

static void log_nothing(void *context, const char *client, const char *text)
{
    (void)context, (void)client, (void)text;
}

static bool never_stop(void *context)
{
    (void)context;
    return false;
}

/* Whoever can log in needs no caps. */
void lh_receiver_process(int fd, uint32_t id, const struct lh_end_order *order, const struct lh_key *key)
{
    struct lh_server_settings settings = {.port = order->port,
                                          .wish = wish_of(order),
                                          .key = key,
                                          .for_mesh = true,
                                          .open_port = lh_end_open,
                                          .log = log_nothing,
                                          .should_stop = never_stop};
    struct lh_error err = {0};
    struct lh_server *server = lh_server_open(&settings, &err);
    if (server && lh_line_send(fd, lh_order_new("listening", id, lh_end_order_members,
                                                &(struct lh_end_order){.port = lh_server_port(server)})))
        lh_server_run(server, &err);
    lh_line_send(fd, lh_order_new("failed", id, lh_error_members, &err));
    lh_server_close(server);
}

struct sender {
    struct lh_line_reader orders;
    uint32_t id;
};

/* Sends `answer`, and waits for the order of `type`. Its members go to `record`. */
static bool answer_and_await(struct sender *sender, json_t *answer, const char *type, const struct lh_member *members,
                             void *record, struct lh_error *err)
{
    json_t *order = lh_line_send(sender->orders.fd, answer) ? lh_line_await(&sender->orders) : NULL;
    if (!order)
        return lh_fail(err, NULL, "the agent is gone");
    bool read = lh_message_is(order, type) ? !members || lh_record_read(members, order, record, err)
                                           : lh_fail_unexpected(err, order);
    json_decref(order);
    return read;
}

static bool wait_for_the_others(void *context, struct lh_error *err)
{
    struct sender *sender = context;
    return answer_and_await(sender, lh_order_new("ready", sender->id, NULL, NULL), "go", NULL, NULL, err) &&
           (lh_line_send(sender->orders.fd, lh_order_new("started", sender->id, NULL, NULL)) ||
            lh_fail(err, NULL, "the agent is gone"));
}

void lh_sender_process(int fd, uint32_t id, const struct lh_end_order *order, const struct lh_key *key)
{
    struct sender sender = {{fd}, id};
    struct lh_target target = {.host = order->address,
                               .port = order->port,
                               .key = key,
                               .wish = wish_of(order),
                               .marking = order->marking,
                               .has_tos = order->has_tos,
                               .has_service_level = order->has_service_level,
                               .by_cm = order->by_cm};
    struct lh_error err;
    struct lh_run_settings settings = {0};
    struct lh_session *session = lh_session_open(&target, NULL, &err);
    json_t *last;
    if (session && answer_and_await(&sender, lh_connected_write(id, lh_session_facts(session)), "prepare",
                                    lh_settings_members, &settings, &err)) {
        struct lh_run_result result;
        struct lh_run_observer observer = {.ready = wait_for_the_others, .context = &sender};
        if (lh_session_run(session, &settings, &observer, &result, &err))
            err = (struct lh_error){0};
        last = lh_pair_result_write(id, &result, &err);
        lh_run_result_free(&result);
    } else {
        last = lh_order_new("failed", id, lh_error_members, &err);
    }
    lh_session_close(session); /* first, so that the next round finds the receiver free */
    lh_line_send(fd, last);
    lh_line_close(&sender.orders);
}
