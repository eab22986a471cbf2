/* Reads the settings that bear on long links from the output of NVIDIA's mlxconfig and mlxreg. */
#pragma once

#include <stddef.h>

#include "core/base/error.h"

enum lh_firmware_setting {
    LH_FIRMWARE_LOG_PSN_WINDOW,
    LH_FIRMWARE_LOG_OUTSTANDING_WQE,
    LH_FIRMWARE_LOG_OUTSTANDING_READ,
    LH_FIRMWARE_SELECTIVE_REPEAT,
    LH_FIRMWARE_CC_PRIORITIES_1,
    LH_FIRMWARE_CC_PRIORITIES_2,
    LH_FIRMWARE_RPG_TIME_RESET_1,
    LH_FIRMWARE_RPG_TIME_RESET_2,
    LH_FIRMWARE_RPG_MIN_DEC_FAC_1,
    LH_FIRMWARE_RPG_MIN_DEC_FAC_2,
    LH_FIRMWARE_CLAMP_TGT_RATE_1,
    LH_FIRMWARE_CLAMP_TGT_RATE_2,
    /* Fields of the register ROCE_ACCL, which have only a running value. */
    LH_FIRMWARE_ADAPTIVE_RESEND,
    LH_FIRMWARE_TX_WINDOW,
    LH_FIRMWARE_SLOW_RESTART,
    LH_FIRMWARE_SLOW_RESTART_IDLE,
    LH_FIRMWARE_SELECTIVE_REPEAT_FORCED,
    LH_FIRMWARE_NO_TIMEOUT_FLOOR,
    LH_FIRMWARE_SETTING_COUNT,
};

/* As the tools print them. */
extern const char *const lh_firmware_setting_names[LH_FIRMWARE_SETTING_COUNT];

/* What the text does not show is LH_UNKNOWN. */
struct lh_firmware_value {
    bool present;
    double factory, running, next_boot;
};

struct lh_firmware {
    char device[128]; /* as mlxconfig -d takes it; or empty */
    char type[64];    /* "ConnectX6DX"; or empty */
    struct lh_firmware_value values[LH_FIRMWARE_SETTING_COUNT];
};

enum { LH_FIRMWARES_MAX = 64 };

struct lh_firmwares {
    size_t count;
    struct lh_firmware items[LH_FIRMWARES_MAX];
};

/*
 * `text` has been through lh_text_clean(). It may hold several devices and both tools' output, be quoted as in mail,
 * or be only the rows that grep kept. A row of one of the settings above that cannot be read is an error.
 */
bool lh_mlxconfig_parse(const char *text, struct lh_firmwares *firmwares, struct lh_error *err);
