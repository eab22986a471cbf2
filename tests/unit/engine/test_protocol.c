/* Protocol 1 as it is on the wire, and its limits. A text here may gain keys, but never lose or change one. */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "check.h"
#include "core/base/bytes.h"
#include "core/base/numbers.h"
#include "core/engine/channel.h"
#include "core/engine/messages.h"
#include "core/wire/psn.h"
#include "engine/rig.h"
#include "support/null_port.h"

#define ADDRESS "'gid': '00000000000000000000ffffc0000201', 'ip': '00000000000000000000ffffc0000202', 'lid': 3"

static struct lh_error err;

static void assert_holds(const json_t *written, json_t *expected, const char *name)
{
    const char *key;
    json_t *value;
    if (!json_is_object(expected) && !json_equal(written, expected))
        fail_msg("the key '%s' has changed", name);
    json_object_foreach (expected, key, value)
        assert_holds(json_object_get(written, key), value, key);
}

/* Takes over both. */
static void assert_kept(json_t *written, json_t *read)
{
    assert_holds(written, read, "");
    json_decref(written);
    json_decref(read);
}

static void assert_record_kept(const char *text, const struct lh_member *members, void *record)
{
    json_t *message = message_of(text);
    assert_true(lh_record_read(members, message, record, &err));
    assert_kept(lh_record_write(members, record), message);
}

TEST(the_keys_of_a_plan_stay)
{
    assert_record_kept(
        "{'settings': {'workload': {'op': 'send', 'size_bytes': 1, 'depth': 2, 'qps': 3, 'read_depth': 4},"
        "  'direction': 'both', 'mtu': 512, 'duration_ns': 5, 'iterations': 6, 'rate_limit_bps': 7.0,"
        "  'ack_timeout': 8, 'threads': 9, 'interval_ns': 10, 'by_cm': true, 'uc': true, 'verify': true,"
        "  'hugepages': true},"
        " 'marking': {'tos': 1, 'flow_label': 2, 'service_level': 3}, 'rtt_ns': 4, 'most_ns': 5,"
        " 'duration_was_chosen': true, 'is_probe': true, 'stride': 6, 'read_depth': 7, 'receive_depth': 8}",
        lh_plan_members, &(struct lh_run_plan){0});
}

TEST(the_keys_of_the_small_messages_stay)
{
    assert_record_kept("{" ADDRESS "}", lh_address_members, &(struct lh_port_address){0});
    assert_record_kept("{'start_ns': 1.0, 'end_ns': 2.0, 'goodput_bps': 3.0, 'rtt_ns': null}", lh_interval_members,
                       &(struct lh_interval){0});
    assert_record_kept("{'proof': '000102030405060708090a0b0c0d0e0f'}", lh_proof_members, &(struct lh_proof){0});
    assert_record_kept("{'cause': 'this', 'remedy': 'that'}", lh_error_members, &(struct lh_error){0});
}

TEST(the_keys_of_the_servers_facts_stay)
{
    json_t *opened = message_of(
        "{'type': 'opened', 'version': '1',"
        " 'port': {'device': 'a', 'driver': 'b', 'port': 1, 'gid_index': 2, 'address': {" ADDRESS "},"
        "  'framing': 'roce2-vlan', 'rate_bps': 3.0, 'mtu': 1024, 'max_qps': 4, 'max_depth': 5, 'max_completions': 6,"
        "  'max_read_depth': 7, 'max_size_bytes': 8192, 'has_uc': true},"
        " 'caps': {'memory_bytes': 1, 'qps': 2, 'run_ns': 3, 'rate_bps': 4.0},"
        " 'host': {'protocol': 3.0, 'pci_vendor': 1.0, 'software': 1.0, 'port_rate_bps': 1.0, 'netdev_mtu': 1.0,"
        "  'netem': 1.0, 'memlock_bytes': 1.0, 'numa_node': 1.0, 'numa_remote': 1.0, 'tcp_rmem_max_bytes': 1.0,"
        "  'tcp_wmem_max_bytes': 1.0, 'pcie_goodput_bps': 1.0, 'pcie_hops': 1.0, 'pcie_generation': 1.0,"
        "  'pcie_width': 1.0, 'pcie_max_generation': 1.0, 'pcie_max_width': 1.0, 'pcie_slot_generation': 1.0,"
        "  'pcie_slot_width': 1.0}}");
    struct lh_end_facts facts;
    struct lh_caps caps = {0};
    assert_true(lh_opened_read(opened, &facts, &caps, &err));
    assert_near(facts.host.protocol, LH_PROTOCOL_IWARP, 0);
    assert_kept(lh_opened_write(&facts, &caps), opened);
}

