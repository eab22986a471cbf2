/* Writes a pcap file with nanosecond timestamps. */
#pragma once

#include "capture/decode/record.h"
#include "core/base/error.h"

struct lh_writer;

/* Frames are cut to `snap_bytes`. An old file stays until lh_writer_close(). Release with that or lh_writer_discard().
 */
struct lh_writer *lh_writer_open(const char *path, enum lh_link_type link_type, uint32_t snap_bytes,
                                 struct lh_error *err);

/* See lh_output_file_show_early(). */
void lh_writer_show_early(struct lh_writer *writer);

/* Uses the record's time, bytes and two lengths. After a failure, such as a full disk, only close the writer. */
bool lh_writer_add(struct lh_writer *writer, const struct lh_record *record, struct lh_error *err);

/* Releases `writer`, which may be NULL. False if the file is not whole, and so has replaced nothing. */
bool lh_writer_close(struct lh_writer *writer, struct lh_error *err);

/* Releases `writer`, which may be NULL, and leaves what was there before. */
void lh_writer_discard(struct lh_writer *writer);
