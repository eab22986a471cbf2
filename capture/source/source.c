/* Decodes a feed into batches. With two processors, one reads and decodes while the other is the caller's. */
#include "capture/source/source.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "capture/decode/decode.h"
#include "capture/source/ahead.h"
#include "capture/source/feed.h"
#include "core/base/numbers.h"
#include "core/base/units.h"

/* All the batches together last for as long as the caller takes to settle a large flow: a few milliseconds. */
enum { BATCH_PACKETS = 2048, BATCH_FRAMES = 8192, BATCHES_AHEAD = 16 };
enum { DETAIL_BYTES = LH_DETAILS_MAX_BYTES + (256 << 10) };

#define REPORT_EVERY_NS (20 * LH_NS_PER_MS)

struct slot {
    struct lh_packet packets[BATCH_PACKETS];
    struct lh_passage repeats[BATCH_FRAMES];
    struct lh_batch_end end;
    enum lh_feed_state state;
    double fraction;
    struct lh_source_totals totals;
    _Alignas(max_align_t) uint8_t details[DETAIL_BYTES]; /* mostly never touched */
};

/* What belongs to the thread that decodes. */
struct decoder {
    struct lh_feed *feed;
    int64_t from_ns, to_ns; /* as in the options */
    struct lh_run run;
    size_t at; /* in the run */
    struct lh_source_totals totals;
    struct lh_error err; /* the caller's thread reads it once it has the slot that failed */
};

struct lh_source {
    struct decoder decoder;
    struct lh_ahead *ahead;
    const struct lh_progress *progress;
    int64_t report_due_ns;
    bool stopped;
    enum lh_feed_state state; /* this and the rest are from the latest slot */
    double fraction;
    struct lh_source_totals totals;
};

/* False if the frame is past an input limit. */
static bool count_skipped(struct decoder *decoder, enum lh_decoded decoded, const struct lh_record *record)
{
    struct lh_source_totals *totals = &decoder->totals;
    totals->damaged_packets += decoded == LH_DECODED_DAMAGED;
    totals->clipped_packets += decoded == LH_DECODED_CLIPPED;
    totals->too_deep_packets += decoded == LH_DECODED_TOO_DEEP;
    totals->fragment_packets += decoded == LH_DECODED_FRAGMENT;
    if (decoded == LH_DECODED_UNKNOWN_LINK && totals->unknown_link_packets++ == 0)
        totals->unknown_link_type = record->link_type;
    if (decoded != LH_DECODED_TOO_DEEP || !decoder->feed->name)
        return true;
    lh_error_set(&decoder->err, NULL, "frame %" PRIu32 " of %s nests tags and tunnels deeper than the limit of %d",
                 record->frame, decoder->feed->name(decoder->feed, record->file), LH_NESTING_MAX);
    lh_error_advise(&decoder->err, "capture nearer the hosts, or leave the frame out: editcap FILE new.pcapng %" PRIu32,
                    record->frame);
    return false;
}

static void decode_one(struct decoder *decoder, const struct lh_record *record, struct slot *slot,
                       struct lh_details *details)
{
    struct lh_packet *packet = slot->end.packet;
    enum lh_decoded decoded = lh_decode(record, packet, details);
    if (decoded == LH_DECODED_PACKET) {
        decoder->totals.rdma_packets += packet->kind == LH_PACKET_RDMA || packet->kind == LH_PACKET_CM;
        slot->end.packet++;
    } else if (!count_skipped(decoder, decoded, record)) {
        slot->state = LH_FEED_FAILED;
    }
}

static void count_frames(struct lh_source_totals *totals, const struct lh_record *records, size_t count)
{
    uint64_t wire_bytes = 0;
    for (size_t i = 0; i < count; i++)
        wire_bytes += records[i].wire_bytes;
    totals->last_ns = records[count - 1].time_ns;
    totals->packets += count;
    totals->wire_bytes += wire_bytes;
}

static bool is_in_span(const struct decoder *decoder, const struct lh_record *record)
{
    int64_t since_ns = record->time_ns - decoder->totals.first_ns;
    return since_ns >= decoder->from_ns && (decoder->to_ns == 0 || since_ns <= decoder->to_ns);
}

/* How many of the records, from the first on, are all in the span or all outside it. */
static size_t on_one_side(const struct decoder *decoder, const struct lh_record *records, size_t count)
{
    if (decoder->from_ns == 0 && decoder->to_ns == 0)
        return count;
    size_t alike = 1;
    while (alike < count && is_in_span(decoder, &records[alike]) == is_in_span(decoder, records))
        alike++;
    return alike;
}

/* The caller's core read this memory last, and a write would wait for it to let go. So ask early, for as much again as
 * was just written. A prefetch past the end of the slot does no harm. */
static void prepare_to_write(const void *written_from, const void *written_to)
{
    enum { LINE_BYTES = 64 };
    size_t bytes = (size_t)((const char *)written_to - (const char *)written_from);
    for (size_t at = 0; at < bytes; at += LINE_BYTES)
        __builtin_prefetch((const char *)written_to + at, 1);
}

