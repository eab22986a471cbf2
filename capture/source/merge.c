/* Any number of files as one feed, in order of time. A file is open only from its first frame to its last, so a
 * rotated set of thousands costs no more memory or descriptors than one file. */
#include <stdlib.h>

#include "capture/source/file.h"
#include "core/base/numbers.h"

/* How many files may each have a thread that decompresses ahead. */
enum { THREADED_FILES_MAX = 2 };

struct member {
    struct lh_origin origin;
    uint16_t number;
    int64_t time_ns; /* of its next record */
    struct lh_file *file;
    struct lh_run *run; /* while the file is open; its records from `at` on have not been given out */
    size_t at;
    uint64_t position;
};

struct merge {
    struct lh_feed feed;
    bool threaded;
    struct member *members; /* by the time of their first frames */
    size_t count, started;
    struct member **heap; /* those started and not ended, with the next record's on top */
    size_t active;
    uint64_t size_bytes, position;
    bool size_unknown;
};

static bool is_before(const struct member *a, const struct member *b)
{
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->number < b->number;
}

static int compare_members(const void *a, const void *b)
{
    return is_before(b, a) - is_before(a, b);
}

static void push(struct merge *merge, struct member *member)
{
    size_t at = merge->active++;
    for (; at > 0 && is_before(member, merge->heap[(at - 1) / 2]); at = (at - 1) / 2)
        merge->heap[at] = merge->heap[(at - 1) / 2];
    merge->heap[at] = member;
}

static void replace_top(struct merge *merge, struct member *member)
{
    size_t at = 0;
    for (size_t child = 1; child < merge->active; at = child, child = 2 * at + 1) {
        if (child + 1 < merge->active && is_before(merge->heap[child + 1], merge->heap[child]))
            child++;
        if (!is_before(merge->heap[child], member))
            break;
        merge->heap[at] = merge->heap[child];
    }
    merge->heap[at] = member;
}

static bool open_member(struct merge *merge, struct member *member, bool threaded, struct lh_error *err)
{
    const struct lh_file_options options = {
        .number = member->number,
        .threaded = threaded,
        .may_be_empty = merge->count > 1,
        .stop = &merge->feed.stop,
    };
    member->run = calloc(1, sizeof *member->run);
    if (!member->run)
        return lh_fail_memory(err);
    member->file = lh_file_open(&member->origin, &options, err);
    return member->file != NULL;
}

static void close_member(struct member *member)
{
    lh_file_close(member->file);
    free(member->run);
    member->file = NULL;
    member->run = NULL;
}

/* Reads the top member's next run into `run`, and drops the member if it has ended. */
static enum lh_feed_state read_top(struct merge *merge, struct lh_run *run, struct lh_source_totals *totals,
                                   struct lh_error *err)
{
    struct member *top = merge->heap[0];
    enum lh_feed_state state = lh_file_read(top->file, run, totals, err);
    uint64_t position = lh_file_position(top->file);
    merge->position += position - top->position;
    top->position = position;
    if (!merge->size_unknown)
        merge->feed.fraction = fmin(1, (double)merge->position / (double)merge->size_bytes);
    if (state == LH_FEED_ENDED) {
        close_member(top);
        merge->active--;
        replace_top(merge, merge->heap[merge->active]);
    }
    return state;
}

static bool is_next_due(const struct merge *merge)
{
    return merge->started < merge->count &&
           (merge->active == 0 || is_before(&merge->members[merge->started], merge->heap[0]));
}

static bool start_next(struct merge *merge, struct lh_error *err)
{
    struct member *member = &merge->members[merge->started++];
    if (!member->file && !open_member(merge, member, merge->threaded && merge->active < THREADED_FILES_MAX, err))
        return false;
    push(merge, member);
    return true;
}

/* Stops at a member that has run out, since reading on would take away the records that were just given. */
static void interleave(struct merge *merge, struct lh_run *run)
{
    struct member *top;
    do {
        top = merge->heap[0];
        run->records[run->count++] = top->run->records[top->at++];
        if (top->at == top->run->count)
            return;
        top->time_ns = top->run->records[top->at].time_ns;
        replace_top(merge, top);
    } while (run->count < LH_RUN_RECORDS && !is_next_due(merge) && merge->heap[0]->at < merge->heap[0]->run->count);
}

static enum lh_feed_state stop_early(struct merge *merge, struct lh_source_totals *totals)
{
    for (size_t i = 0; i < merge->active; i++)
        lh_file_add_faults(merge->heap[i]->file, totals);
    return LH_FEED_ENDED;
}

