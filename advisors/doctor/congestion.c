#include "advisors/doctor/congestion.h"

#include <stdio.h>
#include <string.h>

#include "bdp/network.h"
#include "core/base/append.h"
#include "core/base/numbers.h"
#include "core/base/units.h"

/* The settings of one port, or with port 0 those of the register ROCE_ACCL, that do not suit the path. */
struct misfits {
    uint32_t port;
    size_t count;
    struct lh_nic_setting wanted[LH_NIC_SETTINGS_MAX];
    enum lh_firmware_setting found[LH_NIC_SETTINGS_MAX];
};

/* LH_FIRMWARE_SETTING_COUNT if the reader knows no such setting. */
static enum lh_firmware_setting find_setting(const char *name, uint32_t port)
{
    char full[64];
    snprintf(full, sizeof full, port ? "%s_P%u" : "%s", name, port);
    enum lh_firmware_setting setting = 0;
    while (setting < LH_FIRMWARE_SETTING_COUNT && strcmp(lh_firmware_setting_names[setting], full) != 0)
        setting++;
    return setting;
}

/* Where a change waits for a reset, `firmware-pending` says so, and the new value is the one to judge. */
static double lasting_value(const struct lh_firmware_value *value)
{
    return lh_known(value->next_boot) ? value->next_boot : value->running;
}

static bool is_outside(double value, const struct lh_nic_setting *wanted)
{
    return value < wanted->least || value > wanted->most;
}

static struct misfits find_misfits(const struct lh_firmware *firmware, int64_t rtt_ns, uint32_t port)
{
    struct misfits misfits = {.port = port};
    struct lh_nic_setting all[LH_NIC_SETTINGS_MAX];
    for (size_t i = 0, count = lh_nic_settings_for(rtt_ns, all); i < count; i++) {
        enum lh_firmware_setting setting = find_setting(all[i].name, port);
        /* Adaptive retransmission has a finding of its own. */
        if (setting == LH_FIRMWARE_SETTING_COUNT || setting == LH_FIRMWARE_ADAPTIVE_RESEND)
            continue;
        if (!is_outside(lasting_value(&firmware->values[setting]), &all[i]))
            continue;
        misfits.wanted[misfits.count] = all[i];
        misfits.found[misfits.count++] = setting;
    }
    return misfits;
}

static void advise(const struct lh_firmware *firmware, const struct misfits *misfits, int64_t rtt_ns,
                   struct lh_finding *finding)
{
    const char *device = firmware->device[0] ? firmware->device : NULL;
    bool reported = rtt_ns >= LH_FIBRE_REPORT_LEAST_RTT_NS && rtt_ns <= LH_FIBRE_REPORT_MOST_RTT_NS;
    struct lh_remedy *remedy = lh_finding_remedy(
        finding, LH_STANDING_DOCUMENTED, LH_UNKNOWN, "%s. The values %s a published trial over 50 to 500 km of fibre.",
        misfits->port ? "If switches on the path mark with ECN, change them and reset the firmware"
                      : "Change it, and again after each reset",
        reported ? "are those of" : "are extrapolated from");
    enum lh_nic_tool tool = misfits->port ? LH_NIC_MLXCONFIG : LH_NIC_MLXREG;
    lh_remedy_line(remedy, "sudo %s",
                   lh_nic_settings_line(misfits->wanted, misfits->count, tool, device, misfits->port).text);
    if (misfits->port)
        lh_remedy_line(remedy, "sudo mlxfwreset -d %s reset", lh_shell_word(device, "DEVICE").text);
}

static void report(const struct lh_firmware *firmware, const struct misfits *misfits, int64_t rtt_ns,
                   struct lh_findings *findings)
{
    char list[256] = "";
    for (size_t i = 0; i < misfits->count; i++) {
        lh_append(list, sizeof list, "%s%s=%.0f", lh_list_separator(i, misfits->count),
                  lh_firmware_setting_names[misfits->found[i]], lasting_value(&firmware->values[misfits->found[i]]));
    }
    struct lh_finding *finding =
        lh_findings_add(findings, "firmware-congestion", LH_SEVERITY_INFO, "In %s, %s %s not suit a round trip of %s.",
                        firmware->device[0] ? firmware->device : "the NIC", list, misfits->count == 1 ? "does" : "do",
                        lh_format_time((double)rtt_ns).text);
    for (size_t i = 0; i < misfits->count; i++)
        lh_finding_detail(finding, "%s: %s", misfits->wanted[i].name, misfits->wanted[i].reason);
    lh_finding_number(finding, "rtt_ns", (double)rtt_ns);
    advise(firmware, misfits, rtt_ns, finding);
}

void lh_doctor_congestion(const struct lh_firmware *firmware, const struct lh_path *path, struct lh_findings *findings)
{
    if (lh_framing_is_infiniband(path->framing))
        return;
    for (uint32_t port = 0; port <= 2; port++) {
        struct misfits misfits = find_misfits(firmware, path->rtt_ns, port);
        bool off = port && firmware->values[find_setting("ROCE_CC_PRIO_MASK", port)].running == 0;
        if (misfits.count > 0 && !off)
            report(firmware, &misfits, path->rtt_ns, findings);
    }
}
