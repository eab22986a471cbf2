#include "advisors/doctor/pcie.h"

#include <stdio.h>

#include "core/base/numbers.h"
#include "core/base/units.h"

/* Headers take this much of a port, and the bus figure is an estimate: a smaller shortfall proves nothing. */
#define PAYLOAD_OF_PORT 0.95

enum cause {
    CAUSE_NONE,     /* the link runs at all that the card can do */
    CAUSE_TRAINING, /* both ends can do more */
    CAUSE_SLOT,     /* the upper end can do no more, or too little even at its best */
    CAUSE_EITHER,   /* the upper end is not known */
};

static bool is_below(uint32_t value, uint32_t most)
{
    return value != 0 && value < most;
}

/* The lower of the two, or the one that is known. */
static uint32_t lower(uint32_t a, uint32_t b)
{
    return is_below(a, b) || b == 0 ? a : b;
}

static bool falls_short(uint32_t generation, uint32_t width, double port_rate_bps)
{
    return lh_pcie_goodput_bps(generation, width) < PAYLOAD_OF_PORT * port_rate_bps;
}

/* Whether the slot would hold the port back even if the link came up at its best. */
static bool slot_never_carries(const struct lh_pcie_link *link, double port_rate_bps)
{
    return (is_below(link->slot_generation, link->max_generation) || is_below(link->slot_width, link->max_width)) &&
           falls_short(lower(link->slot_generation, link->max_generation), lower(link->slot_width, link->max_width),
                       port_rate_bps);
}

static enum cause find_cause(const struct lh_pcie_link *link, double port_rate_bps)
{
    if (slot_never_carries(link, port_rate_bps))
        return CAUSE_SLOT;
    bool slow = is_below(link->generation, link->max_generation);
    bool narrow = is_below(link->width, link->max_width);
    if ((slow && is_below(link->generation, link->slot_generation)) ||
        (narrow && is_below(link->width, link->slot_width)))
        return CAUSE_TRAINING;
    if ((slow && !link->slot_generation) || (narrow && !link->slot_width))
        return CAUSE_EITHER;
    return slow || narrow ? CAUSE_SLOT : CAUSE_NONE;
}

static struct lh_figure shape(uint32_t generation, uint32_t width)
{
    struct lh_figure figure;
    if (generation && width)
        snprintf(figure.text, sizeof figure.text, "Gen%u x%u", generation, width);
    else
        snprintf(figure.text, sizeof figure.text, "%s%u", generation ? "Gen" : "x", generation ? generation : width);
    return figure;
}

static void explain(struct lh_finding *finding, const struct lh_pcie_link *link, enum cause cause, const char *part,
                    double port_rate_bps)
{
    struct lh_figure most = shape(link->max_generation, link->max_width);
    struct lh_figure slot = shape(link->slot_generation, link->slot_width);
    if (cause == CAUSE_TRAINING)
        lh_finding_detail(finding, "The %s can do %s and its slot %s, so the link came up badly.", part, most.text,
                          slot.text);
    if (cause == CAUSE_TRAINING && !is_below(link->generation, LH_MIN(link->max_generation, link->slot_generation)))
        lh_finding_detail(finding, "A slot or riser that is wired for fewer lanes than it claims looks the same.");
    uint32_t generation = lower(link->slot_generation, link->max_generation);
    uint32_t width = lower(link->slot_width, link->max_width);
    bool below_best = is_below(link->generation, generation) || is_below(link->width, width);
    if (cause == CAUSE_SLOT)
        lh_finding_detail(finding, "%s %s can do %s, but its slot only %s.",
                          below_best ? "The" : "Nothing is faulty: the", part, most.text, slot.text);
    if (slot_never_carries(link, port_rate_bps))
        lh_finding_detail(finding, "This slot can never carry the port's rate: at its best it gives the %s %s.%s", part,
                          lh_format_rate(lh_pcie_goodput_bps(generation, width)).text,
                          below_best ? " The link also came up below that best, but reseating is no cure." : "");
    if (cause == CAUSE_EITHER)
        lh_finding_detail(finding,
                          "The %s can do %s. What its slot can do is not known, so either the slot is slower or the "
                          "link came up badly.",
                          part, most.text);
    if (cause == CAUSE_NONE && link->max_generation && link->max_width)
        lh_finding_detail(finding, "Nothing is faulty: that is all that the %s can do.", part);
}

