#include "tools/mesh/remote.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/engine/channel.h"
#include "tools/mesh/hosts.h"

/* While one pair is slow at a step, the others' receivers wait; so each step ends before they would give up. */
#define CONNECTING_NS (LH_IDLE_NS / 4 * 3)
#define PREPARING_NS (LH_SILENCE_NS / 4 * 3)

#define USUAL_NS (2 * LH_NS_PER_S)
#define LONGEST_NS (20 * LH_NS_PER_S)
#define USUAL_SKEW_NS (250 * LH_NS_PER_MS)

/* A receiver's id is its index plus 1. A pair's is never used twice, so that late answers are known as such. */
enum { FIRST_PAIR_ID = 1 + LH_MESH_ENDS_MAX };

/* What a process was last asked to do. */
enum step { IDLE, LISTENING, CONNECTING, PREPARING, STARTING, RUNNING };

struct receiver {
    size_t host;
    enum step step;
    uint32_t port;
    struct lh_error failure;
};

struct remote {
    struct lh_mesh_ends ends;
    struct lh_end_list from, to;
    struct lh_end_order order;
    struct lh_launcher launcher;
    struct lh_hosts *hosts;
    size_t *sender_hosts;
    struct receiver *receivers;

    size_t count; /* of the pairs that are connected */
    struct lh_pair_run *pairs;
    enum step *steps;
    uint32_t first_id;
    size_t awaited;     /* the processes that are not idle */
    int64_t started_ns; /* when the last pair said that it had started */
    bool lost_in_run;
};

static void set_step(struct remote *self, enum step *step, enum step next)
{
    self->awaited = self->awaited + (next != IDLE) - (*step != IDLE);
    *step = next;
}

/* Takes over `order`. */
static void tell_pair(struct remote *self, size_t index, json_t *order, enum step next)
{
    lh_hosts_tell(self->hosts, self->sender_hosts[self->pairs[index].from], order);
    set_step(self, &self->steps[index], next);
}

static void drop_pair(struct remote *self, size_t index)
{
    tell_pair(self, index, lh_order_new("drop", self->first_id + (uint32_t)index, NULL, NULL), IDLE);
}

/* One that has given its result is past harm. */
static void fail_pair(struct remote *self, size_t index, const struct lh_error *failure)
{
    struct lh_pair_run *pair = &self->pairs[index];
    if (lh_pair_run_failed(pair) || pair->run.started)
        return;
    pair->failure = *failure;
    pair->run.unreachable = pair->run.retries_exceeded = pair->run.needs_longer_timeout = false;
    pair->run.started = self->steps[index] >= STARTING;
    self->lost_in_run |= pair->run.started;
    drop_pair(self, index);
}

static void fail_receiver(struct remote *self, size_t index, const struct lh_error *failure)
{
    struct receiver *receiver = &self->receivers[index];
    if (!receiver->failure.cause[0])
        receiver->failure = *failure;
    set_step(self, &receiver->step, IDLE);
    for (size_t i = 0; i < self->count; i++)
        if (self->pairs[i].to == index)
            fail_pair(self, i, failure);
}

static void lose_host(void *context, size_t host)
{
    struct remote *self = context;
    const struct lh_error *failure = lh_hosts_failure(self->hosts, host);
    for (size_t i = 0; i < self->ends.to.count; i++)
        if (self->receivers[i].host == host)
            fail_receiver(self, i, failure);
    for (size_t i = 0; i < self->count; i++)
        if (self->sender_hosts[self->pairs[i].from] == host)
            fail_pair(self, i, failure);
}

/* Fills `err` from a "failed", or for any other message that is out of place. */
static bool fail_as_told(const json_t *message, struct lh_error *err)
{
    *err = (struct lh_error){.cause = "no cause was given"};
    if (!lh_message_is(message, "failed"))
        return lh_fail_unexpected(err, message);
    lh_record_read(lh_error_members, message, err, err);
    return false;
}

static void hear_receiver(struct remote *self, size_t index, const json_t *message)
{
    struct lh_end_order told = {0};
    struct lh_error failure;
    if (lh_message_is(message, "listening") ? lh_record_read(lh_end_order_members, message, &told, &failure)
                                            : fail_as_told(message, &failure)) {
        self->receivers[index].port = told.port;
        set_step(self, &self->receivers[index].step, IDLE);
        return;
    }
    lh_error_prefix(&failure, "on %s", self->ends.to.names[index]);
    fail_receiver(self, index, &failure);
}

