/* Any text, through the perftest reader and all that judges what it read. */
#include <stdint.h>
#include <stdlib.h>

#include "advisors/perftest/reader.h"
#include "core/base/text_file.h"
#include "tools/explain/result.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    struct lh_error err;
    struct lh_perftest_output output;
    char *text = lh_text_clean(data, size_bytes, &err);
    if (text && lh_perftest_read(text, &(struct lh_perftest_hints){0}, &output, &err)) {
        struct lh_explain_request request = {.rtt_ns = 100 * LH_NS_PER_MS, .rate_bps = 100e6};
        struct lh_findings findings = {0};
        struct lh_explanation explanation = lh_perftest_explain(&output, &request, &findings);
        json_t *result = lh_explain_result(&output, &explanation);
        /* Whatever was recognised must be answered. */
        if (!result || findings.count == 0)
            abort();
        json_decref(result);
        lh_findings_free(&findings);
        lh_perftest_output_free(&output);
    }
    free(text);
    return 0;
}
