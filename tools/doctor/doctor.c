#include "tools/doctor/doctor.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "advisors/doctor/checks.h"
#include "advisors/doctor/firmware.h"
#include "core/base/numbers.h"
#include "core/base/text_file.h"
#include "core/host/sysfs.h"
#include "tools/cli/console.h"
#include "tools/cli/document.h"
#include "tools/doctor/changes.h"
#include "tools/doctor/snapshot.h"
#include "tools/doctor/watch.h"
#include "tools/report/saved.h"
#include "tools/report/value.h"

struct settings {
    struct lh_egress_wish wish;
    const char *sysfs, *mlxconfig, *compare;
    struct lh_host_need need;
    uint32_t mtu;
    enum lh_app app;
    bool watch;
    int64_t time_ns, interval_ns;
};

#define AT(member) .offset = offsetof(struct settings, member)

static const struct lh_option source_options[] = {
    {"device", 'd', "ib-dev", LH_OPTION_TEXT, AT(wish.device), .value = "NAME", .help = "check only this device"},
    {"ib-port", 'i', .type = LH_OPTION_U32, AT(wish.port), .min = 1, .max = 255, .help = "check only this port"},
    {"sysfs", .type = LH_OPTION_INPUT, AT(sysfs), .value = "DIR",
     .help = "read a copy of another host's /sys, and nothing of this host"},
    {"mlxconfig", .type = LH_OPTION_INPUT, AT(mlxconfig),
     .help = "read the output of mlxconfig -e query, or of mlxreg for ROCE_ACCL; - is standard input"},
    {"compare", .type = LH_OPTION_INPUT, AT(compare), .help = "show what changed since this was written by --save"},
    {0},
};

static const struct lh_option path_options[] = {
    {"rate", .type = LH_OPTION_DOUBLE, AT(need.rate_bps), .unit = LH_UNIT_BPS, .min = 1, .max = LH_RATE_MAX_BPS,
     .help = "the path's rate, if it is not the port's"},
    {"rtt", .type = LH_OPTION_DOUBLE, AT(need.rtt_ns), .unit = LH_UNIT_NS, .min = 1, .max = LH_RTT_MAX_NS,
     .help = "the path's round trip"},
    {"mtu", 'm', .type = LH_OPTION_U32, AT(mtu), .unit = LH_UNIT_BYTES,
     .help = "the path's RDMA MTU, for --mlxconfig; the port's, or else 4096"},
    {0},
};

static const struct lh_option watch_options[] = {
    {"watch", .type = LH_OPTION_FLAG, AT(watch),
     .help = "also say what limits the busy QPs, as watch does, and which counters move"},
    {"time", 'D', "duration", LH_OPTION_I64, AT(time_ns), .unit = LH_UNIT_SECONDS, .min = LH_NS_PER_MS, .max = 1e17,
     .help = "watch for so long, and not until Ctrl-C"},
    {"interval", .type = LH_OPTION_I64, AT(interval_ns), .unit = LH_UNIT_SECONDS, .min = 10 * LH_NS_PER_MS,
     .max = 3600 * LH_NS_PER_S, .fallback = "1s", .help = "between readings"},
    {0},
};

/* What the doctor reads before it says anything, so that a bad file is refused before a long --watch. */
struct inputs {
    struct lh_survey survey;
    struct lh_firmwares firmwares;
    struct lh_saved saved;
    struct addrinfo *peer;
    struct lh_watch_settings watched;
    struct lh_sampler *sampler; /* or NULL */
};

static bool check_usage(const struct lh_call *call, struct lh_error *err)
{
    const struct settings *settings = call->settings;
    if (settings->sysfs && call->operand_count > 0)
        return lh_fail(err, "run longhaul doctor PEER on that host", "a copy of sysfs has no routes to a peer");
    if (!settings->watch && (settings->time_ns || lh_call_given(call, "interval")))
        return lh_fail(err, "add --watch", "--time and --interval are for --watch");
    return !lh_call_given(call, "mtu") || lh_check_mtu(settings->mtu, err);
}

static bool check_copy(const char *sysfs, struct lh_error *err)
{
    static const char remedy[] = "name the copy of /sys itself: the folder that holds class/infiniband";
    struct stat status;
    if (stat(sysfs, &status) != 0)
        return lh_fail(err, remedy, "cannot read %s: %s", sysfs, strerror(errno));
    if (stat(lh_file_path("%s/class", sysfs).text, &status) != 0)
        return lh_fail(err, remedy, "%s is not a copy of sysfs: class: %s", sysfs, strerror(errno));
    return true;
}

