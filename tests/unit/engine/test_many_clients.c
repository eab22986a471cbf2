/* A real server on loopback, whose ports are simulated. The test plays its clients, one message at a time. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "check.h"
#include "core/engine/end.h"
#include "core/engine/server.h"
#include "core/engine/sign_in.h"
#include "engine/rig.h"

enum { CLIENTS = 3 };

static struct lh_error err;
static struct lh_server *server;
static pthread_t server_thread;
static atomic_bool stopping;
static atomic_int sessions_ended;
static struct lh_port *_Atomic next_port;

static struct client {
    struct lh_far_end far;
    struct lh_port *port, *server_port;
    struct lh_workers *workers;
    struct lh_proof proof;
    struct lh_end_result result;
} clients[CLIENTS];

static struct lh_port *open_port(int control_fd, const struct lh_egress_wish *wish, struct lh_end_facts *facts,
                                 struct lh_egress *egress, struct lh_error *unused)
{
    (void)control_fd, (void)wish, (void)egress, (void)unused;
    *facts = lh_end_facts_of(next_port);
    return next_port;
}

static void note(void *context, const char *client, const char *text)
{
    (void)context, (void)client;
    sessions_ended += strstr(text, " after ") != NULL;
}

static bool should_stop(void *context)
{
    (void)context;
    return stopping;
}

static void *run_server(void *unused)
{
    lh_server_run(server, &(struct lh_error){0});
    return unused;
}

static json_t *ask(struct client *client, json_t *message, const char *answer)
{
    assert_true(lh_far_end_tell(&client->far, message, &err));
    return lh_far_end_await(&client->far, answer, LH_SILENCE_NS, NULL, &err);
}

static void finish(struct client *client)
{
    json_t *result = ask(client, lh_message_new("finish", lh_proof_members, &client->proof), "result");
    assert_true(result && lh_result_read(result, client->workers->plan.settings.workload.qps, &client->result, &err));
    json_decref(result);
    lh_transfer_free(&client->result.transfer);
    lh_workers_close(client->workers);
    client->workers = NULL;
}

/* Gives whether the server agreed. If so the run goes on until finish(), and the client has read the secret. */
static bool begin(struct client *client, struct lh_workload workload, double rate_bps)
{
    struct lh_run_plan plan = {.settings = {.workload = workload,
                                            .rate_limit_bps = rate_bps,
                                            .mtu = 1024,
                                            .threads = 1,
                                            .interval_ns = LH_NS_PER_S},
                               .rtt_ns = 1,
                               .most_ns = 1,
                               .is_probe = workload.size_bytes == LH_PING_BYTES,
                               .stride = 1,
                               .read_depth = 1};
    client->workers = lh_workers_open(client->port, &plan, LH_END_CLIENT, &err);
    json_t *prepare = lh_message_new("prepare", lh_plan_members, &plan);
    json_t *prepared = ask(client, lh_message_set(prepare, "groups", lh_groups_write(client->workers)), "prepared");
    if (!prepared) {
        finish(client);
        return false;
    }
    json_int_t address =
        json_integer_value(json_object_get(json_array_get(json_object_get(prepared, "groups"), 0), "buffer"));
    json_decref(prepared);
    const uint8_t *buffer;
    memcpy((void *)&buffer, &address, sizeof(buffer));
    memcpy(&client->proof, buffer + lh_worker_layout(&plan, LH_END_SERVER, 0).ping_at, sizeof(client->proof));
    assert_true(lh_far_end_tell(&client->far, lh_message_new("start", NULL, NULL), &err));
    return true;
}

static const struct lh_workload ping = {LH_OP_READ, LH_PING_BYTES, 1, 1}, bulk = {LH_OP_WRITE, 65536, 1, 1};
#define SLOW_BPS 1e6

static void enter(struct client *client, uint32_t server_port_number, uint8_t address)
{
    client->server_port->facts.port = server_port_number;
    client->port->facts.address.gid[15] = address;
    next_port = client->server_port;
    client->server_port = NULL;
    assert_true(lh_channel_connect(&client->far.channel, "127.0.0.1", lh_server_port(server), NULL, &err) &&
                lh_sign_in(&client->far, "127.0.0.1", NULL, NULL, &err));
    json_t *opened = ask(client, lh_message_new("open", lh_address_members, &client->port->facts.address), "opened");
    assert_non_null(opened);
    json_decref(opened);
}

static void enter_and_prove(struct client *client, uint32_t server_port_number, uint8_t address)
{
    enter(client, server_port_number, address);
    assert_true(begin(client, ping, SLOW_BPS));
    finish(client);
}

static int start_server(void **state)
{
    (void)state;
    for (struct client *client = clients; client < clients + CLIENTS; client++) {
        *client = (struct client){.far.channel.fd = -1};
        rig_open("sim:rate=10G,rtt=1ms", &client->port, &client->server_port);
    }
    stopping = false;
    sessions_ended = 0;
    struct lh_server_settings settings = {.bind = "127.0.0.1",
                                          .caps = {.memory_bytes = 10 << 20, .qps = 10, .rate_bps = 10e9},
                                          .open_port = open_port,
                                          .log = note,
                                          .should_stop = should_stop};
    server = lh_server_open(&settings, &err);
    return !server || pthread_create(&server_thread, NULL, run_server, NULL);
}

