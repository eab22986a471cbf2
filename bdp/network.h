/*
 * What the switches and the NICs of a long RoCE path should be set to. The figures are those of Nawaz, "Long-Distance
 * Lossless Scale-Across" (Juniper TechPost, 2026): ConnectX-7 senders, four to one, over 50 to 500 km of fibre.
 */
#pragma once

#include <stddef.h>

#include "core/base/shell.h"
#include "core/wire/path.h"

/* The round trips of that report. Outside them its settings are extrapolated. */
#define LH_FIBRE_REPORT_LEAST_RTT_NS (632 * LH_NS_PER_US)
#define LH_FIBRE_REPORT_MOST_RTT_NS (5179 * LH_NS_PER_US)

/* NVIDIA's switches and NICs are set up for these. */
enum { LH_ROCE_DSCP = 26, LH_CNP_DSCP = 48 };

/* What one port can have of a data-centre switch's shared buffer, which is some tens of MiB in all. */
#define LH_SWITCH_PORT_BUFFER_BYTES (16 << 20)

/* For the port in front of the slowest link. */
struct lh_switch_settings {
    uint64_t buffer_bytes; /* 0, as the thresholds are, where the path is short enough for the vendor's defaults */
    struct lh_ecn ecn;
    double pfc_headroom_bytes; /* the least, if the path is one hop */
    bool pfc_fits_switch;      /* that headroom needs no deep-buffer router */
};

/* Needs the path's rate, round trip and MTU. */
struct lh_switch_settings lh_switch_settings_for(const struct lh_path *path);

enum lh_nic_tool { LH_NIC_MLXCONFIG, LH_NIC_MLXREG };

struct lh_nic_setting {
    const char *name; /* NVIDIA's, without the port's suffix */
    enum lh_nic_tool tool;
    uint32_t value, default_value;
    uint32_t least, most; /* of the values that suit the path */
    const char *reason;   /* a sentence */
};

enum { LH_NIC_SETTINGS_MAX = 5 };

/* Returns their number, which is 0 where the defaults suit the round trip. */
size_t lh_nic_settings_for(int64_t rtt_ns, struct lh_nic_setting settings[LH_NIC_SETTINGS_MAX]);

/* DCQCN with those settings. */
struct lh_dcqcn_settings lh_dcqcn_settings_for(int64_t rtt_ns);

struct lh_nic_line {
    char text[sizeof(struct lh_shell_word) + 256];
};

/* The command that makes those of `settings` that `tool` sets; empty if there are none. `device` may be NULL. */
struct lh_nic_line lh_nic_settings_line(const struct lh_nic_setting *settings, size_t count, enum lh_nic_tool tool,
                                        const char *device, uint32_t port);
