#include "tools/watch/outside.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/units.h"
#include "core/host/process.h"
#include "tools/cli/console.h"
#include "tools/watch/outside_sampler.h"
#include "tools/watch/outside_table.h"

/* Time for a trace of twenty round trips of 100 ms, and for a rate within a few percent. */
#define USUAL_TIME_NS (5 * LH_NS_PER_S)

/* With very many busy QPs the table is drawn less often, to stay near 1% of a core. */
#define DRAW_EVERY_NS (2 * LH_NS_PER_S)
enum { DRAW_CPU_FACTOR = 100 };

#define PROGRESS_EVERY_NS (500 * LH_NS_PER_MS)

static bool shows_table(const struct lh_output_settings *output)
{
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0) && !output->json && !output->csv &&
           !output->prometheus && !output->output && !output->quiet;
}

static bool draw(struct lh_sampler *sampler, int64_t elapsed_ns, struct lh_error *err)
{
    struct lh_findings findings = {0};
    json_t *result = lh_sampler_recent_result(sampler, &findings);
    bool drawn = result ? lh_watch_table_draw(stdout, result, &findings, lh_sampler_qp_count(sampler), elapsed_ns, err)
                        : lh_fail_memory(err);
    json_decref(result);
    lh_findings_free(&findings);
    return drawn;
}

static bool goes_on(const struct lh_watch_settings *settings)
{
    return !lh_interrupted() && (!settings->pid || lh_process_of(settings->pid).pid != 0);
}

static bool follow(struct lh_call *call, const struct lh_watch_settings *settings, struct lh_sampler *sampler,
                   struct lh_error *err)
{
    bool table = shows_table(&call->output);
    int64_t start_ns = lh_clock_now_ns(), now_ns = start_ns, draw_ns = start_ns + DRAW_EVERY_NS / 2;
    int64_t time_ns = settings->time_ns ? settings->time_ns : table ? INT64_MAX - start_ns : USUAL_TIME_NS;
    while (now_ns - start_ns < time_ns && goes_on(settings)) {
        if (!lh_sampler_run(sampler, LH_MIN(now_ns + PROGRESS_EVERY_NS, start_ns + time_ns)))
            return lh_fail_memory(err);
        now_ns = lh_clock_now_ns();
        if (!table) {
            call->progress->report(call->progress->context, (double)(now_ns - start_ns) / (double)time_ns, "watching");
        } else if (now_ns >= draw_ns) {
            int64_t cpu_ns = lh_clock_cpu_ns();
            if (!draw(sampler, now_ns - start_ns, err))
                return false;
            int64_t rest_ns = DRAW_CPU_FACTOR * (lh_clock_cpu_ns() - cpu_ns);
            draw_ns = now_ns + LH_MAX(DRAW_EVERY_NS, rest_ns);
        }
    }
    if (table)
        lh_watch_table_clear(stdout);
    return true;
}

static void report_no_qp(const struct lh_watch_settings *settings, size_t qp_count, struct lh_findings *findings)
{
    bool filtered = settings->pid || settings->peer_text;
    struct lh_finding *finding =
        qp_count == 0 ? lh_findings_add(findings, "no-qp", LH_SEVERITY_INFO, "No QP is connected on %s.",
                                        settings->device ? settings->device : "this host")
        : filtered    ? lh_findings_add(findings, "no-qp", LH_SEVERITY_INFO, "No busy QP passed the filters.")
                      : lh_findings_add(findings, "no-qp", LH_SEVERITY_INFO, "No QP was busy, of the %s connected.",
                                        lh_format_count((double)qp_count).text);
    if (settings->peer_text)
        lh_finding_detail(finding, "The kernel names a QP's peer only if rdma_cm connected it, so try without --peer.");
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "%s",
                      "Watch while the transfer runs, and on the host itself rather than in a container.");
}

enum lh_exit lh_watch_outside(struct lh_call *call, const struct lh_watch_settings *settings, struct lh_error *err)
{
    uint32_t process = settings->pid ? lh_process_of(settings->pid).pid : 0;
    if (process != settings->pid) {
        if (process)
            lh_error_set(err, NULL, "--pid: %u is a thread of process %u; give that", settings->pid, process);
        else
            lh_error_set(err, "leave out --pid to see every program's QPs", "there is no process %u", settings->pid);
        return LH_EXIT_FAILED;
    }
    lh_catch_interrupts();
    struct lh_sampler *sampler = lh_sampler_open(settings, err);
    enum lh_exit status = LH_EXIT_FAILED;
    if (sampler && follow(call, settings, sampler, err)) {
        json_t *result = lh_sampler_result(sampler, &call->findings);
        if (call->findings.count == 0)
            report_no_qp(settings, lh_sampler_qp_count(sampler), &call->findings);
        status = lh_call_finish(call, result, err);
    }
    lh_sampler_close(sampler);
    return status;
}
