#include "advisors/doctor/firmware.h"

#include "advisors/doctor/congestion.h"
#include "advisors/rules/nvidia.h"
#include "advisors/rules/rules.h"
#include "bdp/model.h"
#include "core/base/numbers.h"
#include "core/base/shell.h"
#include "core/base/units.h"
#include "core/wire/usual.h"

/* Adaptive resends have been seen as early as 2 ms after a packet. */
#define ADAPTIVE_RTT_NS LH_NS_PER_MS

enum { LOG_WINDOW_MAX = 23 };
_Static_assert(1 << LOG_WINDOW_MAX == LH_WINDOW_MAX, "no window is larger");

static const char *name_of(const struct lh_firmware *firmware)
{
    return firmware->device[0] ? firmware->device : "the NIC";
}

static struct lh_shell_word argument_of(const struct lh_firmware *firmware)
{
    return lh_shell_word(firmware->device[0] ? firmware->device : NULL, "DEVICE");
}

static struct lh_evidence evidence_of(const struct lh_firmware *firmware, const struct lh_path *path)
{
    struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_MODEL);
    evidence.nic = LH_NIC_NVIDIA;
    evidence.device = firmware->device[0] ? firmware->device : NULL;
    evidence.path = *path;
    return evidence;
}

/* 0 stands for the device's default, and a large value for its maximum; the text tells neither. */
static uint32_t running_cap(const struct lh_firmware *firmware, enum lh_firmware_setting setting)
{
    uint32_t exponent = lh_to_u32(firmware->values[setting].running);
    return exponent > 0 && exponent <= LOG_WINDOW_MAX ? UINT32_C(1) << exponent : 0;
}

static void check_pending(const struct lh_firmware *firmware, struct lh_findings *findings)
{
    for (size_t i = 0; i < LH_FIRMWARE_SETTING_COUNT; i++) {
        const struct lh_firmware_value *value = &firmware->values[i];
        if (!islessgreater(value->running, value->next_boot))
            continue;
        struct lh_finding *finding =
            lh_findings_add(findings, "firmware-pending", LH_SEVERITY_WARNING,
                            "%s is set to %.0f for the next boot, but %s still runs with %.0f.",
                            lh_firmware_setting_names[i], value->next_boot, name_of(firmware), value->running);
        lh_finding_number(finding, "running", value->running);
        lh_finding_number(finding, "next_boot", value->next_boot);
        struct lh_remedy *remedy = lh_finding_remedy(finding, LH_STANDING_DOCUMENTED, LH_UNKNOWN,
                                                     "Reboot, or reset the firmware, which takes the links down.");
        lh_remedy_line(remedy, "sudo mlxfwreset -d %s reset", argument_of(firmware).text);
    }
}

static void report_unknown_window(const struct lh_firmware *firmware, struct lh_findings *findings)
{
    const struct lh_firmware_value *window = &firmware->values[LH_FIRMWARE_LOG_PSN_WINDOW];
    struct lh_finding *finding = lh_findings_add(findings, "firmware-unknown", LH_SEVERITY_INFO,
                                                 "The text does not tell the running window of %s.", name_of(firmware));
    if (lh_known(window->running)) {
        lh_finding_detail(finding, "LOG_TX_PSN_WINDOW is %.0f, which stands for the device's %s.", window->running,
                          window->running == 0 ? "default" : "maximum");
    } else if (window->present) {
        lh_finding_detail(finding, "It shows only the next boot's values, with LOG_TX_PSN_WINDOW at %s.",
                          lh_format_count(window->next_boot).text);
    } else {
        lh_finding_detail(finding, "It has no LOG_TX_PSN_WINDOW, which mlxconfig leaves out where it cannot be set.");
    }
    if (!lh_known(window->running))
        lh_remedy_line(lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Query with -e."),
                       "sudo mlxconfig -d %s -e query", argument_of(firmware).text);
    lh_remedy_line(lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Measure the window."),
                   "longhaul tune HOST");
}

