/* An interface that libpcap captures from. */
#pragma once

#include "capture/decode/record.h"
#include "core/base/error.h"

/* The kernel hands frames over in blocks: when one is full, or at the latest after about this long. */
enum { LH_DEVICE_DELAY_MS = 50 };

struct lh_device {
    struct pcap *pcap;
    struct bpf_program *filter;
    const char *name;
    bool sniffs; /* an RDMA device, through libpcap's rdmasniff */
    enum lh_link_type link_type;
    int64_t tick_ns;
};

/* `filter` may be NULL. `name` must outlive the device. Release with lh_device_close(), also after a failure. */
bool lh_device_open(struct lh_device *device, const char *name, const char *filter, uint32_t snap_bytes,
                    struct lh_error *err);

/* LH_DEVICE_OTHER is a frame that the filter does not want. */
enum lh_device_result { LH_DEVICE_FRAME, LH_DEVICE_OTHER, LH_DEVICE_NOTHING, LH_DEVICE_FAILED };

/* Does not wait. The record is valid until the next call. */
enum lh_device_result lh_device_next(struct lh_device *device, struct lh_record *record, struct lh_error *err);

/* Waits for frames, for LH_DEVICE_DELAY_MS at most. */
void lh_device_wait(const struct lh_device *device);

/* The frames that the kernel had no room for so far. False if it does not say. */
bool lh_device_drops(const struct lh_device *device, uint64_t *dropped_packets);

void lh_device_close(struct lh_device *device);