/* The rig is for one thread at a time. */
static void leave(struct client *client)
{
    int ended = sessions_ended + (client->far.channel.fd >= 0);
    lh_channel_close(&client->far.channel);
    while (sessions_ended < ended)
        sched_yield();
}

static int stop_server(void **state)
{
    (void)state;
    for (struct client *client = clients; client < clients + CLIENTS; client++) {
        leave(client);
        lh_workers_close(client->workers);
        lh_port_close(client->port);
        lh_port_close(client->server_port);
    }
    stopping = true;
    pthread_join(server_thread, NULL);
    lh_server_close(server);
    return rig.open_groups;
}

TEST(the_caps_hold_for_all_runs_together)
{
    const struct {
        struct lh_workload workload;
        double rate_bps;
        const char *says;
    } too_much_twice[] = {
        {{LH_OP_WRITE, 6 << 20, 1, 1}, SLOW_BPS, "of the server's --max-memory 10 MiB"},
        {{LH_OP_WRITE, 65536, 1, 6}, SLOW_BPS, "leave 4 of the server's --max-qps 10"},
        {{LH_OP_WRITE, 65536, 1, 1}, 6e9, "leave 4 Gb/s of the server's --max-rate 10 Gb/s"},
        {{LH_OP_READ, 65536, 1, 1}, 6e9, "leave 4 Gb/s of the server's --max-rate 10 Gb/s"},
    };
    enter_and_prove(&clients[0], 1, 1);
    enter_and_prove(&clients[1], 1, 2);
    for (size_t i = 0; i < sizeof(too_much_twice) / sizeof(too_much_twice[0]); i++) {
        assert_true(begin(&clients[0], too_much_twice[i].workload, too_much_twice[i].rate_bps));
        assert_false(begin(&clients[1], too_much_twice[i].workload, too_much_twice[i].rate_bps));
        assert_contains(err.cause, too_much_twice[i].says);
        finish(&clients[0]);
        assert_int_equal(clients[0].result.sharing.other_clients, 0);
        assert_true(begin(&clients[1], too_much_twice[i].workload, too_much_twice[i].rate_bps));
        finish(&clients[1]);
    }
}

TEST(a_full_direction_leaves_the_other_one_and_a_ping_free_and_a_lost_client_holds_nothing)
{
    enter_and_prove(&clients[0], 1, 1);
    assert_true(begin(&clients[0], bulk, 10e9));
    enter_and_prove(&clients[1], 1, 2);
    assert_true(begin(&clients[1], (struct lh_workload){LH_OP_READ, 65536, 1, 1}, 10e9));
    finish(&clients[1]);
    assert_false(begin(&clients[1], bulk, SLOW_BPS));
    leave(&clients[0]);
    assert_true(begin(&clients[1], bulk, 10e9));
}

TEST(one_clients_proof_serves_no_other)
{
    enter_and_prove(&clients[0], 1, 1);
    enter(&clients[1], 1, 1);
    assert_true(begin(&clients[0], ping, SLOW_BPS) && begin(&clients[1], ping, SLOW_BPS));
    clients[1].proof = clients[0].proof;
    finish(&clients[1]);
    assert_false(begin(&clients[1], bulk, SLOW_BPS));
    assert_contains(err.cause, "has not proved");
}

static void expect_sharing(const struct client *client, uint32_t others, bool server_port, bool client_port)
{
    assert_int_equal(client->result.sharing.other_clients, others);
    assert_int_equal(client->result.counters.count == 0, server_port);
    assert_int_equal(client->result.sharing.client_port, client_port);
}

TEST(a_port_that_two_runs_used_has_counters_for_neither)
{
    enter_and_prove(&clients[0], 1, 1);
    enter_and_prove(&clients[1], 1, 2);
    enter_and_prove(&clients[2], 2, 2);
    for (size_t i = 0; i < CLIENTS; i++)
        assert_true(begin(&clients[i], bulk, SLOW_BPS));
    for (size_t i = CLIENTS; i-- > 0;)
        finish(&clients[i]);
    expect_sharing(&clients[0], 2, true, false);
    expect_sharing(&clients[1], 2, true, true);
    expect_sharing(&clients[2], 2, false, true);

    assert_true(begin(&clients[0], bulk, SLOW_BPS));
    finish(&clients[0]);
    expect_sharing(&clients[0], 0, false, false);
}

#define WITH_SERVER(test) cmocka_unit_test_setup_teardown(test, start_server, stop_server)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SERVER(the_caps_hold_for_all_runs_together),
        WITH_SERVER(a_full_direction_leaves_the_other_one_and_a_ping_free_and_a_lost_client_holds_nothing),
        WITH_SERVER(one_clients_proof_serves_no_other),
        WITH_SERVER(a_port_that_two_runs_used_has_counters_for_neither),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
