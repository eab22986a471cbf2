/* The sources that read files. */
#include "capture/source/merge.h"

static bool check_paths(const char *const *paths, size_t count, struct lh_error *err)
{
    if (count == 0 || count > LH_FILES_MAX)
        return lh_fail(err, "name at least one file, and join the rest with mergecap if there are too many",
                       "%zu files were named, and the limit is %d", count, LH_FILES_MAX);
    size_t dashes = 0;
    for (size_t i = 0; i < count; i++)
        dashes += strcmp(paths[i], "-") == 0;
    return dashes <= 1 || lh_fail(err, "give - once", "standard input is named %zu times", dashes);
}

struct lh_source *lh_source_open_files(const char *const *paths, size_t count, const struct lh_source_options *options,
                                       struct lh_error *err)
{
    if (!check_paths(paths, count, err))
        return NULL;
    struct lh_merge *merge = lh_merge_new(count, lh_source_may_thread(options), err);
    if (!merge)
        return NULL;
    size_t added = 0;
    while (added < count && lh_merge_add(merge, paths[added], err))
        added++;
    struct lh_feed *feed = lh_merge_feed(merge);
    if (added == count)
        return lh_source_open(feed, options, err);
    feed->close(feed);
    return NULL;
}
