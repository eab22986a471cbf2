/* A file is open only from its first frame to its last, so a
 * rotated set of thousands costs no more memory or descriptors than one file.
 *
 * Wireshark writes each interface's frames in bursts, so a pcapng file from the two ports of a tap is out of order by
 * more than most round trips. Such a file is read once for each interface, and these lanes are merged as files are. */
#include "capture/source/merge.h"

#include <stdlib.h>

#include "capture/source/file.h"
#include "capture/source/timekeeper.h"
#include "core/base/numbers.h"
#include "core/base/text_file.h"

/* How many files may each have a thread that decompresses ahead. */
enum { THREADED_FILES_MAX = 2 };

enum { LANES_MAX = 4 };

struct member {
    const char *path;
    uint16_t number, lane, lanes;
    int64_t time_ns; /* of its next record, or earlier while that has not been read */
    uint32_t frame;  /* likewise */
    struct lh_file *file;
    struct lh_run *run; /* while the file is open; its records from `at` on have not been given out */
    size_t at;
    uint64_t position;
};

struct lh_merge {
    struct lh_feed feed;
    bool threaded, several_files;
    struct member *members; /* by the time of their first frames */
    size_t count, started;
    uint16_t files;
    int64_t now_ns;       /* of the last record given */
    struct member **heap; /* those started and not ended, with the next record's on top */
    size_t active;
    uint64_t size_bytes, position;
    bool size_unknown;
};

static bool is_before(const struct member *a, const struct member *b)
{
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns;
    return a->number != b->number ? a->number < b->number : a->frame < b->frame;
}

static void look_at_next(struct member *member)
{
    member->time_ns = member->run->records[member->at].time_ns;
    member->frame = member->run->records[member->at].frame;
}

static int compare_members(const void *a, const void *b)
{
    return is_before(b, a) - is_before(a, b);
}

static void push(struct lh_merge *merge, struct member *member)
{
    size_t at = merge->active++;
    for (; at > 0 && is_before(member, merge->heap[(at - 1) / 2]); at = (at - 1) / 2)
        merge->heap[at] = merge->heap[(at - 1) / 2];
    merge->heap[at] = member;
}

static void replace_top(struct lh_merge *merge, struct member *member)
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

