#include <arpa/inet.h>
#include <string.h>

#include "check.h"
#include "core/engine/admission.h"
#include "core/engine/network.h"
#include "core/engine/responder.h"
#include "engine/rig.h"

static struct lh_error err;

/* Plays a client, one message at a time. */
static struct lh_port *client_port;
static struct lh_responder responder;
static json_t *said;

static bool keep(void *context, json_t *message, struct lh_error *unused)
{
    (void)context, (void)unused;
    json_decref(said);
    said = message;
    return true;
}

static int open_responder(void **state)
{
    (void)state;
    responder = (struct lh_responder){.output.send = keep, .cancel_fd = -1};
    rig_open("sim:rate=10G,rtt=1ms", &client_port, &responder.port);
    return 0;
}

static int close_responder(void **state)
{
    (void)state;
    lh_responder_close(&responder);
    lh_port_close(responder.port);
    lh_port_close(client_port);
    return !keep(NULL, NULL, NULL);
}

static bool tell(json_t *message)
{
    bool heard = lh_responder_hear(&responder, message, &err);
    json_decref(message);
    return heard;
}

/* Gives whether the server agreed. An honest client then has what the server's buffer holds. */
static bool try_run(struct lh_workload workload, enum lh_run_direction direction, bool honest)
{
    struct lh_run_plan plan = {.settings = {.workload = workload,
                                            .direction = direction,
                                            .mtu = 1024,
                                            .threads = 1,
                                            .interval_ns = LH_NS_PER_S},
                               .rtt_ns = 1,
                               .most_ns = 1,
                               .is_probe = direction == LH_RUN_FORWARD,
                               .stride = 1,
                               .read_depth = 1};
    struct lh_workers *workers = lh_workers_open(client_port, &plan, LH_END_CLIENT, &err);
    assert_true(
        tell(lh_message_set(lh_message_new("prepare", lh_plan_members, &plan), "groups", lh_groups_write(workers))));
    bool agreed = lh_message_is(said, "prepared");
    struct lh_proof proof = {0};
    if (agreed && honest) {
        const struct lh_worker *worker = lh_worker_at(responder.workers, 0);
        memcpy(&proof, worker->group->buffer + worker->layout.ping_at, sizeof(proof));
    }
    assert_true(tell(lh_message_new("start", NULL, NULL)));
    assert_true(tell(lh_message_new("finish", lh_proof_members, &proof)));
    lh_workers_close(workers);
    return agreed;
}

TEST(no_bulk_data_goes_to_an_address_that_was_not_proved)
{
    struct lh_workload ping = {LH_OP_READ, 16, 1, 1}, read = {LH_OP_READ, 4096, 1, 1}, write = {LH_OP_WRITE, 16, 1, 1};
    for (int honest = 0; honest <= 1; honest++) {
        assert_false(try_run(read, LH_RUN_FORWARD, true));
        assert_false(try_run(write, LH_RUN_REVERSE, true));
        assert_false(try_run(ping, LH_RUN_REVERSE, true));
        assert_true(try_run(ping, LH_RUN_FORWARD, honest));
    }
    assert_true(try_run(read, LH_RUN_FORWARD, true));
    assert_true(try_run(write, LH_RUN_REVERSE, true));
}

TEST(a_message_out_of_place_ends_the_session)
{
    assert_false(tell(lh_message_new("start", NULL, NULL)));
    assert_contains(err.cause, "'start' is out of place");
}

TEST(a_plan_with_a_bad_value_is_refused_by_its_key)
{
    assert_true(tell(json_loads("{\"type\": \"prepare\", \"settings\": {\"workload\": {\"qps\": 16385}}}", 0, NULL)));
    assert_true(lh_message_is(said, "failed"));
    assert_contains(json_string_value(json_object_get(said, "cause")), "'qps'");
}

/* Gives the step that failed, or NULL. */
static const char *admit(const char *server_text, const char *client_text, bool replay)
{
    struct lh_key server_key, client_key;
    assert_true(lh_key_from_text(server_text, &server_key, &err) && lh_key_from_text(client_text, &client_key, &err));
    struct lh_admission server = {.key = &server_key}, client = {.key = &client_key};
    json_t *greeting = lh_admission_greet(&server, &err), *hello = lh_admission_hello(&client, greeting, &err);
    if (replay)
        json_decref(lh_admission_greet(&server, &err));
    bool admitted = lh_admission_check_hello(&server, hello, &err);
    json_t *welcome = lh_admission_welcome(&server);
    bool trusted = lh_admission_check_welcome(&client, welcome, &err);
    json_decref(greeting);
    json_decref(hello);
    json_decref(welcome);
    assert_int_equal(admitted, trusted);
    return admitted ? NULL : err.cause;
}

TEST(both_ends_need_the_key_and_an_old_answer_is_worth_nothing)
{
    assert_null(admit("0123456789abcdef\n", "  0123456789abcdef\r\n", false));
    assert_non_null(admit("0123456789abcdef", "0123456789abcdeg", false));
    assert_non_null(admit("0123456789abcdef", "0123456789abcdef", true));
}

static bool holds(const char *network_text, const char *address_text)
{
    struct lh_network network, address;
    assert_true(lh_network_parse(network_text, &network, &err) && lh_network_parse(address_text, &address, &err));
    return lh_network_holds(&network, &address.address);
}

TEST(networks_hold_their_own_addresses_alone)
{
    assert_true(holds("192.0.2.128/25", "192.0.2.255"));
    assert_false(holds("192.0.2.128/25", "192.0.2.127"));
    assert_true(holds("0.0.0.0/0", "198.51.100.1"));
    assert_false(holds("0.0.0.0/0", "2001:db8::1"));
    assert_false(holds("::/0", "198.51.100.1"));
    assert_true(holds("2001:db8::/33", "2001:db8:7fff::1"));
    assert_false(holds("2001:db8::/33", "2001:db8:8000::1"));
    assert_false(holds("192.0.2.7", "192.0.2.6"));

    const char *bad[] = {"", "/8", "192.0.2.0/", "192.0.2.0/33", "::/129", "192.0.2/24", "192.0.2.0/-1", "far/8"};
    for (size_t i = 0; i < sizeof(bad) / sizeof(bad[0]); i++)
        assert_false(lh_network_parse(bad[i], &(struct lh_network){0}, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_bulk_data_goes_to_an_address_that_was_not_proved),
        cmocka_unit_test(a_message_out_of_place_ends_the_session),
        cmocka_unit_test(a_plan_with_a_bad_value_is_refused_by_its_key),
        cmocka_unit_test(both_ends_need_the_key_and_an_old_answer_is_worth_nothing),
        cmocka_unit_test(networks_hold_their_own_addresses_alone),
    };
    return cmocka_run_group_tests(tests, open_responder, close_responder);
}
