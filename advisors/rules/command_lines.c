#include "advisors/rules/command_lines.h"

#include <string.h>

#include "core/base/numbers.h"
#include "core/base/shell.h"
#include "core/base/units.h"
#include "core/host/device.h"

enum { PERFTEST_DEPTH_MAX = 15000, PERFTEST_SMALL_BYTES = 8192 };

/* rdma_cm takes the GID from the route, and on InfiniBand the first one serves. */
static bool needs_gid_index(const struct lh_evidence *evidence)
{
    enum lh_framing framing = evidence->path.framing;
    return !evidence->by_cm && framing != LH_FRAMING_IWARP && !lh_framing_is_infiniband(framing);
}

/* mlxconfig's name for a device may be a path or a PCI address, which verbs does not know. */
static bool knows_device(const struct lh_evidence *evidence)
{
    return evidence->device && !strpbrk(evidence->device, "/:");
}

static void add_device(struct lh_remedy *remedy, const struct lh_evidence *evidence)
{
    if (!knows_device(evidence))
        return;
    lh_remedy_line_add(remedy, "-d %s", lh_shell_word(evidence->device, "DEVICE").text);
    if (evidence->ib_port > 1)
        lh_remedy_line_add(remedy, "-i %u", evidence->ib_port);
    if (needs_gid_index(evidence) && lh_known(evidence->gid_index))
        lh_remedy_line_add(remedy, "-x %.0f", evidence->gid_index);
}

void lh_remedy_command(struct lh_remedy *remedy, const char *command, const struct lh_evidence *evidence)
{
    lh_remedy_line(remedy, "longhaul %s %s", command, lh_shell_word(evidence->host, "HOST").text);
    /* The device of a run may be one that the user chose over the route's. Any other source's may be a mistake. */
    if (evidence->origin == LH_ORIGIN_RUN && !evidence->far_end_posts)
        add_device(remedy, evidence);
}

void lh_remedy_bw_line(struct lh_remedy *remedy, const struct lh_plan *plan, const struct lh_evidence *evidence,
                       double rate_limit_bps)
{
    const struct lh_workload *workload = &plan->workload;
    if (plan->path.hosts > 1)
        lh_remedy_line(remedy, "longhaul mesh --from SENDERS --to RECEIVERS");
    else
        lh_remedy_command(remedy, "bw", evidence);
    if (evidence->far_end_posts)
        lh_remedy_line_add(remedy, "--reverse");
    if (workload->op != LH_OP_WRITE)
        lh_remedy_line_add(remedy, "--op %s", lh_op_names[workload->op]);
    lh_remedy_line_add(remedy, "-q %u -t %u -s %s", workload->qps, workload->depth,
                       lh_format_argument((double)workload->size_bytes, LH_UNIT_BYTES).text);
    if (plan->path.framing != LH_FRAMING_IWARP)
        lh_remedy_line_add(remedy, "-m %u", plan->path.mtu);
    if (workload->op == LH_OP_READ && workload->read_depth)
        lh_remedy_line_add(remedy, "-o %u", workload->read_depth);
    if (workload->ack_timeout)
        lh_remedy_line_add(remedy, "-u %u", workload->ack_timeout);
    if (evidence->by_cm)
        lh_remedy_line_add(remedy, "-R");
    if (evidence->tos)
        lh_remedy_line_add(remedy, "--tos %u", evidence->tos);
    if (rate_limit_bps > 0)
        lh_remedy_line_add(remedy, "--rate-limit %s", lh_format_argument(rate_limit_bps, LH_UNIT_BPS).text);
}

void lh_remedy_ib_bw_line(struct lh_remedy *remedy, const struct lh_plan *plan, const struct lh_evidence *evidence,
                          double rate_limit_bps)
{
    const struct lh_workload *workload = &plan->workload;
    bool iwarp = plan->path.framing == LH_FRAMING_IWARP;
    uint32_t depth = LH_MIN(workload->depth, PERFTEST_DEPTH_MAX);
    if (evidence->by_cm && !iwarp && plan->path.mtu < LH_MTU_MAX && !lh_framing_is_infiniband(plan->path.framing))
        lh_remedy_line(remedy, "# with -R, perftest ignores -m: for MTU %u, this end's netdev needs an MTU below %u",
                       plan->path.mtu, lh_roce_netdev_mtu(2 * plan->path.mtu));
    if (evidence->far_end_posts)
        lh_remedy_line(remedy, "# at the far end, with this end as HOST");
    lh_remedy_line(remedy, "ib_%s_bw -q %u -t %u -s %ju", lh_op_names[workload->op], workload->qps, depth,
                   (uintmax_t)workload->size_bytes);
    if (!iwarp && !evidence->by_cm)
        lh_remedy_line_add(remedy, "-m %u", plan->path.mtu);
    if (!iwarp)
        lh_remedy_line_add(remedy, "-u %u", plan->ack_timeout);
    if (workload->op == LH_OP_READ && workload->read_depth)
        lh_remedy_line_add(remedy, "-o %u", workload->read_depth);
    if (workload->op == LH_OP_SEND)
        lh_remedy_line_add(remedy, "-r %u", 2 * LH_MIN(LH_MAX(depth, 256), 8192));
    /* Left alone, it signals one small message in a hundred, and the pipe drains while it waits for that one. */
    if (workload->size_bytes <= PERFTEST_SMALL_BYTES)
        lh_remedy_line_add(remedy, "-Q %u", LH_MIN(LH_MAX(depth / 16, 1), 100));
    add_device(remedy, evidence);
    if (evidence->by_cm || iwarp)
        lh_remedy_line_add(remedy, "-R");
    if (evidence->tos) /* without rdma_cm, perftest takes class 0, whatever the site's default */
        lh_remedy_line_add(remedy, evidence->by_cm || iwarp ? "--tos=%u" : "--tclass=%u", evidence->tos);
    if (rate_limit_bps > 0)
        lh_remedy_line_add(remedy, "--rate_limit=%g --rate_units=g --rate_limit_type=SW --burst_size=1",
                           rate_limit_bps / 1e9);
    /* perftest measures the middle half of this. */
    double seconds = fmax(10, round(100 * (double)plan->path.rtt_ns / LH_NS_PER_S));
    bool simulated = lh_is_simulated_host(evidence->host);
    lh_remedy_line_add(remedy, "-D %.0f --report_gbits %s", seconds,
                       lh_shell_word(simulated || evidence->far_end_posts ? NULL : evidence->host, "HOST").text);
    /* Left alone, perftest opens the host's first device whatever the route, and older releases its first GID. */
    if (!simulated && (!knows_device(evidence) || (needs_gid_index(evidence) && !lh_known(evidence->gid_index))))
        lh_remedy_line(remedy, "# add %s, which 'longhaul doctor HOST' names",
                       knows_device(evidence)      ? "-x"
                       : needs_gid_index(evidence) ? "-d and -x"
                                                   : "-d");
}

void lh_remedy_run_lines(struct lh_remedy *remedy, const struct lh_plan *plan, const struct lh_evidence *evidence,
                         double rate_limit_bps)
{
    lh_remedy_bw_line(remedy, plan, evidence, rate_limit_bps);
    lh_remedy_ib_bw_line(remedy, plan, evidence, rate_limit_bps);
}

bool lh_is_simulated_host(const char *host)
{
    return host && strncmp(host, "sim:", 4) == 0;
}
