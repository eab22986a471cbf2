/* A capture file of any format: it is refused with a cause and a remedy, or gives packets in order of time and
 * an analysis with a finding. */
#include <stdlib.h>

#include "advisors/analysis/analysis.h"
#include "capture/decode/record.h"
#include "capture/source/source.h"
#include "support/memory_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void advance(int64_t *now_ns, int64_t time_ns)
{
    if (time_ns < *now_ns || time_ns > LH_TIME_MAX_NS)
        abort();
    *now_ns = time_ns;
}

static bool read_all(struct lh_source *source, struct lh_error *err)
{
    int64_t now_ns = 0;
    uint64_t count = 0;
    struct lh_batch batch;
    do {
        if (!lh_source_next(source, &batch, err))
            return false;
        for (size_t i = 0; i < batch.count; i++) {
            advance(&now_ns, batch.packets[i].time_ns);
            for (uint32_t left = batch.packets[i].repeats; left > 0; left--)
                advance(&now_ns, batch.repeats++->time_ns);
            count += 1U + batch.packets[i].repeats;
        }
    } while (batch.count > 0);

    const struct lh_source_totals *totals = lh_source_totals(source);
    if (count > totals->packets || totals->last_ns < now_ns || (totals->truncated_files > 0 && !totals->truncation[0]))
        abort();
    return true;
}

static bool analyze(struct lh_source *source, struct lh_error *err)
{
    struct lh_analysis analysis;
    struct lh_findings findings = {0};
    bool ok = lh_analysis_read(&analysis, source, NULL, err);
    if (ok)
        lh_analysis_explain(&analysis, LH_APP_NONE, &findings);
    if (ok && findings.count == 0)
        abort();
    lh_findings_free(&findings);
    lh_analysis_free(&analysis);
    return ok;
}

static bool read_with(bool (*read)(struct lh_source *, struct lh_error *), const char *path)
{
    struct lh_error err = {0};
    struct lh_source *source = lh_source_open_files(&path, 1, &(struct lh_source_options){.threads = 1}, &err);
    bool ok = source && read(source, &err);
    if (!ok && (err.cause[0] == '\0' || err.remedy[0] == '\0'))
        abort();
    lh_source_close(source);
    return ok;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = memory_file(data, size);
    if (read_with(read_all, path) && !read_with(analyze, path))
        abort();
    return 0;
}
