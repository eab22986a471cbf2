/* What a source decodes: records in order of time, from files or from an interface. */
#pragma once

#include <stdatomic.h>

#include "capture/decode/record.h"
#include "capture/source/source.h"

enum { LH_RUN_RECORDS = 128 };

/* A few records, which stay valid until the next run is read. */
struct lh_run {
    struct lh_record records[LH_RUN_RECORDS];
    size_t count;
};

enum lh_feed_state {
    LH_FEED_GOING, /* with an empty run: there is nothing for now */
    LH_FEED_ENDED,
    LH_FEED_FAILED,
};

/* The first member of each kind of feed. */
struct lh_feed {
    /* The run is empty unless the feed is going. Adds the capture's faults to `totals`; the source counts frames. */
    enum lh_feed_state (*read)(struct lh_feed *feed, struct lh_run *run, struct lh_source_totals *totals,
                               struct lh_error *err);
    void (*close)(struct lh_feed *feed);
    /* The name of one of its files, for a message. NULL if it is live: then no frame is worth ending it for. */
    const char *(*name)(const struct lh_feed *feed, uint16_t file);
    double fraction;  /* read so far, or unknown */
    atomic_bool stop; /* set from any thread: the feed is to end soon */
};

/* Whether `options` allow more threads than the caller's, and there is a processor to run them. */
bool lh_source_may_thread(const struct lh_source_options *options);

/* Takes `feed` over, also when it fails. */
struct lh_source *lh_source_open(struct lh_feed *feed, const struct lh_source_options *options, struct lh_error *err);