static bool take_answer(struct remote *self, size_t index, const json_t *message, struct lh_error *err)
{
    struct lh_pair_run *pair = &self->pairs[index];
    enum step *step = &self->steps[index], next = IDLE;
    if (*step == CONNECTING && lh_message_is(message, "connected")) {
        if (!lh_connected_read(message, &pair->facts, err))
            return false;
    } else if (*step == STARTING && lh_message_is(message, "started")) {
        self->started_ns = lh_clock_now_ns();
        next = RUNNING;
    } else if (*step >= PREPARING && lh_message_is(message, "result")) {
        if (!lh_pair_result_read(message, &pair->run, &pair->failure, err)) {
            pair->run.started = false;
            return false;
        }
        self->lost_in_run |=
            pair->run.started && lh_pair_run_failed(pair) && !pair->run.retries_exceeded && !pair->run.unreachable;
    } else if (*step != PREPARING || !lh_message_is(message, "ready")) {
        return fail_as_told(message, err);
    }
    set_step(self, step, next);
    return true;
}

static void hear(void *context, size_t host, const json_t *message)
{
    struct remote *self = context;
    uint32_t id = lh_order_id(message);
    size_t receiver = id - 1, pair = id - self->first_id;
    struct lh_error failure;
    if (receiver < self->ends.to.count && self->receivers[receiver].host == host)
        hear_receiver(self, receiver, message);
    else if (pair < self->count && self->sender_hosts[self->pairs[pair].from] == host &&
             !lh_pair_run_failed(&self->pairs[pair]) && !take_answer(self, pair, message, &failure))
        fail_pair(self, pair, &failure);
}

struct wait {
    const char *doing;   /* "connecting" */
    int64_t patience_ns; /* after which those that have not answered fail */
    int64_t expected_ns; /* or 0 */
};

static bool await_answers(struct remote *self, struct wait wait, const struct lh_progress *progress,
                          struct lh_error *err)
{
    int64_t began_ns = lh_clock_now_ns();
    for (int64_t waited_ns = 0; self->awaited > 0 && !self->lost_in_run; waited_ns = lh_clock_now_ns() - began_ns) {
        double fraction = (double)waited_ns / lh_unless_zero((double)wait.expected_ns);
        if (!lh_progress_report(progress, fraction > 1 ? 1 : fraction, wait.doing))
            return lh_fail_interrupted(err);
        lh_hosts_listen(self->hosts);
        if (waited_ns <= wait.patience_ns)
            continue;
        struct lh_error late;
        lh_error_set(&late, "see whether its hosts hang", "it was still %s after %s", wait.doing,
                     lh_format_time((double)wait.patience_ns).text);
        for (size_t i = 0; i < self->ends.to.count; i++)
            if (self->receivers[i].step != IDLE)
                fail_receiver(self, i, &late);
        for (size_t i = 0; i < self->count; i++)
            if (self->steps[i] != IDLE)
                fail_pair(self, i, &late);
    }
    return true;
}

static bool connect_pairs(struct lh_mesh_ends *ends, struct lh_pair_run *pairs, size_t count,
                          const struct lh_progress *progress, struct lh_error *err)
{
    struct remote *self = (struct remote *)ends;
    int64_t began_ns = lh_clock_now_ns();
    self->pairs = pairs;
    self->count = count;
    for (size_t i = 0; i < count; i++) {
        const struct receiver *receiver = &self->receivers[pairs[i].to];
        const struct lh_error *failure = lh_hosts_failure(self->hosts, self->sender_hosts[pairs[i].from]);
        if (failure || receiver->failure.cause[0]) {
            pairs[i].failure = failure ? *failure : receiver->failure;
            continue;
        }
        struct lh_end_order order = self->order;
        memcpy(order.address, self->to.ends[pairs[i].to].address, sizeof order.address);
        memcpy(order.device, self->from.ends[pairs[i].from].device, sizeof order.device);
        order.port = receiver->port;
        tell_pair(self, i, lh_order_new("connect", self->first_id + (uint32_t)i, lh_end_order_members, &order),
                  CONNECTING);
    }
    bool waited = await_answers(self, (struct wait){"connecting", CONNECTING_NS}, progress, err);
    ends->setup_ns = (double)(lh_clock_now_ns() - began_ns);
    return waited;
}

static void tell_pairs(struct remote *self, const char *type, const struct lh_run_settings *settings, enum step next)
{
    for (size_t i = 0; i < self->count; i++)
        if (!lh_pair_run_failed(&self->pairs[i]))
            tell_pair(self, i,
                      lh_order_new(type, self->first_id + (uint32_t)i, settings ? lh_settings_members : NULL, settings),
                      next);
}

