/* A capture as a stream of decoded packets, wherever it comes from. Memory does not grow with its length. */
#pragma once

#include <stddef.h>

#include "capture/decode/packet.h"
#include "core/base/error.h"
#include "core/base/progress.h"

struct lh_source;

enum { LH_FILES_MAX = UINT16_MAX };

struct lh_source_options {
    uint32_t threads;                   /* 0: as many as help; 1: only the caller's. The packets are the same. */
    const struct lh_progress *progress; /* may be NULL; called from lh_source_next(), and may end the capture */

    /* Only packets in this span, counted from the first frame, are given; the totals are still those of all. */
    int64_t from_ns, to_ns; /* both included; a `to_ns` of 0 is the end */
};

/* What was read, and what was wrong with the capture itself. */
struct lh_source_totals {
    uint64_t packets;      /* every frame, also those that were only counted */
    uint64_t rdma_packets; /* of kinds LH_PACKET_RDMA and LH_PACKET_CM; iWARP is the flow tracker's to count */
    uint64_t wire_bytes;
    int64_t first_ns, last_ns; /* both 0 if there was no frame */

    /* Frames that were counted and skipped. */
    uint64_t damaged_packets;      /* their headers contradict themselves or the frame's length */
    uint64_t clipped_packets;      /* the snap length ended them before they could be told apart */
    uint64_t too_deep_packets;     /* more than 8 tags and tunnels */
    uint64_t fragment_packets;     /* IP fragments, but for the first of each packet */
    uint64_t unknown_link_packets; /* of a link type that is not read, such as `unknown_link_type` */
    uint32_t unknown_link_type;

    /* Timestamps that were mended so that time never runs backwards, and the largest step back among them. */
    uint64_t retimed_packets;
    int64_t largest_step_back_ns;

    bool drops_known; /* a live capture knows; so does a pcapng file with statistics */
    uint64_t dropped_packets;

    uint32_t truncated_files; /* cut short, or damaged from some point on; each was read as far as it goes */
    char truncation[384];     /* about the first: "a.pcap ends inside a record, after frame 1234" */
    bool stopped;             /* the progress callback ended it early */
};

/* Opens pcap or pcapng files, plain, gzip or zstd, as one capture in order of time. "-" is standard input. `paths`
 * must outlive the source. NULL if any cannot be read or is no capture. Release with lh_source_close(). */
struct lh_source *lh_source_open_files(const char *const *paths, size_t count, const struct lh_source_options *options,
                                       struct lh_error *err);

/* Gives the next packets, which stay valid until the next call; none means the end. False if reading failed or met
 * an input limit. A file that is cut short or damaged is no failure: see the totals. */
bool lh_source_next(struct lh_source *source, struct lh_batch *batch, struct lh_error *err);

/* Up to the end of the latest batch; complete once lh_source_next() has given the end. */
const struct lh_source_totals *lh_source_totals(const struct lh_source *source);

/* `source` may be NULL, and need not have been read to its end. */
void lh_source_close(struct lh_source *source);
