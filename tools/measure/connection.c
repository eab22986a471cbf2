#include "tools/measure/connection.h"

#include <string.h>

#include "core/base/numbers.h"
#include "core/wire/timers.h"
#include "tools/cli/document.h"
#include "tools/measure/run_capture.h"
#include "tools/measure/ssh.h"

#define AT(member) .offset = offsetof(struct lh_connection_settings, member)
#define RUN(member) .offset = offsetof(struct lh_run_settings, member)

const struct lh_option lh_connection_options[] = {
    {"port", 'p', .type = LH_OPTION_U32, AT(port), .min = 1, .max = UINT16_MAX, .fallback = "18525",
     .help = "the server's TCP port"},
    {"ssh", .type = LH_OPTION_TEXT, AT(ssh), .value = "[USER@]HOST",
     .help = "start a server there for this command; it is also the HOST, unless one is given"},
    {"ssh-program", .type = LH_OPTION_TEXT, AT(ssh_program), .value = "PATH", .fallback = "longhaul",
     .help = "what --ssh runs at the far end"},
    {"key-file", .type = LH_OPTION_INPUT, AT(key_file), .help = "the key that the server was given"},
    {"cm", 'R', "rdma_cm", LH_OPTION_FLAG, AT(by_cm), .help = "connect the QPs with rdma_cm, as iWARP always does"},
    {"device", 'd', "ib-dev", LH_OPTION_TEXT, AT(wish.device), .value = "NAME",
     .help = "the RDMA device, if not the one on the route"},
    {"ib-port", 'i', .type = LH_OPTION_U32, AT(wish.port), .min = 1, .max = UINT8_MAX, .help = "the device's port"},
    {"gid-index", 'x', .type = LH_OPTION_U32, AT(wish.gid_index), .max = UINT8_MAX,
     .help = "the GID, if not that of the route's source address"},
    {"pkey-index", .alias = "pkey_index", .type = LH_OPTION_U32, AT(wish.partition.index), .max = UINT16_MAX,
     .help = "the InfiniBand partition, by its index here, if not that of the route's IPoIB netdev"},
    {"tos", 'T', "tclass", LH_OPTION_U32, AT(marking.tos), .max = UINT8_MAX,
     .help = "the whole TOS or traffic class byte: 4 x DSCP, plus ECN; otherwise rdma_cm's default"},
    {"flow-label", .alias = "flow_label", .type = LH_OPTION_U32, AT(marking.flow_label), .min = 1,
     .max = LH_FLOW_LABEL_MAX,
     .help = "one flow label for all QPs, and so one UDP source port and one path; otherwise QP n has n + 1"},
    {"sl", 'S', .type = LH_OPTION_U32, AT(marking.service_level), .max = LH_SERVICE_LEVEL_MAX,
     .help = "the service level"},
    {0},
};

const struct lh_option lh_engine_options[] = {
    {"ack-timeout", 'u', "qp-timeout", LH_OPTION_U32, RUN(ack_timeout), .min = 1, .max = LH_ACK_TIMEOUT_MAX,
     .help = "resend after 4.096 us x 2^N; otherwise chosen from the round trip"},
    {"threads", .type = LH_OPTION_U32, RUN(threads), .min = 1, .max = LH_THREADS_MAX, .fallback = "1",
     .help = "threads to share the QPs among, on the device's NUMA node"},
    {"hugepages", .alias = "use_hugepages", .type = LH_OPTION_FLAG, RUN(hugepages),
     .help = "put both ends' buffers in huge pages"},
    {"no-relaxed-ordering", .alias = "disable_pcie_relaxed", .type = LH_OPTION_FLAG, RUN(strict_ordering),
     .help = "register both ends' buffers without PCIe relaxed ordering"},
    {"CPU-freq", 'F', .type = LH_OPTION_IGNORED, .help = "accepted as in perftest, and changes nothing"},
    {"report_gbits", .type = LH_OPTION_IGNORED, .help = "accepted as in perftest: rates are always in bits"},
    {0},
};

static enum lh_exit open_simulated(struct lh_connection *connection, const struct lh_connection_settings *settings,
                                   struct lh_error *err)
{
    struct lh_sim_path sim_path;
    if (settings->ssh) {
        lh_error_set(err, "drop --ssh", "a simulated path has no far host");
        return LH_EXIT_USAGE;
    }
    if (!lh_sim_parse(connection->host, &sim_path, err))
        return LH_EXIT_USAGE;
    if (sim_path.path.hosts > 1 || sim_path.members > 1 || sim_path.slow_host) {
        lh_error_set(err, "give the path to 'longhaul mesh', or drop hosts=", "this command runs one pair of hosts");
        return LH_EXIT_USAGE;
    }
    struct lh_sim_tap tap =
        connection->capture ? lh_run_capture_tap(connection->capture, &sim_path) : (struct lh_sim_tap){0};
    struct lh_port *client, *server;
    if (lh_sim_open(&sim_path, connection->capture ? &tap : NULL, &client, &server, err))
        connection->session = lh_session_open_pair(client, server, err);
    if (!connection->session)
        return LH_EXIT_FAILED;
    lh_session_mark(connection->session, &settings->marking);
    return LH_EXIT_DONE;
}

