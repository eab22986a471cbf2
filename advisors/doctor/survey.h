/* All that the doctor reads of a host. Reading it is the doctor's only I/O. */
#pragma once

#include "core/host/counters.h"
#include "core/host/egress.h"
#include "core/host/facts.h"
#include "core/host/netdev.h"
#include "core/host/system.h"
#include "core/transport/transport.h"

struct lh_surveyed_port {
    const struct lh_device *device;
    const struct lh_device_port *port;
    char name[LH_DEVICE_NAME_BYTES + 16]; /* "mlx5_0", or "mlx4_0 port 2" where the device has several */
    struct lh_host_facts facts;
    struct lh_flow_control flow;
    struct lh_counters counters;
    struct lh_port_facts limits; /* from verbs; all zeros if they were not asked or did not answer */
    struct lh_error verbs_error; /* its cause is empty unless they did not answer */
};

struct lh_survey {
    const char *sysfs; /* borrowed; NULL for this host */
    struct lh_devices devices;
    struct lh_processors processors;
    size_t port_count;
    struct lh_surveyed_port *ports;

    /* A copy of sysfs leaves these empty or unknown. */
    char hostname[72], kernel[72];
    double memlock_bytes; /* INFINITY if there is no limit */
    struct lh_tcp_settings tcp;
};

/*
 * Reads this host, or with `sysfs` that copy of a host's tree and nothing else. `wish` narrows it to one device or
 * port number, which must exist. Release with lh_survey_free(), after a failure too.
 */
bool lh_survey_read(struct lh_survey *survey, const char *sysfs, const struct lh_egress_wish *wish,
                    struct lh_error *err);
void lh_survey_free(struct lh_survey *survey);

/* The port's counters as they are now. */
void lh_survey_counters(const struct lh_survey *survey, const struct lh_surveyed_port *port,
                        struct lh_counters *counters);

/* Of a device with this PCI vendor, or of any for 0. NULL if there is none. */
const struct lh_surveyed_port *lh_survey_first_active(const struct lh_survey *survey, uint32_t pci_vendor);

/* What verbs say, or else what the netdev's MTU allows on RoCE; or 0. */
uint32_t lh_surveyed_mtu(const struct lh_surveyed_port *port);

static inline bool lh_surveyed_is_active(const struct lh_surveyed_port *port)
{
    return port->port->state == LH_PORT_ACTIVE;
}
