/* The sources that read files. */
#include "capture/source/merge.h"

static struct lh_source *finish(struct lh_merge *merge, bool complete, const struct lh_source_options *options,
                                struct lh_error *err)
{
    struct lh_feed *feed = lh_merge_feed(merge);
    if (complete)
        return lh_source_open(feed, options, err);
    feed->close(feed);
    return NULL;
}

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
    while (added < count && lh_merge_add(merge, &(struct lh_origin){.path = paths[added]}, err))
        added++;
    return finish(merge, added == count, options, err);
}

struct lh_source *lh_source_open_memory(const void *bytes, size_t size_bytes, const struct lh_source_options *options,
                                        struct lh_error *err)
{
    const struct lh_origin origin = {.memory = {bytes, size_bytes}};
    struct lh_merge *merge = lh_merge_new(1, lh_source_may_thread(options), err);
    return merge ? finish(merge, lh_merge_add(merge, &origin, err), options, err) : NULL;
}
