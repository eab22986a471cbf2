#include "tools/bdp/bdp.h"

#include <stdio.h>
#include <string.h>

#include "advisors/rules/forecast.h"
#include "core/base/numbers.h"
#include "core/wire/path_options.h"
#include "core/wire/timers.h"
#include "tools/cli/document.h"

/* Light takes 4.9 ns for a metre of fibre (group index 1.468), and goes there and back. */
#define RTT_NS_PER_METRE 9.8

enum { POINTS_MAX = 256, HOSTS_MAX = 4096 };

/* The settings that take a list. Later ones change faster from row to row. */
enum axis { RATE, RTT, DISTANCE, MTU, WINDOW, LOSS, SIZE, DEPTH, QPS, AXES };

struct settings {
    struct lh_list axes[AXES];
    struct lh_path path;
    struct lh_workload workload;
    enum lh_app app;
};

#define AT(member) .offset = offsetof(struct settings, member)
#define AXIS(axis) .type = LH_OPTION_LIST, AT(axes[axis])

static const struct lh_option path_options[] = {
    {"rate", AXIS(RATE), .unit = LH_UNIT_BPS, .min = 1, .max = LH_RATE_MAX_BPS,
     .help = "of the slowest link: 40G, 100GbE, EDR"},
    {"rtt", AXIS(RTT), .unit = LH_UNIT_NS, .min = 1, .max = LH_RTT_MAX_NS, .help = "the round trip, without queueing"},
    {"distance", AXIS(DISTANCE), .unit = LH_UNIT_METRES, .min = 1, .max = 1e9,
     .help = "of fibre, one way, in place of --rtt"},
    {"mtu", 'm', AXIS(MTU), .unit = LH_UNIT_BYTES, .fallback = "4096", .help = "payload bytes in a packet"},
    {"window", AXIS(WINDOW), .min = 1, .max = LH_WINDOW_MAX,
     .help = "the NIC's cap on unacknowledged packets, per QP (default none)"},
    {"loss", AXIS(LOSS), .unit = LH_UNIT_FRACTION, .max = 0.5, .fallback = "0", .help = "of data packets: 0.01%"},
    {"hosts", .type = LH_OPTION_U32, AT(path.hosts), .min = 1, .max = HOSTS_MAX, .fallback = "1",
     .help = "senders that share the link, each with this workload"},
    {0},
};

static const struct lh_option workload_options[] = {
    {LH_OP_OPTION, .type = LH_OPTION_CHOICE, AT(workload.op)},
    {LH_SIZE_OPTION, AXIS(SIZE), .fallback = "64K"},
    {LH_DEPTH_OPTION, AXIS(DEPTH), .fallback = "128"},
    {LH_QPS_OPTION, AXIS(QPS), .fallback = "1"},
    {LH_READ_DEPTH_OPTION, .type = LH_OPTION_U32, AT(workload.read_depth)},
    {"ack-timeout", 'u', "qp-timeout", LH_OPTION_U32, AT(workload.ack_timeout), .min = 1, .max = LH_ACK_TIMEOUT_MAX,
     .help = "4.096 us x 2^N (default what bw would choose)"},
    {"rate-limit", .type = LH_OPTION_DOUBLE, AT(workload.pacing_bps), .unit = LH_UNIT_BPS, .min = 1,
     .max = LH_RATE_MAX_BPS, .help = "the goodput at which each host paces itself"},
    {0},
};

static bool check(const struct settings *settings, size_t *count, struct lh_error *err)
{
    const struct lh_list *axes = settings->axes;
    if (axes[RATE].count == 0)
        return lh_fail(err, "add the link's rate, such as --rate 40G", "bdp needs --rate");
    if (axes[RTT].count == 0 && axes[DISTANCE].count == 0)
        return lh_fail(err, "add one, such as --rtt 5ms or --distance 500km", "bdp needs --rtt or --distance");
    if (axes[RTT].count > 0 && axes[DISTANCE].count > 0)
        return lh_fail(err, "keep --rtt if it was measured", "--rtt and --distance both give the round trip");
    for (size_t i = 0; i < axes[MTU].count; i++)
        if (!lh_check_mtu(axes[MTU].values[i], err))
            return false;
    *count = 1;
    for (enum axis axis = 0; axis < AXES; axis++) {
        *count *= LH_MAX(axes[axis].count, 1);
        if (*count > POINTS_MAX)
            return lh_fail(err, "give shorter lists", "the lists make more than the limit of %d rows", POINTS_MAX);
    }
    return true;
}