static bool open_member(struct lh_merge *merge, struct member *member, bool threaded, struct lh_error *err)
{
    const struct lh_file_options options = {
        .number = member->number,
        .lane = member->lane,
        .lanes = member->lanes,
        .threaded = threaded,
        .may_be_empty = merge->several_files,
        .stop = &merge->feed.stop,
    };
    member->run = calloc(1, sizeof *member->run);
    if (!member->run)
        return lh_fail_memory(err);
    member->file = lh_file_open(member->path, &options, err);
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
static enum lh_feed_state read_top(struct lh_merge *merge, struct lh_run *run, struct lh_source_totals *totals,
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

static bool is_next_due(const struct lh_merge *merge)
{
    return merge->started < merge->count &&
           (merge->active == 0 || is_before(&merge->members[merge->started], merge->heap[0]));
}

static bool start_next(struct lh_merge *merge, struct lh_error *err)
{
    struct member *member = &merge->members[merge->started++];
    if (!member->file && !open_member(merge, member, merge->threaded && merge->active < THREADED_FILES_MAX, err))
        return false;
    push(merge, member);
    return true;
}

/* Stops at a member that has run out, since reading on would take away the records that were just given. */
static void interleave(struct lh_merge *merge, struct lh_run *run)
{
    struct member *top;
    do {
        top = merge->heap[0];
        run->records[run->count++] = top->run->records[top->at++];
        if (top->at == top->run->count)
            return;
        look_at_next(top);
        replace_top(merge, top);
    } while (run->count < LH_RUN_RECORDS && !is_next_due(merge) && merge->heap[0]->at < merge->heap[0]->run->count);
}

static enum lh_feed_state stop_early(struct lh_merge *merge, struct lh_source_totals *totals)
{
    for (size_t i = 0; i < merge->active; i++)
        lh_file_add_faults(merge->heap[i]->file, totals);
    return LH_FEED_ENDED;
}

static enum lh_feed_state next_run(struct lh_merge *merge, struct lh_run *run, struct lh_source_totals *totals,
                                   struct lh_error *err)
{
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
        if (lh_file_size(top->file) > 0 && atomic_load(&merge->feed.stop)) /* a pipe first gives up what it has read */
            return stop_early(merge, totals);

        bool alone = merge->active == 1 && merge->started == merge->count;
        enum lh_feed_state state = read_top(merge, alone ? run : top->run, totals, err);
        if (state == LH_FEED_ENDED)
            continue;
        if (state == LH_FEED_FAILED || alone)
            return state;
        top->at = 0;
        if (top->run->count == 0)
            break;
        look_at_next(top);
        replace_top(merge, top);
    }
    return LH_FEED_GOING;
}

static enum lh_feed_state read_merged(struct lh_feed *feed, struct lh_run *run, struct lh_source_totals *totals,
                                      struct lh_error *err)
{
    struct lh_merge *merge = (struct lh_merge *)feed;
    enum lh_feed_state state = next_run(merge, run, totals, err);

    /* A member can start earlier than its survey said, as when its file was replaced since. It then begins a run. */
    for (size_t i = 0; i < run->count && run->records[i].time_ns < merge->now_ns; i++) {
        totals->largest_step_back_ns = LH_MAX(totals->largest_step_back_ns, merge->now_ns - run->records[i].time_ns);
        totals->retimed_packets++;
        run->records[i].time_ns = merge->now_ns;
    }
    if (run->count > 0)
        merge->now_ns = run->records[run->count - 1].time_ns;
    return state;
}

static const char *name_of(const struct lh_feed *feed, uint16_t file)
{
    const struct member *member = ((const struct lh_merge *)feed)->members;
    while (member->number != file)
        member++;
    return lh_text_file_name(member->path);
}

static void close_merge(struct lh_feed *feed)
{
    struct lh_merge *merge = (struct lh_merge *)feed;
    for (size_t i = 0; i < merge->count; i++)
        close_member(&merge->members[i]);
    free(merge->heap);
    free(merge->members);
    free(merge);
}

/* Learns when the member starts, at the earliest, and how many lanes its file needs. */
static bool survey(struct member *member, struct lh_error *err)
{
    struct lh_source_totals ignored = {0};
    enum lh_feed_state state = LH_FEED_GOING;
    while (state == LH_FEED_GOING && member->run->count == 0)
        state = lh_file_read(member->file, member->run, &ignored, err);
    if (member->run->count > 0)
        look_at_next(member);
    member->lanes = (uint16_t)LH_MAX(1, LH_MIN(lh_file_interfaces(member->file), LANES_MAX));
    close_member(member);
    return state != LH_FEED_FAILED;
}

bool lh_merge_add(struct lh_merge *merge, const char *path, struct lh_error *err)
{
    struct member *member = &merge->members[merge->count++];
    *member = (struct member){.path = path, .number = merge->files++};
    if (!open_member(merge, member, false, err))
        return false;
    uint64_t size_bytes = lh_file_size(member->file);
    if (size_bytes == 0) { /* it cannot be opened again, so it stays open and is the first to be read */
        merge->size_unknown = true;
        return true;
    }
    if (!survey(member, err))
        return false;
    merge->size_bytes += size_bytes * member->lanes;
    if (member->lanes > 1)
        member->time_ns = LH_MAX(0, member->time_ns - LH_TIME_STEP_NS); /* another lane may start earlier */
    for (uint16_t lane = 1; lane < member->lanes; lane++) {
        merge->members[merge->count] = *member;
        merge->members[merge->count++].lane = lane;
    }
    return true;
}

struct lh_merge *lh_merge_new(size_t files, bool threaded, struct lh_error *err)
{
    struct lh_merge *merge = malloc(sizeof *merge);
    struct member *members = calloc(files * LANES_MAX, sizeof *members);
    struct member **heap = calloc(files * LANES_MAX, sizeof *heap);
    if (!merge || !members || !heap) {
        free(heap);
        free(members);
        free(merge);
        (void)lh_fail_memory(err);
        return NULL;
    }
    *merge = (struct lh_merge){
        .feed = {.read = read_merged, .close = close_merge, .name = name_of, .fraction = LH_UNKNOWN},
        .threaded = threaded,
        .several_files = files > 1,
        .members = members,
        .heap = heap,
    };
    return merge;
}

struct lh_feed *lh_merge_feed(struct lh_merge *merge)
{
    qsort(merge->members, merge->count, sizeof *merge->members, compare_members);
    return &merge->feed;
}