static bool read_firmwares(const char *path, struct lh_firmwares *firmwares, struct lh_error *err)
{
    char *text = lh_text_file_read(path, err);
    if (!text)
        return false;
    bool read = lh_mlxconfig_parse(text, firmwares, err);
    free(text);
    if (!read)
        lh_error_prefix(err, "%s", lh_text_file_name(path));
    return read;
}

static bool read_saved(const char *path, struct lh_saved *saved, struct lh_error *err)
{
    static const char remedy[] = "save one with: longhaul doctor --save FILE";
    if (!lh_saved_read(saved, path, err))
        return false;
    if (saved->command != &lh_command_doctor)
        return lh_fail(err, remedy, "%s is a result of %s, and not of doctor", path, saved->command->name);
    return json_is_array(json_object_get(saved->document, "devices")) ||
           lh_fail(err, remedy, "%s has no list of devices", path);
}

static bool resolve(const char *peer, struct addrinfo **addresses, struct lh_error *err)
{
    int status = getaddrinfo(peer, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, addresses);
    return status == 0 ||
           lh_fail(err, "check the name, or give an address", "cannot resolve %s: %s", peer, gai_strerror(status));
}

static bool read_inputs(const struct lh_call *call, struct inputs *inputs, struct lh_error *err)
{
    const struct settings *settings = call->settings;
    if ((settings->sysfs && !check_copy(settings->sysfs, err)) ||
        (settings->mlxconfig && !read_firmwares(settings->mlxconfig, &inputs->firmwares, err)) ||
        (settings->compare && !read_saved(settings->compare, &inputs->saved, err)) ||
        (call->operand_count > 0 && !resolve(call->operands[0], &inputs->peer, err)) ||
        !lh_survey_read(&inputs->survey, settings->sysfs, &settings->wish, err))
        return false;
    if (settings->watch && inputs->survey.port_count == 0)
        return lh_fail(err, "run longhaul doctor without --watch", "there is no RDMA port to watch");
    if (!settings->watch || settings->sysfs)
        return true;
    inputs->watched =
        (struct lh_watch_settings){.request = {(int64_t)settings->need.rtt_ns, settings->need.rate_bps, settings->app},
                                   .device = settings->wish.device};
    struct lh_error why_not;
    inputs->sampler = lh_sampler_open(&inputs->watched, &why_not);
    if (!inputs->sampler)
        lh_console_note("Only the counters are watched: %s.", why_not.cause);
    return true;
}

static json_t *examine_peer(struct lh_call *call, const struct inputs *inputs)
{
    const struct settings *settings = call->settings;
    struct lh_egress egress;
    struct lh_error why_not = {0};
    bool found = lh_egress_find(NULL, inputs->peer->ai_addr, &settings->wish, &egress, &why_not);
    lh_doctor_check_peer(&inputs->survey, call->operands[0], found ? &egress : NULL, &why_not, &call->findings);
    return lh_json_peer(call->operands[0], found ? &egress : NULL);
}

static json_t *examine_firmwares(struct lh_call *call, const struct inputs *inputs)
{
    const struct settings *settings = call->settings;
    struct lh_path path = {
        .rate_bps = settings->need.rate_bps, .rtt_ns = (int64_t)settings->need.rtt_ns, .mtu = settings->mtu};
    const struct lh_surveyed_port *port = lh_survey_first_active(&inputs->survey, LH_PCI_VENDOR_NVIDIA);
    if (port && path.rate_bps == 0)
        path.rate_bps = fmax(port->port->rate_bps, 0);
    if (port && port->port->protocol == LH_PROTOCOL_INFINIBAND)
        path.framing = LH_FRAMING_INFINIBAND;
    if (path.mtu == 0)
        path.mtu = port && lh_surveyed_mtu(port) ? lh_surveyed_mtu(port) : LH_MTU_MAX;
    for (size_t i = 0; i < inputs->firmwares.count; i++)
        lh_doctor_firmware(&inputs->firmwares.items[i], &path, settings->app, &call->findings);
    return lh_json_firmwares(&inputs->firmwares);
}