/* No clocks are compared: each pair started after it was told to, and before it was heard to have. */
static bool run_pairs(struct lh_mesh_ends *ends, const struct lh_run_settings *settings, int64_t *skew_ns,
                      const struct lh_progress *progress, struct lh_error *err)
{
    struct remote *self = (struct remote *)ends;
    tell_pairs(self, "prepare", settings, PREPARING);
    if (!await_answers(self, (struct wait){"creating QPs", PREPARING_NS}, progress, err))
        return false;
    int64_t go_ns = self->started_ns = lh_clock_now_ns();
    tell_pairs(self, "go", NULL, STARTING);
    /* A run goes on for up to twice its time, if a QP has not completed twice. */
    struct wait wait = {"measuring", 2 * settings->duration_ns + LH_IDLE_NS, settings->duration_ns};
    bool waited = await_answers(self, wait, progress, err);
    *skew_ns = self->started_ns - go_ns;
    return waited;
}

static void disconnect_pairs(struct lh_mesh_ends *ends)
{
    struct remote *self = (struct remote *)ends;
    for (size_t i = 0; i < self->count; i++)
        drop_pair(self, i);
    self->first_id += (uint32_t)self->count;
    self->count = 0;
    self->lost_in_run = false;
}

static void close_ends(struct lh_mesh_ends *ends)
{
    struct remote *self = (struct remote *)ends;
    lh_hosts_close(self->hosts);
    lh_launcher_close(&self->launcher);
    free(self->steps);
    free(self->receivers);
    free(self->sender_hosts);
    lh_end_list_free(&self->to);
    lh_end_list_free(&self->from);
    free(self);
}

static const struct lh_mesh_ends_ops remote_ops = {connect_pairs, run_pairs, disconnect_pairs, close_ends};

static void start_receiver(struct remote *self, size_t index)
{
    const struct lh_listed_end *end = &self->to.ends[index];
    struct receiver *receiver = &self->receivers[index];
    receiver->host = lh_hosts_add(self->hosts, end->login);
    const struct lh_error *failure = lh_hosts_failure(self->hosts, receiver->host);
    if (failure) {
        receiver->failure = *failure;
        return;
    }
    struct lh_end_order order = self->order;
    memcpy(order.device, end->device, sizeof order.device);
    for (size_t i = 0; i < index && order.port != 0; i++)
        order.port += self->receivers[i].host == receiver->host;
    lh_hosts_tell(self->hosts, receiver->host,
                  lh_order_new("serve", 1 + (uint32_t)index, lh_end_order_members, &order));
    set_step(self, &receiver->step, LISTENING);
}

static bool start(struct remote *self, const struct lh_remote_settings *settings, const struct lh_progress *progress,
                  struct lh_error *err)
{
    size_t senders = self->ends.from.count, receivers = self->ends.to.count;
    self->sender_hosts = calloc(senders, sizeof *self->sender_hosts);
    self->steps = calloc(senders, sizeof *self->steps);
    self->receivers = calloc(receivers, sizeof *self->receivers);
    if (!self->sender_hosts || !self->steps || !self->receivers)
        return lh_fail_memory(err);
    if (!lh_launcher_open(&self->launcher, settings->launcher, settings->program, err))
        return false;
    self->hosts = lh_hosts_open(&self->launcher, senders + receivers, settings->timeout_ns,
                                &(struct lh_host_listener){hear, lose_host, self}, err);
    if (!self->hosts)
        return false;
    for (size_t i = 0; i < senders; i++)
        self->sender_hosts[i] = lh_hosts_add(self->hosts, self->from.ends[i].login);
    for (size_t i = 0; i < receivers; i++)
        start_receiver(self, i);
    while (lh_hosts_starting(self->hosts) > 0) {
        if (!lh_progress_report(progress, LH_UNKNOWN, "starting the hosts"))
            return lh_fail_interrupted(err);
        lh_hosts_listen(self->hosts);
    }
    return await_answers(self, (struct wait){"opening its TCP port", settings->timeout_ns}, progress, err);
}

struct lh_mesh_ends *lh_remote_ends_open(struct lh_end_list *from, struct lh_end_list *to,
                                         const struct lh_remote_settings *settings, const struct lh_progress *progress,
                                         struct lh_error *err)
{
    struct remote *self = calloc(1, sizeof *self);
    if (!self) {
        lh_end_list_free(from);
        lh_end_list_free(to);
        lh_fail_memory(err);
        return NULL;
    }
    self->ends = (struct lh_mesh_ends){.ops = &remote_ops,
                                       .from = {from->names.count, from->names.words},
                                       .to = {to->names.count, to->names.words},
                                       .usual_ns = USUAL_NS,
                                       .longest_ns = LONGEST_NS,
                                       .skew_ns = USUAL_SKEW_NS};
    self->from = *from;
    self->to = *to;
    self->order = settings->order;
    self->first_id = FIRST_PAIR_ID;
    if (start(self, settings, progress, err))
        return &self->ends;
    close_ends(&self->ends);
    return NULL;
}
