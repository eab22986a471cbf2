#include "advisors/mesh/mesh_findings.h"
#include "tools/mesh/agent.h"
#include "tools/mesh/mesh.h"

struct settings {
    struct lh_site_settings site;
    struct lh_connection_settings connection;
    struct lh_mesh_task task;
    bool both, reverse, agent;
};

#define AT(member) .offset = offsetof(struct settings, member)

static const struct lh_option run_options[] = {
    {"tune", .type = LH_OPTION_FLAG, AT(task.tune),
     .help = "find the settings for each sender with which all together fill the link; --size is kept, if given"},
    {"time", 'D', "duration", LH_OPTION_I64, AT(task.run.duration_ns), .unit = LH_UNIT_SECONDS, .min = LH_NS_PER_US,
     .max = LH_RUN_MAX_NS / 2.0, .help = "the time that counts in each round; otherwise until the sum is steady"},
    {"mtu", 'm', .type = LH_OPTION_U32, AT(task.run.mtu), .unit = LH_UNIT_BYTES, .min = 1,
     .help = "256 to 4096; otherwise the largest that passes"},
    {"bidirectional", 'b', .type = LH_OPTION_FLAG, AT(both), .help = "both ends of each pair post at once"},
    {"reverse", .alias = "reversed", .type = LH_OPTION_FLAG, AT(reverse), .help = "the ends in --to post the requests"},
    {"rate-limit", .type = LH_OPTION_DOUBLE, AT(task.run.rate_limit_bps), .unit = LH_UNIT_BPS, .min = 1e3,
     .max = LH_RATE_MAX_BPS, .help = "pace each pair at this goodput"},
    {"rate", .type = LH_OPTION_DOUBLE, AT(task.link_bps), .unit = LH_UNIT_BPS, .min = 1e3, .max = LH_RATE_MAX_BPS,
     .help = "the shared link's rate, if you know it: it informs the verdict, and --tune aims no higher"},
    {0},
};

static const struct lh_option connection_options[] = {
    {"device", 'd', "ib-dev", LH_OPTION_TEXT, AT(connection.wish.device), .value = "NAMES",
     .help = "the RDMA devices of every host that is listed without one, such as 'mlx5_[0-3]'"},
    {"gid-index", 'x', .type = LH_OPTION_U32, AT(connection.wish.gid_index), .max = UINT8_MAX,
     .help = "the GID at every end, if not that of the route's source address"},
    {"port", 'p', .type = LH_OPTION_U32, AT(connection.port), .min = 1, .max = UINT16_MAX,
     .help = "the TCP port of each host's first receiver; otherwise any that is free"},
    {"cm", 'R', "rdma_cm", LH_OPTION_FLAG, AT(connection.by_cm),
     .help = "connect the QPs with rdma_cm, as iWARP always does"},
    {"tos", 'T', "tclass", LH_OPTION_U32, AT(connection.marking.tos), .max = UINT8_MAX,
     .help = "the whole TOS or traffic class byte; otherwise rdma_cm's default"},
    {"sl", 'S', .type = LH_OPTION_U32, AT(connection.marking.service_level), .max = LH_SERVICE_LEVEL_MAX,
     .help = "the service level"},
    {"ssh-program", .type = LH_OPTION_TEXT, AT(connection.ssh_program), .value = "PATH",
     .help = "what ssh or srun runs; otherwise the longhaul in the same folder as here, or on the PATH"},
    {"agent", .type = LH_OPTION_FLAG, AT(agent), .help = "be one host of a mesh: it starts these itself"},
    {0},
};

static bool make_task(const struct lh_call *call, struct settings *settings, struct lh_error *err)
{
    struct lh_mesh_task *task = &settings->task;
    if (settings->both && settings->reverse)
        return lh_fail(err, "keep one of them", "--bidirectional already includes --reverse");
    task->run.direction = settings->both ? LH_RUN_BOTH : settings->reverse ? LH_RUN_REVERSE : LH_RUN_FORWARD;
    task->run.by_cm = settings->connection.by_cm;
    if (!lh_call_given(call, "read-depth"))
        task->run.workload.read_depth = 0;
    task->hold_size = lh_call_given(call, "size");
    task->investigate = true;
    return task->run.mtu == 0 || lh_check_mtu(task->run.mtu, err);
}

static enum lh_exit measure(struct lh_call *call, const struct lh_site *site, const struct lh_mesh_task *task,
                            struct lh_error *err)
{
    struct lh_mesh_result result;
    enum lh_exit status = LH_EXIT_FAILED;
    if (lh_mesh_run(site->ends, task, call->progress, &result, err)) {
        lh_mesh_findings(site->ends, &result, site->command, &call->findings);
        status = lh_call_finish(call, lh_json_mesh(site, &result), err);
    }
    lh_mesh_result_free(&result);
    return status;
}

static enum lh_exit run_mesh(struct lh_call *call, struct lh_error *err)
{
    struct settings *settings = call->settings;
    if (settings->agent)
        return lh_agent_run(err) ? LH_EXIT_DONE : LH_EXIT_FAILED;
    if (!make_task(call, settings, err))
        return LH_EXIT_USAGE;
    struct lh_site site;
    enum lh_exit status = lh_site_open(&site, call, &settings->site, &settings->connection, err);
    settings->task.pattern = site.pattern;
    if (status == LH_EXIT_DONE)
        status = measure(call, &site, &settings->task, err);
    lh_site_close(&site);
    return status;
}

static const struct lh_example examples[] = {
    {"longhaul mesh --from 'a[01-16]' --to 'b[01-16]'", "run 16 pairs at once, and name what limits them"},
    {"longhaul mesh --from 'a[1-4]' --to 'b[1-4]' -d 'mlx5_[0-1]' --tune", "tune for two NICs on each host"},
    {"longhaul mesh sim:rate=400G,rtt=10ms,port=100G,window=512,hosts=16", "try it on a simulated link"},
    {0},
};

static const struct lh_option_group groups[] = {
    {"Hosts", lh_site_options, offsetof(struct settings, site)},
    {"Workload of each pair", lh_workload_options, offsetof(struct settings, task.run.workload)},
    {"Run", run_options, 0},
    {"Run", lh_engine_options, offsetof(struct settings, task.run)},
    {"Connection", connection_options, 0},
    {0},
};

const struct lh_command lh_command_mesh = {
    .name = "mesh",
    .summary = "measure or tune many pairs of hosts that share a link",
    .operands = "[sim:...,hosts=N]",
    .max_operands = 1,
    .interruptible = true,
    .description =
        "Starts longhaul on every host, with srun inside a Slurm allocation and otherwise with ssh, and runs the pairs "
        "at the same time. This host needs no RDMA device, and no server need run.\n\n"
        "The sum counts only the time in which all pairs ran. Extra runs then tell a full link from a slow host, and "
        "from QPs that hashed onto one member of a bond or an ECMP group. A host that is missing, hangs or dies costs "
        "only its own pairs: the others run again without it, and --fail-on error makes that exit 3.",
    .examples = examples,
    .groups = groups,
    .settings_bytes = sizeof(struct settings),
    .view = &lh_mesh_view,
    .run = run_mesh,
};