static void advise_on_training(struct lh_finding *finding)
{
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "In this order, until the link is right: (1) power off and reseat the card and any riser; (2) "
                      "move the card to another slot; (3) try another card in the first slot; (4) if that is slow too, "
                      "suspect the board: its BIOS settings, its firmware, and then the board itself.");
}

static void advise_on_slot(struct lh_finding *finding, const struct lh_pcie_link *link, double port_rate_bps)
{
    const char *better = is_below(link->slot_width, link->max_width) ? "wider" : "faster";
    struct lh_figure most = shape(link->max_generation, link->max_width);
    uint32_t width = link->max_width;
    while (width > 1 && lh_pcie_goodput_bps(link->max_generation, width / 2) >= PAYLOAD_OF_PORT * port_rate_bps)
        width /= 2;
    if (falls_short(link->max_generation, link->max_width, port_rate_bps))
        lh_finding_remedy(
            finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
            "Move the card to a %s slot, of %s. It then gets about %s, which is all that the card can do.", better,
            most.text, lh_format_rate(lh_pcie_goodput_bps(link->max_generation, width)).text);
    else
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Move the card to a %s slot, of at least %s.",
                          better, shape(link->max_generation, width).text);
}

static void advise(struct lh_finding *finding, const struct lh_pcie_link *link, enum cause cause, bool upstream,
                   double port_rate_bps)
{
    if (cause == CAUSE_EITHER) {
        struct lh_remedy *remedy = lh_finding_remedy(
            finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
            "Look the slot up in the board's manual or in its bridge's LnkCap; if it is slower, use a faster one.");
        lh_remedy_line(remedy, "sudo lspci -vv | grep -E '^[0-9a-f]|LnkCap:|LnkSta:'");
    }
    if (cause == CAUSE_EITHER || cause == CAUSE_TRAINING)
        advise_on_training(finding);
    else if (upstream)
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Move the card to a slot that is not behind this switch.");
    else if (cause == CAUSE_SLOT)
        advise_on_slot(finding, link, port_rate_bps);
    else
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Expect no more from this card; the port's whole rate takes one with a faster bus.");
}

static void add_evidence(struct lh_finding *finding, const struct lh_pcie_link *link, enum cause cause)
{
    static const char *const names[] = {"card", "training", "slot", "unknown"};
    lh_finding_text(finding, "cause", names[cause]);
    lh_finding_text(finding, "address", link->address[0] ? link->address : NULL);
    lh_finding_number(finding, "generation", lh_unless_zero(link->generation));
    lh_finding_number(finding, "width", lh_unless_zero(link->width));
    lh_finding_number(finding, "pcie_goodput_bps", lh_pcie_goodput_bps(link->generation, link->width));
}

void lh_doctor_pcie(const char *subject, const struct lh_pcie_link *link, bool upstream, double port_rate_bps,
                    struct lh_findings *findings)
{
    enum cause cause = find_cause(link, port_rate_bps);
    double goodput_bps = lh_pcie_goodput_bps(link->generation, link->width);
    bool too_slow = falls_short(link->generation, link->width, port_rate_bps);
    if (cause == CAUSE_NONE && !too_slow)
        return;
    bool enough = !too_slow && lh_known(goodput_bps) && lh_known(port_rate_bps);
    bool harmless = !too_slow && cause == CAUSE_SLOT;

    char effect[128] = "";
    if (too_slow)
        snprintf(effect, sizeof effect, ", which carries about %s of the port's %s", lh_format_rate(goodput_bps).text,
                 lh_format_rate(port_rate_bps).text);
    else
        snprintf(effect, sizeof effect, ", below the %s that it could%s",
                 shape(link->max_generation, link->max_width).text,
                 enough ? ", but still carries the port's rate" : "");
    enum lh_severity severity = too_slow || cause == CAUSE_TRAINING ? LH_SEVERITY_WARNING : LH_SEVERITY_INFO;
    struct lh_finding *finding =
        lh_findings_add(findings, harmless ? "pcie-slot" : "pcie", severity, "%s %s runs at %s%s.",
                        upstream ? "A PCIe link above" : "The PCIe link of", subject,
                        shape(link->generation, link->width).text, effect);
    explain(finding, link, cause, upstream ? "switch" : "card", port_rate_bps);
    add_evidence(finding, link, cause);
    lh_finding_number(finding, "port_rate_bps", port_rate_bps);
    if (!harmless)
        advise(finding, link, cause, upstream, port_rate_bps);
    if (too_slow)
        lh_finding_futile(finding, "More QPs, a deeper queue or a larger window cannot pass the bus's rate.");
}