static void report_window(const struct lh_firmware *firmware, const struct lh_path *path, struct lh_findings *findings)
{
    double window_bytes = (double)path->window_packets * path->mtu;
    struct lh_finding *finding = lh_findings_add(
        findings, "firmware-window", LH_SEVERITY_INFO, "The running window of %s is %s packets, which is %s at MTU %u.",
        name_of(firmware), lh_format_count(path->window_packets).text, lh_format_size(window_bytes).text, path->mtu);
    if (path->rate_bps > 0)
        lh_finding_detail(finding, "That covers %s up to a round trip of %s.", lh_format_rate(path->rate_bps).text,
                          lh_format_time(window_bytes * 8 / path->rate_bps * LH_NS_PER_S).text);
    lh_finding_detail(finding, "The firmware may clamp the setting in silence, and may not apply it to every QP.");
    lh_finding_number(finding, "window_packets", path->window_packets);
    if (path->rate_bps == 0 || path->rtt_ns == 0)
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Add --rate and --rtt to see what one QP gets, and what to set.");
    lh_remedy_line(lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Measure the window."),
                   "longhaul tune HOST");
}

/* Hands the path to the rules if one of the NIC's own caps is what holds it. */
static void check_caps(const struct lh_firmware *firmware, const struct lh_path *path, enum lh_app app,
                       struct lh_findings *findings)
{
    if (path->rate_bps == 0 || path->rtt_ns == 0)
        return;
    /* The usual workload on one QP, deepened until its own queue is not the limit. */
    struct lh_workload bulk = {.op = LH_OP_WRITE, .size_bytes = 64 << 10, .depth = LH_USUAL_DEPTH, .qps = 1};
    struct lh_prediction prediction = lh_model_predict(path, &bulk);
    while (prediction.binding == LH_CEILING_SEND_QUEUE && bulk.depth < LH_DEPTH_MAX) {
        bulk.depth *= 2;
        prediction = lh_model_predict(path, &bulk);
    }
    if (prediction.binding != LH_CEILING_NIC_WINDOW && prediction.binding != LH_CEILING_NIC_REQUESTS)
        return;
    struct lh_evidence evidence = evidence_of(firmware, path);
    evidence.workload = bulk;
    evidence.goodput_bps = prediction.goodput_bps;
    evidence.in_flight.packets = prediction.in_flight_packets;
    lh_rules_apply(&evidence, &(struct lh_verdict){.limit = prediction.limit, .confidence = LH_CONFIDENCE_MEDIUM}, app,
                   findings);
}

static void check_adaptive_timer(const struct lh_firmware *firmware, const struct lh_path *path,
                                 struct lh_findings *findings)
{
    if (firmware->values[LH_FIRMWARE_ADAPTIVE_RESEND].running != 1 ||
        (path->rtt_ns > 0 && path->rtt_ns < ADAPTIVE_RTT_NS))
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "adaptive-timer", LH_SEVERITY_INFO,
                        "Adaptive retransmission is on in %s, and on a long path it may resend what was never lost.",
                        name_of(firmware));
    lh_finding_futile(finding, "It does not follow the QP's ACK timeout.");
    lh_remedy_line(lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                                     "First see whether roce_adp_retrans moves during a transfer."),
                   "longhaul doctor --watch");
    struct lh_evidence evidence = evidence_of(firmware, path);
    lh_nvidia_advise_adaptive_timer(&evidence, finding);
}

static bool is_register_dump(const struct lh_firmware *firmware)
{
    for (size_t i = 0; i < LH_FIRMWARE_SETTING_COUNT; i++)
        if (firmware->values[i].present)
            return i >= LH_FIRMWARE_ADAPTIVE_RESEND;
    return false;
}

void lh_doctor_firmware(const struct lh_firmware *firmware, const struct lh_path *path, enum lh_app app,
                        struct lh_findings *findings)
{
    struct lh_path capped = *path;
    capped.ack_every = LH_USUAL_ACK_EVERY;
    capped.window_packets = running_cap(firmware, LH_FIRMWARE_LOG_PSN_WINDOW);
    capped.max_requests = running_cap(firmware, LH_FIRMWARE_LOG_OUTSTANDING_WQE);
    if (capped.window_packets) {
        check_caps(firmware, &capped, app, findings);
        report_window(firmware, &capped, findings);
    } else if (!is_register_dump(firmware)) {
        report_unknown_window(firmware, findings);
    }
    check_pending(firmware, findings);
    check_adaptive_timer(firmware, path, findings);
    lh_doctor_congestion(firmware, path, findings);
}
