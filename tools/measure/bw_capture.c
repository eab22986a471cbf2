#include "tools/measure/bw_capture.h"

#include <sys/stat.h>

#include "advisors/runs/run_evidence.h"
#include "capture/live/live.h"
#include "core/base/numbers.h"
#include "tools/cli/document.h"

bool lh_bw_capture_read(struct lh_bw_capture *capture, const struct lh_connection *connection, const char *path,
                        struct lh_bw_result *result, struct lh_error *err)
{
    *capture = (struct lh_bw_capture){.path = path};
    if (!lh_run_capture_finish(connection->capture, &capture->dropped_packets, err))
        return false;
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode)) /* a pipe cannot be read back */
        return true;
    capture->analysed = lh_analysis_read_file(&capture->analysis, path, NULL, err);

    /* With both directions the first group could be either, and UC has no ACKs. */
    const struct lh_run_settings *settings = &result->run.settings;
    enum lh_end poster = lh_run_main_end(settings);
    if (capture->analysed && capture->analysis.listed_groups > 0 && settings->direction != LH_RUN_BOTH &&
        !settings->uc) {
        lh_run_add_capture(&result->observations[poster], &capture->analysis.groups[0].observation);
        result->diagnoses[poster] = lh_diagnose(&result->observations[poster]);
    }
    return capture->analysed;
}

static void add_no_rdma(const char *interface, struct lh_findings *findings)
{
    char advice[1024];
    struct lh_finding *finding = lh_findings_add(findings, "no-rdma", LH_SEVERITY_WARNING,
                                                 "The capture holds none of the run's packets, so it adds nothing.");
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "%s",
                      lh_live_advice(interface, advice, sizeof(advice)));
}

json_t *lh_bw_capture_finish(struct lh_bw_capture *capture, const struct lh_connection *connection,
                             struct lh_findings *findings)
{
    const struct lh_analysis *analysis = &capture->analysis;
    if (capture->analysed && analysis->flow_count == 0)
        add_no_rdma(lh_run_capture_interface(connection->capture), findings);
    else if (capture->analysed)
        lh_analysis_add_notes(analysis, findings);
    json_t *described = LH_JSON_OBJECT(
        {"file", lh_json_text(capture->path)},
        {"rdma_packets", lh_json_whole(capture->analysed ? (double)analysis->totals.rdma_packets : LH_UNKNOWN)},
        {"dropped_packets", lh_json_whole(capture->dropped_packets)},
        {"limit", json_string(lh_limit_name(lh_analysis_verdict(analysis).limit))});
    lh_analysis_free(&capture->analysis);
    return described;
}
