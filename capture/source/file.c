#include "capture/source/file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "capture/decode/decode.h"
#include "capture/source/foreign.h"
#include "capture/source/format.h"
#include "capture/source/timekeeper.h"
#include "core/base/numbers.h"
#include "core/base/text_file.h"

struct lh_file {
    const char *name;
    uint16_t lane, lanes;
    struct lh_stream stream;
    lh_format_parse *parse;
    struct lh_parser parser;
    struct lh_timekeeper timekeeper;

    /* A record whose stamp cannot be judged until the following one has been read, which moves the window. */
    bool holding;
    struct lh_record held;
    uint8_t *held_bytes;
};

static bool fail_to_read(const struct lh_file *file, int code, struct lh_error *err)
{
    if (code == ENOMEM)
        return lh_fail_memory(err);
    return lh_fail(err, "check the disk or the mount that it is on", "cannot read %s: %s", file->name, strerror(code));
}

static bool choose_format(struct lh_file *file, bool may_be_empty, struct lh_error *err)
{
    struct lh_stream *stream = &file->stream;
    const uint8_t *magic = lh_stream_need(stream, LH_FORMAT_MAGIC_BYTES);
    if (magic && (lh_is_pcap(magic) || lh_is_pcapng(magic))) {
        file->parse = lh_is_pcap(magic) ? lh_pcap_parse : lh_pcapng_parse;
        return true;
    }
    lh_stream_need(stream, LH_FOREIGN_SAMPLE_BYTES);
    if (stream->ending.kind == LH_ENDING_FAILED)
        return fail_to_read(file, stream->ending.code, err);
    if (stream->window.left > 0) {
        lh_foreign_explain(file->name, stream->window, err);
        return false;
    }
    if (may_be_empty) {
        file->parser.state = LH_PARSE_CUT;
        return true;
    }
    if (stream->ending.kind == LH_ENDING_CUT)
        return lh_fail(err, "copy or decompress it again", "%s %s", file->name, stream->ending.how);
    return lh_fail(err, "check that the capture ran, and stop tcpdump before copying its file", "%s is empty",
                   file->name);
}

struct lh_file *lh_file_open(const char *path, const struct lh_file_options *options, struct lh_error *err)
{
    struct lh_file *file = calloc(1, sizeof *file);
    if (!file) {
        (void)lh_fail_memory(err);
        return NULL;
    }
    file->name = lh_text_file_name(path);
    file->lane = options->lane;
    file->lanes = options->lanes;
    file->parser = (struct lh_parser){.stream = &file->stream, .next.file = options->number};
    if (lh_stream_open(&file->stream, path, options->threaded, options->stop, err) &&
        choose_format(file, options->may_be_empty, err))
        return file;
    lh_file_close(file);
    return NULL;
}

static size_t keep_lane(const struct lh_file *file, struct lh_record *records, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (records[i].interface % file->lanes == file->lane)
            records[kept++] = records[i];
    return kept;
}

static size_t parse(struct lh_file *file, struct lh_record *records, size_t most)
{
    size_t count = file->parser.state == LH_PARSE_GOING ? file->parse(&file->parser, records, most) : 0;
    if (file->lanes > 1)
        count = keep_lane(file, records, count);
    if (file->parser.has_erf)
        for (size_t i = 0; i < count; i++)
            if (records[i].link_type == LH_LINK_ERF)
                records[i].time_ns = lh_erf_time_ns(&records[i]);
    return count;
}

/* Copies the held record out of the window, and reads on behind it. */
static size_t parse_after_held(struct lh_file *file, struct lh_record *records)
{
    uint8_t *copy = malloc(file->held.kept_bytes + 1U);
    if (!copy) {
        file->parser.state = LH_PARSE_NO_MEMORY;
        return 0;
    }
    records[0] = file->held;
    records[0].bytes = memcpy(copy, file->held.bytes, file->held.kept_bytes);
    free(file->held_bytes);
    file->held_bytes = copy;
    return 1 + parse(file, records + 1, LH_RUN_RECORDS - 1);
}

