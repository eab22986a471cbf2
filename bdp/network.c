#include "bdp/network.h"

#include "bdp/model.h"
#include "bdp/needs.h"
#include "core/base/append.h"
#include "core/base/numbers.h"

/* In round trips of data. */
#define BUFFER_RTTS 2.5
#define ECN_MIN_RTTS 0.75
#define ECN_MAX_RTTS 1.5

/* A switch stores frames in cells, and SONiC's headroom for NVIDIA's switches allows up to twice the bytes for that. */
#define CELL_FACTOR 2

enum { GENTLE_CUT_PERCENT = 95, LEAST_TIME_RESET_MS = 5, TIME_RESET_MAX_US = 131071 };

/* DCQCN raises the rate again before the first cut can have had any effect. */
static bool outlasts_dcqcn_timer(int64_t rtt_ns)
{
    return rtt_ns > lh_dcqcn_defaults.rpg_time_reset * LH_NS_PER_US;
}

struct lh_switch_settings lh_switch_settings_for(const struct lh_path *path)
{
    double round_trip_bytes = outlasts_dcqcn_timer(path->rtt_ns) ? fmax(lh_bdp_bytes(path), 0) : 0;
    double headroom_bytes = lh_pfc_headroom_bytes(path);
    return (struct lh_switch_settings){
        .buffer_bytes = (uint64_t)(BUFFER_RTTS * round_trip_bytes),
        .ecn = {(uint64_t)(ECN_MIN_RTTS * round_trip_bytes), (uint64_t)(ECN_MAX_RTTS * round_trip_bytes),
                .place = LH_ECN_AT_HEAD},
        .pfc_headroom_bytes = headroom_bytes,
        .pfc_fits_switch = CELL_FACTOR * headroom_bytes <= LH_SWITCH_PORT_BUFFER_BYTES,
    };
}

struct lh_dcqcn_settings lh_dcqcn_settings_for(int64_t rtt_ns)
{
    struct lh_dcqcn_settings settings = lh_dcqcn_defaults;
    if (!outlasts_dcqcn_timer(rtt_ns))
        return settings;
    /* The report has 5 ms up to a round trip of 4.1 ms, and 7 ms at 5.2 ms: a fifth more, in whole milliseconds. */
    double time_reset_ms = fmax(ceil(1.2 * (double)rtt_ns / LH_NS_PER_MS), LEAST_TIME_RESET_MS);
    settings.rpg_time_reset = (uint32_t)fmin(1000 * time_reset_ms, TIME_RESET_MAX_US);
    settings.rpg_min_dec_fac = GENTLE_CUT_PERCENT;
    settings.clamp_tgt_rate = 1;
    return settings;
}

size_t lh_nic_settings_for(int64_t rtt_ns, struct lh_nic_setting settings[LH_NIC_SETTINGS_MAX])
{
    if (!outlasts_dcqcn_timer(rtt_ns))
        return 0;
    struct lh_dcqcn_settings dcqcn = lh_dcqcn_settings_for(rtt_ns);
    const struct lh_dcqcn_settings *usual = &lh_dcqcn_defaults;
    uint32_t rtt_us = (uint32_t)LH_MIN(rtt_ns / LH_NS_PER_US, TIME_RESET_MAX_US);
    const struct lh_nic_setting all[LH_NIC_SETTINGS_MAX] = {
        {"RPG_TIME_RESET", LH_NIC_MLXCONFIG, dcqcn.rpg_time_reset, usual->rpg_time_reset, rtt_us, TIME_RESET_MAX_US,
         "The rate should not rise again before a cut has had a round trip to take effect."},
        {"RPG_MIN_DEC_FAC", LH_NIC_MLXCONFIG, dcqcn.rpg_min_dec_fac, usual->rpg_min_dec_fac, GENTLE_CUT_PERCENT, 99,
         "CNPs keep coming for a round trip after the sender has slowed, so each cut must be small."},
        {"CLAMP_TGT_RATE", LH_NIC_MLXCONFIG, dcqcn.clamp_tgt_rate, usual->clamp_tgt_rate, 1, 1,
         "Otherwise the rate leaps back to what it was before the cuts, and swings."},
        {"roce_adp_retrans_en", LH_NIC_MLXREG, 0, 1, 0, 0,
         "Adaptive retransmission resends packets that are still on their way."},
        {"roce_slow_restart_en", LH_NIC_MLXREG, 0, 1, 0, 0, "Slow restart keeps a long link from filling."},
    };
    for (size_t i = 0; i < LH_NIC_SETTINGS_MAX; i++)
        settings[i] = all[i];
    return LH_NIC_SETTINGS_MAX;
}

struct lh_nic_line lh_nic_settings_line(const struct lh_nic_setting *settings, size_t count, enum lh_nic_tool tool,
                                        const char *device, uint32_t port)
{
    struct lh_nic_line line = {""};
    for (const struct lh_nic_setting *each = settings; each < settings + count; each++) {
        if (each->tool != tool)
            continue;
        bool first = line.text[0] == '\0';
        if (first)
            lh_append(line.text, sizeof line.text,
                      tool == LH_NIC_MLXCONFIG ? "mlxconfig -d %s set" : "mlxreg -d %s --reg_name ROCE_ACCL --set",
                      lh_shell_word(device, "DEVICE").text);
        if (tool == LH_NIC_MLXCONFIG)
            lh_append(line.text, sizeof line.text, " %s_P%u=%u", each->name, LH_MAX(port, 1), each->value);
        else
            lh_append(line.text, sizeof line.text, "%c%s=%u", first ? ' ' : ',', each->name, each->value);
    }
    return line;
}