static struct lh_bdp_point point_at(const struct settings *settings, size_t index)
{
    double values[AXES] = {0};
    for (size_t axis = AXES; axis-- > 0;) {
        const struct lh_list *list = &settings->axes[axis];
        if (list->count == 0)
            continue;
        values[axis] = list->values[index % list->count];
        index /= list->count;
    }
    struct lh_bdp_point point = {settings->path, settings->workload};
    point.path.rate_bps = values[RATE];
    point.path.rtt_ns = llround(values[RTT] + values[DISTANCE] * RTT_NS_PER_METRE);
    point.path.mtu = (uint32_t)values[MTU];
    point.path.window_packets = (uint32_t)values[WINDOW];
    point.path.loss = values[LOSS];
    point.workload.size_bytes = (uint64_t)values[SIZE];
    point.workload.depth = (uint32_t)values[DEPTH];
    point.workload.qps = (uint32_t)values[QPS];
    return point;
}

/* "EDR", "EDR,HDR" or "QDR..NDR". */
static bool names_only_infiniband(const char *rates)
{
    for (; *rates; rates += strspn(rates, ",. ")) {
        char name[16];
        size_t length = strcspn(rates, ",. ");
        snprintf(name, sizeof name, "%.*s", (int)length, rates);
        if (length > 0 && !lh_unit_is_infiniband_rate(name))
            return false;
        rates += length;
    }
    return true;
}

static enum lh_exit run(struct lh_call *call, struct lh_error *err)
{
    struct settings *settings = call->settings;
    size_t count = 0;
    if (!check(settings, &count, err))
        return LH_EXIT_USAGE;
    if (!lh_call_given(call, "framing") && names_only_infiniband(lh_call_text(call, "rate")))
        settings->path.framing = LH_FRAMING_INFINIBAND;

    struct lh_bdp_point points[POINTS_MAX] = {0};
    for (size_t i = 0; i < count; i++) {
        struct lh_path *path = &points[i].path;
        points[i] = point_at(settings, i);
        if (!lh_call_given(call, "recovery"))
            path->recovery = lh_path_usual_recovery(path);
        if (!lh_path_check(path, err))
            return LH_EXIT_USAGE;
    }
    lh_forecast_findings(&points[0].path, &points[0].workload, settings->app, &call->findings);
    return lh_call_finish(call, lh_bdp_document(points, count), err);
}

const struct lh_command lh_command_bdp = {
    .name = "bdp",
    .summary = "predict what a workload gets on a path, and what fills it",
    .description =
        "Predicts the goodput of a workload on a path that you describe, names what limits it, and gives the settings "
        "that fill the link. It needs no RDMA device and sends nothing.\n\n"
        "A list (1ms,10ms,100ms) or a range of doublings (1..64) gives a table, with a row for each combination.",
    .examples =
        (const struct lh_example[]){
            {"longhaul bdp --rate 40G --rtt 5ms --mtu 1024 --window 512", "why one QP gets under 1 Gb/s"},
            {"longhaul bdp --rate 100G --rtt 1ms,10ms,100ms --window 512", "the QPs that each round trip needs"},
            {"longhaul bdp --rate 100G --rtt 10ms --port-rate 400G --queue 32M", "what a shallow buffer allows"},
            {"longhaul bdp --rate 400G --rtt 5ms --hosts 16 --for nccl", "each host's settings on a shared link"},
            {"longhaul bdp --rate EDR --distance 80km --for lustre", "Lustre's settings for a metro link"},
            {0},
        },
    .groups =
        (const struct lh_option_group[]){
            {"Path", path_options},
            {"NIC", lh_path_nic_options, offsetof(struct settings, path)},
            {"Bottleneck", lh_path_congestion_options, offsetof(struct settings, path)},
            {"Workload", workload_options},
            {"Advice", lh_app_options, offsetof(struct settings, app)},
            {"DCQCN, by NVIDIA's names and at its defaults", lh_path_dcqcn_options, offsetof(struct settings, path)},
            {0},
        },
    .settings_bytes = sizeof(struct settings),
    .view = &lh_bdp_view,
    .run = run,
};