/* Returns how many of the records are ready: all, or all but the last. */
static size_t keep_time(struct lh_file *file, struct lh_record *records, size_t count)
{
    struct lh_timekeeper keeper = file->timekeeper;
    file->holding = false;
    for (size_t i = 0; i < count; i++) {
        if (lh_timekeeper_accept(&keeper, &records[i].time_ns))
            continue;
        file->timekeeper = keeper;
        if (i + 1 == count && file->parser.state == LH_PARSE_GOING) {
            file->holding = true;
            file->held = records[i];
            return i;
        }
        int64_t following_ns = i + 1 < count ? records[i + 1].time_ns : LH_NO_STAMP;
        records[i].time_ns = lh_timekeeper_judge(&file->timekeeper, records[i].time_ns, following_ns);
        keeper = file->timekeeper;
    }
    file->timekeeper = keeper;
    return count;
}

void lh_file_add_faults(const struct lh_file *file, struct lh_source_totals *totals)
{
    totals->retimed_packets += file->timekeeper.retimed_packets;
    totals->largest_step_back_ns = LH_MAX(totals->largest_step_back_ns, file->timekeeper.largest_step_back_ns);
    if (file->lane > 0) /* the rest is the same in every lane */
        return;
    totals->drops_known |= file->parser.drops_known;
    totals->dropped_packets += file->parser.dropped_packets;
}

/* NULL if it was read to its proper end, or as far as was wanted. */
static const char *how_truncated(const struct lh_file *file)
{
    if (file->parser.state == LH_PARSE_DAMAGED)
        return "is damaged";
    if (file->stream.ending.kind == LH_ENDING_CUT)
        return file->stream.ending.how;
    if (file->parser.state != LH_PARSE_CUT || file->stream.ending.kind == LH_ENDING_STOPPED)
        return NULL;
    return file->parse ? "ends inside a record" : "ends";
}

static bool finish(const struct lh_file *file, struct lh_source_totals *totals, struct lh_error *err)
{
    uint32_t frames = file->parser.next.frame;
    if (file->parser.state == LH_PARSE_NO_MEMORY)
        return lh_fail_memory(err);
    if (file->stream.ending.kind == LH_ENDING_FAILED)
        return fail_to_read(file, file->stream.ending.code, err);
    if (file->parser.state == LH_PARSE_TOO_LARGE)
        return lh_fail(err, "capture with a snap length (tcpdump -s 256); if that was done, the file is damaged",
                       "frame %" PRIu32 " of %s has %" PRIu32 " bytes, and the limit for one record is 1 MiB",
                       frames + 1, file->name, file->parser.refused_bytes);
    lh_file_add_faults(file, totals);
    const char *how = how_truncated(file);
    if (how && file->lane == 0 && totals->truncated_files++ == 0) {
        if (frames == 0)
            snprintf(totals->truncation, sizeof totals->truncation, "%s %s before its first frame", file->name, how);
        else
            snprintf(totals->truncation, sizeof totals->truncation, "%s %s after frame %" PRIu32, file->name, how,
                     frames);
    }
    return true;
}

enum lh_feed_state lh_file_read(struct lh_file *file, struct lh_run *run, struct lh_source_totals *totals,
                                struct lh_error *err)
{
    size_t count = file->holding ? parse_after_held(file, run->records) : parse(file, run->records, LH_RUN_RECORDS);
    run->count = keep_time(file, run->records, count);
    if (run->count > 0 || file->parser.state == LH_PARSE_GOING)
        return LH_FEED_GOING;
    return finish(file, totals, err) ? LH_FEED_ENDED : LH_FEED_FAILED;
}

size_t lh_file_interfaces(const struct lh_file *file)
{
    return file->parser.pcapng.count;
}

uint64_t lh_file_size(const struct lh_file *file)
{
    return file->stream.size_bytes;
}

uint64_t lh_file_position(const struct lh_file *file)
{
    return file->stream.position;
}

void lh_file_close(struct lh_file *file)
{
    if (!file)
        return;
    free(file->held_bytes);
    free(file->parser.pcapng.interfaces);
    lh_stream_close(&file->stream);
    free(file);
}
