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

enum { BATCH_FRAMES = 2048, BATCHES_AHEAD = 16, DETAIL_BYTES = LH_DETAILS_MAX_BYTES + (256 << 10) };

#define REPORT_EVERY_NS (20 * LH_NS_PER_MS)

struct slot {
    struct lh_packet packets[BATCH_FRAMES];
    size_t count;
    enum lh_feed_state state;
    double fraction;
    struct lh_source_totals totals;
    _Alignas(max_align_t) uint8_t details[DETAIL_BYTES]; /* mostly never touched */
};

/* What belongs to the thread that decodes. */
struct decoder {
    struct lh_feed *feed;
    struct lh_run run;
    size_t at; /* in the run */
    struct lh_source_totals totals;
    struct lh_error err; /* the caller's thread reads it once it has the slot that failed */
};

struct lh_source {
    struct decoder decoder;
    struct lh_ahead *ahead;
    struct lh_source_options options;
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
    struct lh_packet *packet = &slot->packets[slot->count];
    enum lh_decoded decoded = lh_decode(record, packet, details);
    if (decoded == LH_DECODED_PACKET) {
        decoder->totals.rdma_packets += packet->kind == LH_PACKET_RDMA || packet->kind == LH_PACKET_CM;
        slot->count++;
    } else if (!count_skipped(decoder, decoded, record)) {
        slot->state = LH_FEED_FAILED;
    }
}

static void count_frames(struct lh_source_totals *totals, const struct lh_record *records, size_t count)
{
    uint64_t wire_bytes = 0;
    for (size_t i = 0; i < count; i++)
        wire_bytes += records[i].wire_bytes;
    if (totals->packets == 0)
        totals->first_ns = records[0].time_ns;
    totals->last_ns = records[count - 1].time_ns;
    totals->packets += count;
    totals->wire_bytes += wire_bytes;
}

/* Decodes at least one record of the run and at most `most`, and returns how many. */
static size_t decode_some(struct decoder *decoder, struct slot *slot, struct lh_details *details, size_t most)
{
    const struct lh_record *records = &decoder->run.records[decoder->at];
    most = LH_MIN(most, decoder->run.count - decoder->at);
    size_t count = lh_decode_plain(records, most, &slot->packets[slot->count]);
    slot->count += count;
    decoder->totals.rdma_packets += count;
    if (count < most)
        decode_one(decoder, &records[count++], slot, details);
    count_frames(&decoder->totals, records, count);
    decoder->at += count;
    return count;
}

static bool fill_slot(void *context, void *memory)
{
    struct decoder *decoder = context;
    struct slot *slot = memory;
    struct lh_details details = {slot->details, DETAIL_BYTES};
    slot->count = 0;
    for (size_t room = BATCH_FRAMES;
         room > 0 && details.left >= LH_DETAILS_MAX_BYTES && slot->state == LH_FEED_GOING;) {
        if (decoder->at == decoder->run.count) {
            decoder->at = 0;
            slot->state = decoder->feed->read(decoder->feed, &decoder->run, &decoder->totals, &decoder->err);
            if (decoder->run.count == 0)
                break;
        }
        room -= decode_some(decoder, slot, &details, room);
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
    source->options = *options;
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
    if (!lh_progress_report(source->options.progress, source->fraction, status)) {
        source->stopped = true;
        atomic_store(&source->decoder.feed->stop, true);
    }
}

static struct lh_batch within_span(const struct slot *slot, const struct lh_source_options *options)
{
    const struct lh_packet *first = slot->packets;
    const struct lh_packet *end = first + slot->count;
    while (first < end && first->time_ns - slot->totals.first_ns < options->from_ns)
        first++;
    while (first < end && options->to_ns != 0 && end[-1].time_ns - slot->totals.first_ns > options->to_ns)
        end--;
    return (struct lh_batch){first, (size_t)(end - first)};
}

bool lh_source_next(struct lh_source *source, struct lh_batch *batch, struct lh_error *err)
{
    *batch = (struct lh_batch){0};
    while (batch->count == 0 && source->state == LH_FEED_GOING) {
        if (source->options.progress && !source->stopped)
            report_progress(source);
        const struct slot *slot = lh_ahead_next(source->ahead);
        if (!slot)
            continue;
        source->state = slot->state;
        source->fraction = slot->fraction;
        source->totals = slot->totals;
        source->totals.stopped = source->stopped;
        *batch = within_span(slot, &source->options);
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