TEST(the_keys_of_a_result_stay)
{
    json_t *result = message_of(
        "{'type': 'result', 'transfer': {'goodput_bps': 1.0, 'steady': true, 'elapsed_ns': 2.0, 'messages': 3.0,"
        "  'loaded_rtt_ns': 4.0, 'longest_wait_ns': 5.0, 'cpu_fraction': 0.5, 'busy_fraction': 0.25},"
        " 'receipts': {'messages': 1.0, 'goodput_bps': 2.0, 'checked_messages': 3.0, 'corrupt_messages': 4.0},"
        " 'ece': {'vendor': 1, 'options': 2}, 'unreachable': true, 'qp_shares': [0.25, 0.75],"
        " 'counters': [{'name': 'a', 'value': 1}]}");
    static struct lh_end_result end_result;
    assert_true(lh_result_read(result, 2, &end_result, &err));
    assert_kept(lh_result_write(&end_result), result);
    lh_transfer_free(&end_result.transfer);
}

TEST(a_peers_text_is_kept_to_printable_ascii)
{
    json_t *message = message_of("{'type': '\\u001b[2J\\u202e', 'cause': 'a\\u009bb\\nc\\u007f'}");
    lh_fail_as_server(&err, message);
    assert_string_equal(err.cause, "at the server: a??b?c?");
    lh_fail_unexpected(&err, message);
    assert_contains(err.cause, "'?[2J?\?\?' is");
    json_decref(message);
}

static struct lh_channel admitted_channel(int *other_end)
{
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    *other_end = fds[1];
    struct lh_channel channel = lh_channel_of(fds[0], "the peer");
    channel.most_bytes = LH_MESSAGE_MAX_BYTES;
    return channel;
}

static bool reads_message_of(size_t size_bytes)
{
    static uint8_t bytes[4 + (1 << 20) + 1];
    const char body[] = "{\"type\":\"alive\"}";
    memset(bytes, ' ', sizeof(bytes));
    lh_put_be(bytes, size_bytes, 4);
    memcpy(bytes + 4, body, sizeof(body) - 1);
    int peer;
    struct lh_channel channel = admitted_channel(&peer);
    json_t *message = NULL;
    bool going = true;
    for (size_t sent = 0; going && sent < 4 + size_bytes;) {
        sent += (size_t)send(peer, bytes + sent, LH_MIN(4 + size_bytes - sent, 16384), 0);
        going = lh_channel_read(&channel, &message, &err);
    }
    bool read = message != NULL;
    json_decref(message);
    lh_channel_close(&channel);
    close(peer);
    return read;
}

TEST(a_message_may_be_one_mebibyte_and_no_more)
{
    assert_true(reads_message_of(1 << 20));
    assert_false(reads_message_of((1 << 20) + 1));
    assert_contains(err.cause, "the limit is 1 MiB");

    static char text[(1 << 20) - sizeof("{'type':''}") + 3];
    memset(text, 'x', sizeof(text) - 1);
    int peer;
    struct lh_channel channel = admitted_channel(&peer);
    assert_false(lh_channel_send(&channel, lh_message_new(text, NULL, NULL), &err));
    assert_contains(err.cause, "1048577 bytes is above the limit of 1 MiB");
    assert_int_equal(recv(peer, text, 1, MSG_DONTWAIT), -1);
    lh_channel_close(&channel);
    close(peer);
}

TEST(the_most_qps_on_the_most_threads_fit_in_one_message)
{
    struct lh_run_plan plan = {
        .settings = {.workload = {.size_bytes = 1, .depth = 1, .qps = LH_QPS_MAX}, .threads = LH_THREADS_MAX},
        .stride = 1};
    struct lh_port *port = lh_null_open(&err);
    struct lh_workers *workers = lh_workers_open(port, &plan, LH_END_CLIENT, &err);
    for (uint32_t worker = 0; worker < workers->count; worker++) {
        struct lh_group *group = lh_worker_at(workers, worker)->group;
        group->address.buffer = INT64_MAX;
        for (uint32_t qp = 0; qp < group->settings.qps; qp++)
            group->address.qps[qp] = (struct lh_qp_address){.qpn = UINT32_MAX, .psn = LH_PSN_MAX};
    }
    json_t *prepare =
        lh_message_set(lh_message_new("prepare", lh_plan_members, &plan), "groups", lh_groups_write(workers));
    assert_between(json_dumpb(prepare, NULL, 0, JSON_COMPACT), 500e3, 600e3);
    assert_int_equal(json_unpack(prepare, "{s[{sisisis[{sisi}]}]}", "groups", "buffer", &(int){0}, "rkey", &(int){0},
                                 "cm_port", &(int){0}, "qps", "qpn", &(int){0}, "psn", &(int){0}),
                     0);
    json_decref(prepare);
    lh_workers_close(workers);
    lh_port_close(port);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_keys_of_a_plan_stay),
        cmocka_unit_test(the_keys_of_the_small_messages_stay),
        cmocka_unit_test(the_keys_of_the_servers_facts_stay),
        cmocka_unit_test(the_keys_of_a_result_stay),
        cmocka_unit_test(a_peers_text_is_kept_to_printable_ascii),
        cmocka_unit_test(a_message_may_be_one_mebibyte_and_no_more),
        cmocka_unit_test(the_most_qps_on_the_most_threads_fit_in_one_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
