/* What the capture of a run adds to its result. */
#pragma once

#include "advisors/analysis/analysis.h"
#include "tools/measure/bw_result.h"
#include "tools/measure/run_capture.h"

struct lh_bw_capture {
    const char *path;
    double dropped_packets;
    bool analysed;
    struct lh_analysis analysis;
};

/* Ends the recording, and adds it to the diagnosis. Whether it fails or not, end with lh_bw_capture_finish(). */
bool lh_bw_capture_read(struct lh_bw_capture *capture, const struct lh_connection *connection, const char *path,
                        struct lh_bw_result *result, struct lh_error *err);

/* Adds the capture's own findings, and releases it. Gives a new reference to what the document says of it, or NULL. */
json_t *lh_bw_capture_finish(struct lh_bw_capture *capture, const struct lh_connection *connection,
                             struct lh_findings *findings);
