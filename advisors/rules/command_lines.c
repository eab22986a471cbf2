#include "advisors/rules/command_lines.h"

#include <string.h>

#include "core/base/numbers.h"
#include "core/base/shell.h"
#include "core/base/units.h"

enum { PERFTEST_DEPTH_MAX = 15000, PERFTEST_SMALL_BYTES = 8192 };

void lh_remedy_longhaul_line(struct lh_remedy *remedy, const struct lh_plan *plan, const char *host, bool by_cm)
{
    const struct lh_workload *workload = &plan->workload;
    lh_remedy_line(remedy, "longhaul bw %s", lh_shell_word(host, "HOST").text);
    if (workload->op != LH_OP_WRITE)
        lh_remedy_line_add(remedy, "--op %s", lh_op_names[workload->op]);
    lh_remedy_line_add(remedy, "-q %u -t %u -s %s", workload->qps, workload->depth,
                       lh_format_argument((double)workload->size_bytes, LH_UNIT_BYTES).text);
    if (plan->path.framing != LH_FRAMING_IWARP)
        lh_remedy_line_add(remedy, "-m %u", plan->path.mtu);
    if (workload->op == LH_OP_READ && workload->read_depth)
        lh_remedy_line_add(remedy, "-o %u", workload->read_depth);
    if (by_cm)
        lh_remedy_line_add(remedy, "-R");
}

void lh_remedy_perftest_line(struct lh_remedy *remedy, const struct lh_plan *plan, const char *host, bool by_cm)
{
    const struct lh_workload *workload = &plan->workload;
    bool iwarp = plan->path.framing == LH_FRAMING_IWARP;
    uint32_t depth = LH_MIN(workload->depth, PERFTEST_DEPTH_MAX);
    lh_remedy_line(remedy, "ib_%s_bw -q %u -t %u -s %ju", lh_op_names[workload->op], workload->qps, depth,
                   (uintmax_t)workload->size_bytes);
    if (!iwarp)
        lh_remedy_line_add(remedy, "-m %u -u %u", plan->path.mtu, plan->ack_timeout);
    if (workload->op == LH_OP_READ && workload->read_depth)
        lh_remedy_line_add(remedy, "-o %u", workload->read_depth);
    if (workload->op == LH_OP_SEND)
        lh_remedy_line_add(remedy, "-r %u", 2 * LH_MIN(LH_MAX(depth, 256), 8192));
    /* Left alone, it signals one small message in a hundred, and the pipe drains while it waits for that one. */
    if (workload->size_bytes <= PERFTEST_SMALL_BYTES)
        lh_remedy_line_add(remedy, "-Q %u", LH_MIN(LH_MAX(depth / 16, 1), 100));
    if (by_cm || iwarp)
        lh_remedy_line_add(remedy, "-R");
    /* perftest measures the middle half of this. */
    double seconds = fmax(10, round(100 * (double)plan->path.rtt_ns / LH_NS_PER_S));
    lh_remedy_line_add(remedy, "-D %.0f --report_gbits %s", seconds,
                       lh_shell_word(lh_is_simulated_host(host) ? NULL : host, "HOST").text);
}

bool lh_is_simulated_host(const char *host)
{
    return host && strncmp(host, "sim:", 4) == 0;
}