static enum lh_feed_state read_merged(struct lh_feed *feed, struct lh_run *run, struct lh_source_totals *totals,
                                      struct lh_error *err)
{
    struct merge *merge = (struct merge *)feed;
    run->count = 0;
    while (run->count == 0) {
        if (is_next_due(merge) && !start_next(merge, err))
            return LH_FEED_FAILED;
        if (merge->active == 0)
            return LH_FEED_ENDED;
        struct member *top = merge->heap[0];
        if (top->at < top->run->count) {
            if (!is_next_due(merge))
                interleave(merge, run);
            continue;
        }
        if (lh_file_size(top->file) > 0 && atomic_load(&feed->stop)) /* a pipe first gives up what it has read */
            return stop_early(merge, totals);

        bool alone = merge->active == 1 && merge->started == merge->count;
        enum lh_feed_state state = read_top(merge, alone ? run : top->run, totals, err);
        if (state == LH_FEED_FAILED)
            return state;
        if (state == LH_FEED_GOING && !alone) {
            top->at = 0;
            top->time_ns = top->run->records[0].time_ns;
            replace_top(merge, top);
        }
    }
    return LH_FEED_GOING;
}

static const char *name_of(const struct lh_feed *feed, uint16_t file)
{
    const struct member *member = ((const struct merge *)feed)->members;
    while (member->number != file)
        member++;
    return lh_origin_name(&member->origin);
}

static void close_merge(struct lh_feed *feed)
{
    struct merge *merge = (struct merge *)feed;
    for (size_t i = 0; i < merge->count; i++)
        close_member(&merge->members[i]);
    free(merge->heap);
    free(merge->members);
    free(merge);
}

/* Sees that the file is a capture, and learns when it starts. One that cannot be opened again stays open, with the
 * time 0, so that it is read from the start. */
static bool probe(struct merge *merge, struct member *member, struct lh_error *err)
{
    if (!open_member(merge, member, merge->threaded && merge->count == 1, err))
        return false;
    uint64_t size_bytes = lh_file_size(member->file);
    merge->size_bytes += size_bytes;
    merge->size_unknown |= size_bytes == 0;
    if (merge->count == 1 || size_bytes == 0)
        return true;
    struct lh_source_totals ignored = {0};
    enum lh_feed_state state = lh_file_read(member->file, member->run, &ignored, err);
    member->time_ns = state == LH_FEED_GOING ? member->run->records[0].time_ns : 0;
    close_member(member);
    return state != LH_FEED_FAILED;
}

static struct merge *new_merge(size_t count, const struct lh_source_options *options, struct lh_error *err)
{
    struct merge *merge = malloc(sizeof *merge);
    struct member *members = calloc(count, sizeof *members);
    struct member **heap = calloc(count, sizeof *heap);
    if (!merge || !members || !heap) {
        free(heap);
        free(members);
        free(merge);
        (void)lh_fail_memory(err);
        return NULL;
    }
    *merge = (struct merge){
        .feed = {.read = read_merged, .close = close_merge, .name = name_of, .fraction = LH_UNKNOWN},
        .threaded = lh_source_may_thread(options),
        .members = members,
        .count = count,
        .heap = heap,
    };
    return merge;
}

static struct lh_source *open_merge(struct merge *merge, const struct lh_source_options *options, struct lh_error *err)
{
    for (size_t i = 0; i < merge->count; i++) {
        merge->members[i].number = (uint16_t)i;
        if (!probe(merge, &merge->members[i], err)) {
            close_merge(&merge->feed);
            return NULL;
        }
    }
    qsort(merge->members, merge->count, sizeof *merge->members, compare_members);
    return lh_source_open(&merge->feed, options, err);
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
    struct merge *merge = check_paths(paths, count, err) ? new_merge(count, options, err) : NULL;
    if (!merge)
        return NULL;
    for (size_t i = 0; i < count; i++)
        merge->members[i].origin.path = paths[i];
    return open_merge(merge, options, err);
}

struct lh_source *lh_source_open_memory(const void *bytes, size_t size_bytes, const struct lh_source_options *options,
                                        struct lh_error *err)
{
    struct merge *merge = new_merge(1, options, err);
    if (!merge)
        return NULL;
    merge->members[0].origin.memory = (struct lh_cursor){bytes, size_bytes};
    return open_merge(merge, options, err);
}
