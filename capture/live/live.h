/* Capturing from an interface, with libpcap. */
#pragma once

#include <stdatomic.h>

#include "capture/source/source.h"

/* Holds every header that is read, a CM request's too, behind IPv6 and a VLAN tag. */
enum { LH_LIVE_SNAP_BYTES = 256 };

struct lh_live_options {
    const char *interface;  /* a netdev, "any", or an RDMA device, as NAME or NAME:PORT, where libpcap has rdmasniff */
    const char *filter;     /* in tcpdump's language; NULL keeps everything */
    const char *write_path; /* also save the frames to this pcap file; may be NULL */
    int64_t duration_ns;    /* 0: until stopped */
    uint32_t snap_bytes;    /* 0: LH_LIVE_SNAP_BYTES */
    const atomic_bool *unwanted; /* may be NULL; if it is true when the capture ends, no file is kept */
};

/* Frames are being captured by the time that this returns. The source ends after the duration, or when its progress
 * callback says so; that is called several times a second with a status line, also when nothing arrives. */
struct lh_source *lh_live_open(const struct lh_live_options *live, const struct lh_source_options *options,
                               struct lh_error *err);

/* What to tell a user whose capture on `interface` showed no RDMA: the ways that do show it. Returns `text`. */
const char *lh_live_advice(const char *interface, char *text, size_t size);