static bool open_real(struct lh_connection *connection, const struct lh_call *call,
                      const struct lh_connection_settings *settings, struct lh_error *err)
{
    struct lh_key key;
    struct lh_target target = {.host = connection->host,
                               .port = settings->port,
                               .key = settings->key_file || settings->ssh ? &key : NULL,
                               .wish = settings->wish,
                               .marking = settings->marking,
                               .by_cm = settings->by_cm};
    target.wish.has_gid_index = lh_call_given(call, "gid-index");
    target.wish.partition.has_index = lh_call_given(call, "pkey-index");
    target.has_tos = lh_call_given(call, "tos");
    target.has_service_level = lh_call_given(call, "sl");
    if (settings->key_file && !lh_key_read(settings->key_file, &key, err))
        return false;
    if (settings->ssh) {
        connection->ssh = lh_ssh_server_open(settings->ssh, settings->ssh_program, settings->port, &key, err);
        if (!connection->ssh)
            return false;
    }
    connection->session = lh_session_open(&target, call->progress, err);
    return connection->session != NULL;
}

static bool find_host(struct lh_connection *connection, const struct lh_call *call,
                      const struct lh_connection_settings *settings, struct lh_error *err)
{
    if (settings->ssh && settings->key_file)
        return lh_fail(err, "drop --key-file", "--ssh makes up a key of its own");
    if (call->operand_count > 0) {
        connection->host = call->operands[0];
    } else if (settings->ssh) {
        const char *at = strrchr(settings->ssh, '@');
        connection->host = at ? at + 1 : settings->ssh;
    }
    return connection->host ||
           lh_fail(err, "name a host that runs 'longhaul serve', give --ssh HOST, or try sim:rate=40G,rtt=5ms",
                   "%s needs a HOST", call->command->name);
}

enum lh_exit lh_connection_open(struct lh_connection *connection, const struct lh_call *call,
                                const struct lh_connection_settings *settings, const char *capture_path,
                                struct lh_error *err)
{
    *connection = (struct lh_connection){.port = settings->port};
    if (!find_host(connection, call, settings, err))
        return LH_EXIT_USAGE;
    if (capture_path) {
        connection->capture = lh_run_capture_new(capture_path, err);
        if (!connection->capture)
            return LH_EXIT_FAILED;
    }
    if (lh_sim_named(connection->host))
        return open_simulated(connection, settings, err);
    return open_real(connection, call, settings, err) ? LH_EXIT_DONE : LH_EXIT_FAILED;
}

void lh_connection_close(struct lh_connection *connection)
{
    lh_session_close(connection->session);
    lh_ssh_server_close(connection->ssh);
    lh_run_capture_free(connection->capture);
    *connection = (struct lh_connection){0};
}

static json_t *json_end(const struct lh_end_facts *end, bool simulated)
{
    const struct lh_port_facts *port = &end->port;
    struct in6_addr gid;
    memcpy(&gid, port->address.gid, sizeof(gid));
    return LH_JSON_OBJECT(
        {"version", lh_json_text(end->version)}, {"device", lh_json_text(port->device)},
        {"driver", lh_json_text(port->driver)}, {"port", json_integer(port->port)},
        {"gid_index", json_integer(port->gid_index)},
        {"gid", lh_json_text(simulated ? NULL : lh_address_text(&gid).text)},
        {"framing", json_string(lh_framing_names[port->framing])}, {"mtu", json_integer(port->mtu)},
        {"rate_bps", lh_json_nonzero(port->rate_bps)}, {"pcie_goodput_bps", lh_json_whole(end->host.pcie_goodput_bps)},
        {"bond_members", lh_json_whole(end->host.bond_members)},
        {"member_rate_bps", lh_json_whole(end->host.member_rate_bps)},
        {"pkey", port->address.pkey ? json_sprintf("0x%04x", port->address.pkey) : json_null()},
        {"ignores_qp_timers", json_boolean(lh_host_ignores_qp_timers(&end->host))},
        {"max_depth", json_integer(port->max_depth)}, {"max_read_depth", json_integer(port->max_read_depth)});
}

json_t *lh_json_connection(const struct lh_connection *connection)
{
    const struct lh_session_facts *facts = lh_session_facts(connection->session);
    return LH_JSON_OBJECT(
        {"host", lh_json_text(connection->host)}, {"simulated", json_boolean(facts->simulated)},
        {"rtt_ns", json_integer(facts->rtt_ns)}, {"path_mtu", json_integer(facts->mtu)},
        {"ends", LH_JSON_OBJECT({"client", json_end(&facts->ends[LH_END_CLIENT], facts->simulated)},
                                {"server", json_end(&facts->ends[LH_END_SERVER], facts->simulated)})});
}
