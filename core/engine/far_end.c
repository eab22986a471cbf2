#include "core/engine/far_end.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"

static bool keep_message(void *context, json_t *message, struct lh_error *err)
{
    return json_array_append_new(context, message) == 0 || lh_fail_memory(err);
}

bool lh_far_end_open_local(struct lh_far_end *far, struct lh_port *port, const struct lh_port_address *client,
                           struct lh_error *err)
{
    *far = (struct lh_far_end){.channel = {.fd = -1, .peer = "the far end"}, .inbox = json_array()};
    far->responder = calloc(1, sizeof(*far->responder));
    if (!far->responder) {
        lh_port_close(port);
        return lh_fail_memory(err);
    }
    *far->responder = (struct lh_responder){
        .port = port, .peer = *client, .output = {keep_message, far->inbox}, .cancel_fd = -1, .proved = true};
    return far->inbox || lh_fail_memory(err);
}

void lh_far_end_close(struct lh_far_end *far)
{
    if (far->responder) {
        lh_responder_close(far->responder);
        lh_port_close(far->responder->port);
        free(far->responder);
    }
    json_decref(far->inbox);
    lh_channel_close(&far->channel);
}

static bool lose(struct lh_far_end *far)
{
    far->lost = true;
    return false;
}

/* Never waits. An "error" ends the session. */
static bool take_message(struct lh_far_end *far, json_t **message, struct lh_error *err)
{
    if (far->responder) {
        *message = json_incref(json_array_get(far->inbox, 0));
        json_array_remove(far->inbox, 0);
    } else if (!lh_channel_read(&far->channel, message, err)) {
        return lose(far);
    }
    if (!*message || !lh_message_is(*message, "error"))
        return true;
    lh_fail_as_server(err, *message);
    json_decref(*message);
    *message = NULL;
    return lose(far);
}

/* A server that has hung up may have said why first. */
static bool lose_and_ask_why(struct lh_far_end *far, struct lh_error *err)
{
    json_t *message;
    if (lh_channel_read(&far->channel, &message, &(struct lh_error){0}) && message && lh_message_is(message, "error"))
        lh_fail_as_server(err, message);
    json_decref(message);
    return lose(far);
}

bool lh_far_end_tell(struct lh_far_end *far, json_t *message, struct lh_error *err)
{
    if (!far->responder) {
        far->channel.heard_ns = lh_clock_now_ns(); /* it had no cause to speak until now */
        return lh_channel_send(&far->channel, message, err) || lose_and_ask_why(far, err);
    }
    bool heard = message ? lh_responder_hear(far->responder, message, err) : lh_fail_memory(err);
    json_decref(message);
    return heard || lose(far);
}

static bool is_news_of_run(const json_t *message)
{
    return lh_message_is(message, "interval") || lh_message_is(message, "done");
}

/* For a message that nobody waits for. */
static bool pass_over(struct lh_far_end *far, const json_t *message, bool finishing, struct lh_error *err)
{
    if (lh_message_is(message, "failed"))
        return finishing || lh_fail_as_server(err, message);
    return lh_message_is(message, "alive") || is_news_of_run(message) || lh_fail_unexpected(err, message) || lose(far);
}

/* Heartbeats are no answer, and do not put the deadline off. */
static bool may_wait_on(struct lh_far_end *far, int64_t asked_ns, int64_t patience_ns,
                        const struct lh_progress *progress, struct lh_error *err)
{
    if (far->responder) /* it says at once all that it will */
        return json_array_size(far->inbox) > 0 || lh_fail(err, NULL, "the far end gave no answer");
    if (!lh_progress_report(progress, LH_UNKNOWN, "waiting for the server"))
        return lh_fail_interrupted(err);
    if (lh_clock_now_ns() - asked_ns > patience_ns)
        return lh_fail_late(err, &far->channel, "has not answered", patience_ns);
    lh_channel_wait(&far->channel);
    return true;
}

json_t *lh_far_end_await(struct lh_far_end *far, const char *type, int64_t patience_ns,
                         const struct lh_progress *progress, struct lh_error *err)
{
    int64_t asked_ns = lh_clock_now_ns();
    for (json_t *message; take_message(far, &message, err);) {
        if (message && lh_message_is(message, type))
            return message;
        bool going = !message || pass_over(far, message, strcmp(type, "result") == 0, err);
        json_decref(message);
        if (!going || !(may_wait_on(far, asked_ns, patience_ns, progress, err) || lose(far)))
            break;
    }
    return NULL;
}

bool lh_far_end_tend(struct lh_far_end *far, int64_t now_ns, json_t **message, bool *busy, struct lh_error *err)
{
    *message = NULL;
    if (far->responder) {
        if (lh_responder_has_work(far->responder) && !lh_responder_step(far->responder, busy, err))
            return lose(far);
        if (json_array_size(far->inbox) == 0)
            return true;
    } else if (now_ns < far->next_ns) {
        return true;
    }
    if (!take_message(far, message, err))
        return false;
    if (!*message) {
        far->next_ns = now_ns + LH_LOOK_NS;
        return (lh_channel_check_heard(&far->channel, LH_SILENCE_NS, err) && lh_channel_beat(&far->channel, err)) ||
               lose(far);
    }
    *busy = true;
    if (is_news_of_run(*message))
        return true;
    bool going = pass_over(far, *message, false, err);
    json_decref(*message);
    *message = NULL;
    return going;
}

int64_t lh_far_end_due_ns(const struct lh_far_end *far)
{
    if (!far->responder)
        return far->next_ns;
    return lh_responder_has_work(far->responder) ? lh_monitor_due_ns(&far->responder->monitor) : INT64_MAX;
}
