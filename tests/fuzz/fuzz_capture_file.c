/* A capture file of any format: it is refused with a cause and a remedy, or gives packets in order of time. */
#include <stdlib.h>

#include "capture/decode/record.h"
#include "capture/source/source.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool read_all(struct lh_source *source, struct lh_error *err)
{
    int64_t now_ns = 0;
    uint64_t count = 0;
    struct lh_batch batch;
    do {
        if (!lh_source_next(source, &batch, err))
            return false;
        for (size_t i = 0; i < batch.count; i++) {
            if (batch.packets[i].time_ns < now_ns || batch.packets[i].time_ns > LH_TIME_MAX_NS)
                abort();
            now_ns = batch.packets[i].time_ns;
        }
        count += batch.count;
    } while (batch.count > 0);

    const struct lh_source_totals *totals = lh_source_totals(source);
    if (count > totals->packets || totals->last_ns < now_ns || (totals->truncated_files > 0 && !totals->truncation[0]))
        abort();
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct lh_error err = {0};
    struct lh_source *source = lh_source_open_memory(data, size, &(struct lh_source_options){.threads = 1}, &err);
    if (!(source && read_all(source, &err)) && (err.cause[0] == '\0' || err.remedy[0] == '\0'))
        abort();
    lh_source_close(source);
    return 0;
}