/* Decodes at least one record of the run, and returns how many. */
static size_t decode_some(struct decoder *decoder, struct slot *slot, struct lh_details *details)
{
    const struct lh_record *records = &decoder->run.records[decoder->at];
    if (decoder->totals.packets == 0)
        decoder->totals.first_ns = records[0].time_ns;
    size_t most = on_one_side(decoder, records, decoder->run.count - decoder->at);
    const struct lh_batch_end before = slot->end;
    size_t count = lh_decode_plain(records, most, &slot->end);
    decoder->totals.rdma_packets += count;
    if (count < most)
        decode_one(decoder, &records[count++], slot, details);
    if (!is_in_span(decoder, records)) /* they were decoded only to be counted */
        slot->end = before;
    prepare_to_write(before.packet, slot->end.packet);
    prepare_to_write(before.repeat, slot->end.repeat);
    count_frames(&decoder->totals, records, count);
    decoder->at += count;
    return count;
}

static bool has_room_for_run(const struct slot *slot, size_t frames, const struct lh_details *details)
{
    return frames <= BATCH_FRAMES - LH_RUN_RECORDS &&
           slot->end.packet - slot->packets <= BATCH_PACKETS - LH_RUN_RECORDS && details->left >= LH_DETAILS_MAX_BYTES;
}

static bool fill_slot(void *context, void *memory)
{
    struct decoder *decoder = context;
    struct slot *slot = memory;
    struct lh_details details = {slot->details, DETAIL_BYTES};
    slot->end = (struct lh_batch_end){slot->packets, slot->repeats};
    for (size_t frames = 0; slot->state == LH_FEED_GOING && has_room_for_run(slot, frames, &details);) {
        if (decoder->at == decoder->run.count) {
            decoder->at = 0;
            slot->state = decoder->feed->read(decoder->feed, &decoder->run, &decoder->totals, &decoder->err);
            if (decoder->run.count == 0)
                break;
        }
        frames += decode_some(decoder, slot, &details);
    }
    slot->fraction = decoder->feed->fraction;
    slot->totals = decoder->totals;
    return slot->state == LH_FEED_GOING;
}

bool lh_source_may_thread(const struct lh_source_options *options)
{
    cpu_set_t allowed;
    if (options->threads != 0)
        return options->threads > 1;
    return sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) > 1;
}

struct lh_source *lh_source_open(struct lh_feed *feed, const struct lh_source_options *options, struct lh_error *err)
{
    struct lh_source *source = calloc(1, sizeof *source);
    if (!source) {
        feed->close(feed);
        (void)lh_fail_memory(err);
        return NULL;
    }
    source->decoder.feed = feed;
    source->decoder.from_ns = options->from_ns;
    source->decoder.to_ns = options->to_ns;
    source->progress = options->progress;
    source->fraction = feed->fraction;
    size_t slots = lh_source_may_thread(options) ? BATCHES_AHEAD : 1;
    source->ahead = lh_ahead_open(fill_slot, &source->decoder, sizeof(struct slot), slots, err);
    if (source->ahead)
        return source;
    lh_source_close(source);
    return NULL;
}

static void report_progress(struct lh_source *source)
{
    int64_t now_ns = lh_clock_now_ns();
    if (now_ns < source->report_due_ns)
        return;
    source->report_due_ns = now_ns + REPORT_EVERY_NS;

    const struct lh_source_totals *totals = &source->totals;
    char dropped[64] = "";
    if (totals->drops_known)
        snprintf(dropped, sizeof dropped, ", %s dropped", lh_format_count((double)totals->dropped_packets).text);
    char status[192];
    snprintf(status, sizeof status, "%s packets, %s RDMA%s", lh_format_count((double)totals->packets).text,
             lh_format_count((double)totals->rdma_packets).text, dropped);
    if (!lh_progress_report(source->progress, source->fraction, status)) {
        source->stopped = true;
        atomic_store(&source->decoder.feed->stop, true);
    }
}

bool lh_source_next(struct lh_source *source, struct lh_batch *batch, struct lh_error *err)
{
    *batch = (struct lh_batch){0};
    while (batch->count == 0 && source->state == LH_FEED_GOING) {
        if (source->progress && !source->stopped)
            report_progress(source);
        const struct slot *slot = lh_ahead_next(source->ahead);
        if (!slot)
            continue;
        source->state = slot->state;
        source->fraction = slot->fraction;
        source->totals = slot->totals;
        source->totals.stopped = source->stopped;
        *batch = (struct lh_batch){slot->packets, (size_t)(slot->end.packet - slot->packets), slot->repeats};
    }
    if (batch->count > 0 || source->state != LH_FEED_FAILED)
        return true;
    *err = source->decoder.err;
    return false;
}

const struct lh_source_totals *lh_source_totals(const struct lh_source *source)
{
    return &source->totals;
}

void lh_source_close(struct lh_source *source)
{
    if (!source)
        return;
    struct lh_feed *feed = source->decoder.feed;
    atomic_store(&feed->stop, true);
    lh_ahead_close(source->ahead);
    feed->close(feed);
    free(source);
}