/* Where nothing is wrong the first finding is a mere remark, and no verdict. NULL if it is the verdict. */
static const char *all_clear(const struct lh_call *call, const struct lh_survey *survey)
{
    const struct settings *settings = call->settings;
    const struct lh_findings *findings = &call->findings;
    if (findings->count > 0 && (findings->items[0]->severity > LH_SEVERITY_INFO || settings->mlxconfig ||
                                call->operand_count > 0 || lh_findings_find(findings, "changed")))
        return NULL;
    if (!lh_survey_first_active(survey, 0))
        return settings->mlxconfig ? "No fault was found in these settings."
                                   : "The state of no port could be read, so little was checked.";
    if (settings->watch)
        return "The counters show no fault, and none was found on the host.";
    return settings->compare ? "Nothing has changed, and no fault was found on the host."
                             : "No fault was found on the host.";
}

static json_t *examine(struct lh_call *call, const struct inputs *inputs)
{
    const struct settings *settings = call->settings;
    json_t *result = lh_json_survey(&inputs->survey);
    if (inputs->peer)
        result = lh_json_set(result, "peer", examine_peer(call, inputs));
    else
        result = lh_json_set(result, "advised_gids", lh_json_advised_gids(&inputs->survey));
    if (settings->mlxconfig)
        result = lh_json_set(result, "firmware", examine_firmwares(call, inputs));
    if (settings->watch)
        result = lh_json_set(result, "watch",
                             lh_doctor_watch(&inputs->survey, inputs->sampler, settings->time_ns, settings->interval_ns,
                                             &call->findings));
    if (settings->compare) {
        bool partial = settings->wish.device || settings->wish.port;
        result =
            lh_json_set(result, "changes", lh_doctor_changes(inputs->saved.document, result, partial, &call->findings));
    }
    /* Firmware settings are often read on a laptop, whose lack of a device is no news. */
    if (inputs->survey.devices.count > 0 || !settings->mlxconfig)
        lh_doctor_check(&inputs->survey, &settings->need, &call->findings);
    lh_doctor_rank(&call->findings);
    bool busy = json_array_size(lh_value_at(result, "watch.traffic.groups")) > 0;
    const char *summary = busy ? NULL : all_clear(call, &inputs->survey);
    return summary ? lh_json_set(result, "summary", lh_json_text(summary)) : result;
}

static enum lh_exit run(struct lh_call *call, struct lh_error *err)
{
    if (!check_usage(call, err))
        return LH_EXIT_USAGE;
    struct inputs inputs = {0};
    enum lh_exit status = LH_EXIT_FAILED;
    if (read_inputs(call, &inputs, err))
        status = lh_call_finish(call, examine(call, &inputs), err);
    if (inputs.peer)
        freeaddrinfo(inputs.peer);
    json_decref(inputs.saved.document);
    lh_sampler_close(inputs.sampler);
    lh_survey_free(&inputs.survey);
    return status;
}

const struct lh_command lh_command_doctor = {
    .name = "doctor",
    .summary = "check this host for the dull causes of slow RDMA",
    .operands = "[PEER]",
    .max_operands = 1,
    .interruptible = true,
    .description =
        "Checks ports, GIDs, MTUs, PCIe links and the bridges above them, NUMA placement, the CPU governor, the "
        "memlock limit, pause and PFC, netem, the device's limits, and TCP's buffers under software iWARP. With --rtt "
        "it holds them against what that path needs. With PEER it names the device and GID that reach it, and sends "
        "it nothing.\n\n"
        "It only reads, and needs no root. What it cannot read is unknown, and raises no alarm.",
    .examples =
        (const struct lh_example[]){
            {"longhaul doctor --rtt 5ms --rate 40G 192.0.2.7", "check this host for a path, and find its GID"},
            {"longhaul doctor --watch", "see which counters move while an application runs"},
            {"longhaul doctor --save good.json", "keep a state that is known to be good"},
            {"longhaul doctor --compare good.json --fail-on warning", "after a reboot, see what changed"},
            {"sudo mlxconfig -e query | longhaul doctor --mlxconfig - --rtt 5ms", "check an NVIDIA NIC's window"},
            {0},
        },
    .groups =
        (const struct lh_option_group[]){
            {"What to read", source_options},
            {"Path", path_options},
            {"Counters", watch_options},
            {"Advice, with --mlxconfig", lh_app_options, offsetof(struct settings, app)},
            {0},
        },
    .settings_bytes = sizeof(struct settings),
    .view = &lh_doctor_view,
    .run = run,
};
