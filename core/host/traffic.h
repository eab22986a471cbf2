/* The bytes and packets that a port carries, read quickly enough to do so thousands of times a second. */
#pragma once

#include "core/host/device.h"

enum lh_port_direction { LH_SENT, LH_RECEIVED, LH_DIRECTIONS };

/* Totals since some start, of requests, answers and ACKs alike. Unknown where the driver does not count. */
struct lh_traffic {
    double bytes[LH_DIRECTIONS], packets[LH_DIRECTIONS];
    double other_packets[LH_DIRECTIONS]; /* of `packets`, those that are known not to be RDMA */
    double resends;                      /* the times that a timer or a NAK made a QP go back */
};

enum { LH_TRAFFIC_FILES = 7 };

struct lh_traffic_source {
    int files[LH_TRAFFIC_FILES];
    uint32_t unit_bytes;
    uint32_t header_bytes; /* the least that each packet has in `bytes` beside its payload */
    bool live;             /* the counts are of this instant, and no copy that the driver renews now and then */
};

/* `sysfs` is NULL for this host's. Release with lh_traffic_close(). */
struct lh_traffic_source lh_traffic_open(const char *sysfs, const struct lh_device *device,
                                         const struct lh_device_port *port);
void lh_traffic_close(struct lh_traffic_source *source);

struct lh_traffic lh_traffic_read(const struct lh_traffic_source *source);

/* Only the packets received. */
double lh_traffic_arrivals(const struct lh_traffic_source *source);
