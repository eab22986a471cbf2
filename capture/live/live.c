#include "capture/live/live.h"

#include <stdio.h>
#include <stdlib.h>

#include "capture/live/device.h"
#include "capture/source/feed.h"
#include "capture/source/timekeeper.h"
#include "capture/source/writer.h"
#include "core/base/numbers.h"

/* When the capture ends, the kernel may still hold frames from before. They come within this time. */
#define LINGER_NS (3 * LH_DEVICE_DELAY_MS * LH_NS_PER_MS)

#define NEVER INT64_MAX

struct live {
    struct lh_feed feed;
    struct lh_device device;
    struct lh_writer *writer;
    const atomic_bool *unwanted;
    struct lh_timekeeper timekeeper;
    uint32_t frames;
    bool waits;               /* the last look found nothing, and the source has been told */
    int64_t start_ns, end_ns; /* on the steady clock */
    int64_t last_stamp_ns;    /* the end, on the frames' clock, once it has come; NEVER before */
};

/* Returns the time now. */
static int64_t watch_clock(struct live *live)
{
    int64_t now_ns = lh_clock_now_ns();
    if (live->end_ns != NEVER && live->end_ns > live->start_ns)
        live->feed.fraction = fmin(1, (double)(now_ns - live->start_ns) / (double)(live->end_ns - live->start_ns));
    if (now_ns < live->end_ns && atomic_load(&live->feed.stop))
        live->end_ns = now_ns;
    if (now_ns >= live->end_ns && live->last_stamp_ns == NEVER)
        live->last_stamp_ns = lh_clock_wall_ns() - (now_ns - live->end_ns);
    return now_ns;
}

static void note_faults(struct live *live, struct lh_source_totals *totals)
{
    totals->drops_known = lh_device_drops(&live->device, &totals->dropped_packets);
    totals->retimed_packets = live->timekeeper.retimed_packets;
    totals->largest_step_back_ns = live->timekeeper.largest_step_back_ns;
}

static enum lh_feed_state finish(struct live *live, struct lh_source_totals *totals, struct lh_error *err)
{
    note_faults(live, totals);
    if (live->unwanted && atomic_load(live->unwanted))
        return LH_FEED_ENDED;
    struct lh_writer *writer = live->writer;
    live->writer = NULL;
    return lh_writer_close(writer, err) ? LH_FEED_ENDED : LH_FEED_FAILED;
}

/* What was captured before the interface failed is still worth a verdict. */
static enum lh_feed_state break_off(struct live *live, struct lh_source_totals *totals, struct lh_error *err)
{
    if (live->frames == 0)
        return LH_FEED_FAILED;
    totals->truncated_files = 1;
    snprintf(totals->truncation, sizeof totals->truncation, "%s", err->cause);
    return finish(live, totals, err);
}

static enum lh_feed_state read_live(struct lh_feed *feed, struct lh_run *run, struct lh_source_totals *totals,
                                    struct lh_error *err)
{
    enum { FRAMES_BETWEEN_COUNTS = 1 << 14 };
    struct live *live = (struct live *)feed;
    struct lh_record *record = &run->records[0]; /* libpcap lends one frame at a time */
    run->count = 0;
    if (live->waits)
        lh_device_wait(&live->device);
    int64_t now_ns = watch_clock(live);
    enum lh_device_result result = lh_device_next(&live->device, record, err);
    live->waits = result == LH_DEVICE_NOTHING;
    if (result == LH_DEVICE_FAILED)
        return break_off(live, totals, err);
    if (live->waits ? now_ns - LINGER_NS >= live->end_ns : record->time_ns > live->last_stamp_ns)
        return finish(live, totals, err);
    if (live->waits || live->frames % FRAMES_BETWEEN_COUNTS == 0)
        note_faults(live, totals);
    if (result != LH_DEVICE_FRAME)
        return LH_FEED_GOING;

    record->frame = ++live->frames;
    if (live->writer && !lh_writer_add(live->writer, record, err))
        return LH_FEED_FAILED;
    if (!lh_timekeeper_accept(&live->timekeeper, &record->time_ns))
        record->time_ns = lh_timekeeper_judge(&live->timekeeper, record->time_ns, LH_NO_STAMP);
    run->count = 1;
    return LH_FEED_GOING;
}

static void close_live(struct lh_feed *feed)
{
    struct live *live = (struct live *)feed;
    lh_writer_discard(live->writer); /* only a capture that was given up still has one */
    lh_device_close(&live->device);
    free(live);
}

static bool start(struct live *live, const struct lh_live_options *options, struct lh_error *err)
{
    uint32_t snap_bytes = options->snap_bytes != 0 ? options->snap_bytes : LH_LIVE_SNAP_BYTES;
    if (!lh_device_open(&live->device, options->interface, options->filter, snap_bytes, err))
        return false;
    live->start_ns = lh_clock_now_ns();
    if (options->duration_ns > 0 && options->duration_ns < NEVER - live->start_ns)
        live->end_ns = live->start_ns + options->duration_ns;
    if (!options->write_path)
        return true;
    live->writer = lh_writer_open(options->write_path, live->device.link_type, snap_bytes, err);
    live->unwanted = options->unwanted;
    if (live->writer && !live->unwanted)
        lh_writer_show_early(live->writer);
    return live->writer != NULL;
}

struct lh_source *lh_live_open(const struct lh_live_options *live, const struct lh_source_options *options,
                               struct lh_error *err)
{
    struct live *capture = malloc(sizeof *capture);
    if (!capture) {
        (void)lh_fail_memory(err);
        return NULL;
    }
    *capture = (struct live){
        .feed = {.read = read_live, .close = close_live, .fraction = LH_UNKNOWN},
        .end_ns = NEVER,
        .last_stamp_ns = NEVER,
    };
    if (start(capture, live, err))
        return lh_source_open(&capture->feed, options, err);
    close_live(&capture->feed);
    return NULL;
}
