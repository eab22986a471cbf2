#include "tools/watch/watch.h"

#include <netdb.h>
#include <string.h>

#include "core/host/address.h"
#include "tools/watch/outside.h"
#include "tools/watch/program.h"

#define SETTING(member) .offset = offsetof(struct lh_watch_settings, member)

const struct lh_option lh_watch_path_options[] = {
    {"rtt", .type = LH_OPTION_I64, SETTING(request.rtt_ns), .unit = LH_UNIT_NS, .min = 1, .max = LH_RTT_MAX_NS,
     .help = "the round trip, where watch cannot find it"},
    {"rate", .type = LH_OPTION_DOUBLE, SETTING(request.rate_bps), .unit = LH_UNIT_BPS, .min = 1, .max = LH_RATE_MAX_BPS,
     .help = "the rate of the slowest link, if it is below the port's"},
    {0},
};

static const struct lh_option filter_options[] = {
    {"device", 'd', "ib-dev", LH_OPTION_TEXT, SETTING(device), .value = "NAME", .help = "only those of this device"},
    {"peer", .type = LH_OPTION_TEXT, SETTING(peer_text), .value = "HOST", .help = "only those to this host"},
    {0},
};

static const struct lh_option outside_options[] = {
    {"pid", .type = LH_OPTION_U32, SETTING(pid), .min = 1, .max = INT32_MAX,
     .help = "only the QPs of this process, until it ends"},
    {"time", 'D', "duration", LH_OPTION_I64, SETTING(time_ns), .unit = LH_UNIT_SECONDS, .min = LH_NS_PER_S / 2,
     .max = 1e17, .help = "watch for so long; otherwise until Ctrl-C on a terminal, and for 5 s elsewhere"},
    {0},
};

bool lh_watch_check_settings(struct lh_watch_settings *settings, struct lh_error *err)
{
    if (!settings->peer_text)
        return true;
    struct addrinfo *found;
    int cause = getaddrinfo(settings->peer_text, NULL, NULL, &found);
    if (cause != 0)
        return lh_fail(err, "give the address of the peer's RDMA port", "--peer: cannot find %s: %s",
                       settings->peer_text, gai_strerror(cause));
    settings->peer = lh_address_of_socket(found->ai_addr);
    freeaddrinfo(found);
    return true;
}

bool lh_watch_shows(const struct lh_watch_settings *settings, const struct lh_watched_qp *qp)
{
    return (!settings->device || strcmp(settings->device, qp->device) == 0) &&
           (!settings->peer_text || IN6_ARE_ADDR_EQUAL(&settings->peer, &qp->peer));
}

static enum lh_exit run(struct lh_call *call, struct lh_error *err)
{
    struct lh_watch_settings *settings = call->settings;
    if (!lh_watch_check_settings(settings, err))
        return LH_EXIT_USAGE;
    if (call->operand_count == 0)
        return lh_watch_outside(call, settings, err);
    if (settings->pid || settings->time_ns) {
        lh_error_set(err, "leave out the option or the COMMAND",
                     "--pid and --time are for a program that already runs");
        return LH_EXIT_USAGE;
    }
    return lh_watch_program(call, settings, &(struct lh_watch_additions){0}, err);
}

const struct lh_command lh_command_watch = {
    .name = "watch",
    .summary = "say what limits the QPs that are busy now, or a program's",
    .operands = "[-- COMMAND...]",
    .max_operands = SIZE_MAX,
    .description =
        "With no COMMAND, shows each QP that is busy on this host, by process or kernel module and by peer: its rate, "
        "its limit and the remedy. It needs no root, changes nothing and sends nothing.\n\n"
        "Otherwise it runs COMMAND with a library that records what it posts to each QP and when that completes. When "
        "it ends, "
        "watch says what limited it, and what to change. Watch the end that posts the WRITEs, READs or SENDs.\n\n"
        "Standard input, standard output, signals and the exit status are the program's. The report goes to standard "
        "error, or to the files that you name.",
    .examples =
        (const struct lh_example[]){
            {"longhaul watch", "see what is busy now, and what limits it"},
            {"longhaul watch --pid 4211 --time 10 --json", "the same for one process, in a script"},
            {"longhaul watch -- ./transfer far", "say what limits a program"},
            {"longhaul watch --rate 40G --save slow.json -- mpirun -n 4 ./job", "the same for several processes"},
            {0},
        },
    .groups =
        (const struct lh_option_group[]){
            {"The path", lh_watch_path_options},
            {"Which QPs", filter_options},
            {"With no COMMAND", outside_options},
            {"Advice", lh_app_options, offsetof(struct lh_watch_settings, request.app)},
            {0},
        },
    .settings_bytes = sizeof(struct lh_watch_settings),
    .view = &lh_watch_view,
    .run = run,
};
