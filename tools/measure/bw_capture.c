#include "tools/measure/bw_capture.h"

#include "tools/cli/document.h"

bool lh_bw_capture_read(struct lh_bw_capture *capture, const struct lh_connection *connection, const char *path,
                        struct lh_bw_result *result, struct lh_error *err)
{
    (void)result;
    capture->path = path;
    return lh_run_capture_finish(connection->capture, &capture->dropped_packets, err);
}

json_t *lh_bw_capture_finish(struct lh_bw_capture *capture, struct lh_findings *findings)
{
    (void)findings;
    return LH_JSON_OBJECT({"file", lh_json_text(capture->path)}, {"dropped_packets", lh_json_whole(capture->dropped_packets)});
}
