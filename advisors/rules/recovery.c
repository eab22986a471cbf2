/* Limits that come from sending packets again. */
#include "advisors/rules/fill.h"
#include "advisors/rules/nvidia.h"
#include "advisors/rules/rule.h"
#include "core/base/numbers.h"
#include "core/wire/timers.h"

static struct lh_finding *with_counts(const struct lh_case *c, struct lh_finding *finding, const char *key,
                                      double count)
{
    lh_finding_number(finding, key, count);
    lh_finding_number(finding, "resent_packets", c->evidence->events.resent_packets);
    lh_finding_number(finding, "data_packets", c->evidence->events.data_packets);
    lh_case_add_rates(c, finding);
    return finding;
}

static const char *times(double count)
{
    return count == 1 ? "time" : "times";
}

static struct lh_finding *open_loss(const struct lh_case *c)
{
    const struct lh_evidence *evidence = c->evidence;
    double losses = evidence->events.losses;
    if (losses > 0)
        return with_counts(c,
                           lh_case_open(c, LH_SEVERITY_WARNING, "Packet loss",
                                        "the sender had to recover %s %s, at the cost of a round trip or more each",
                                        lh_format_count(losses).text, times(losses)),
                           "losses", losses);
    struct lh_finding *finding =
        evidence->path.loss > 0
            ? lh_case_open(c, LH_SEVERITY_WARNING, "Packet loss",
                           "%s of packets are lost, and each loss costs a round trip or more",
                           lh_format_fraction(evidence->path.loss).text)
            : lh_case_open(c, LH_SEVERITY_WARNING, "Packet loss", "the sender spends its time sending packets again");
    return with_counts(c, finding, "loss_fraction", lh_unless_zero(evidence->path.loss));
}

struct lh_finding *lh_rule_loss(const struct lh_case *c)
{
    const struct lh_evidence *evidence = c->evidence;
    struct lh_finding *finding = open_loss(c);
    struct lh_path lossless = evidence->path;
    lossless.loss = 0;
    bool predictable = evidence->origin == LH_ORIGIN_MODEL;
    struct lh_remedy *remedy =
        lh_finding_remedy(finding, predictable ? LH_STANDING_PREDICTED : LH_STANDING_PRACTICE,
                          predictable ? lh_model_predict(&lossless, &evidence->workload).goodput_bps : LH_UNKNOWN,
                          "Find where packets are lost, and stop it.");
    lh_finding_detail(finding, "If the loss ends when the sender is paced with --rate-limit, a queue overflows. If "
                               "not, look for CRC errors, a policer or a bad optic.");
    lh_remedy_line(remedy, "longhaul doctor --watch");
    if (!c->is_limit)
        return finding;
    if (evidence->path.rate_bps > 0)
        lh_fill_advise_more_qps(c, finding);
    else
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "If the loss is not from overload, use more QPs: each loss then stops only one of them.");
    lh_nvidia_advise_selective_repeat(evidence, finding);
    lh_finding_futile(finding, "A deeper send queue or a larger window: more in flight is more to send again.");
    return finding;
}

struct lh_finding *lh_rule_reordering(const struct lh_case *c)
{
    double count = c->evidence->events.reorderings;
    struct lh_finding *finding = lh_case_open(c, LH_SEVERITY_WARNING, "Reordering",
                                              "packets came out of order %s %s, which the receiver takes for loss",
                                              lh_format_count(count).text, times(count));
    with_counts(c, finding, "reorderings", count);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Keep each QP on one path: hash by flow in every LAG and ECMP group, and turn off per-packet "
                      "spraying, adaptive routing and emulated jitter.");
    if (c->is_limit)
        lh_nvidia_advise_selective_repeat(c->evidence, finding);
    lh_finding_futile(finding, "Larger buffers, PFC or a longer ACK timeout.");
    return finding;
}

enum timer { TIMER_UNKNOWN, TIMER_QP, TIMER_ADAPTIVE };

static enum timer which_timer(const struct lh_evidence *evidence)
{
    if (evidence->events.adaptive_resends > 0)
        return TIMER_ADAPTIVE;
    if (evidence->nic == LH_NIC_SOFT_ROCE)
        return TIMER_QP;
    if (evidence->nic == LH_NIC_IRDMA)
        return TIMER_UNKNOWN;
    /* The QP's timer never fires before its time, and its waits do not grow. */
    if (evidence->resend_growth > 1.6 || evidence->resend_after_ns < 0.9 * evidence->ack_timeout_ns)
        return TIMER_ADAPTIVE;
    if (evidence->ack_timeout_ns < fmax((double)evidence->path.rtt_ns, evidence->loaded_rtt_ns))
        return TIMER_QP;
    /* It takes only powers of two, and fires a little late. */
    double octaves = log2(evidence->resend_after_ns / (double)lh_ack_timeout_ns(1));
    return octaves - floor(octaves) < 0.25 && evidence->nic != LH_NIC_NVIDIA ? TIMER_QP : TIMER_UNKNOWN;
}

/* A timer that is far shorter than the path fires in every round trip. One that seldom does is some other timer. */
static bool are_stray(const struct lh_evidence *evidence)
{
    double round_trips = evidence->events.data_packets / evidence->in_flight.packets; /* of all QPs together */
    return evidence->resend_after_ns < (double)evidence->path.rtt_ns / 2 &&
           evidence->events.early_resends < round_trips / 10;
}

static struct lh_finding *add_stray_resends(const struct lh_case *c)
{
    double count = c->evidence->events.early_resends;
    struct lh_finding *finding =
        lh_case_open(c, LH_SEVERITY_INFO, "Needless resending", "packets that were never lost were sent again %s %s",
                     lh_format_count(count).text, times(count));
    with_counts(c, finding, "early_resends", count);
    lh_finding_detail(finding,
                      "That is too seldom for an ACK timeout that is shorter than the path. Soft-RoCE has been "
                      "seen to do it once in each timeout, however young the packet.");
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Leave it, unless the resends grow frequent.");
    return finding;
}

struct lh_finding *lh_rule_early_resend(const struct lh_case *c)
{
    static const char *const timers[] = {
        [TIMER_UNKNOWN] = "a timer",
        [TIMER_QP] = "the QP's ACK timeout",
        [TIMER_ADAPTIVE] = "the NIC's adaptive timer",
    };
    const struct lh_evidence *evidence = c->evidence;
    enum timer timer = which_timer(evidence);
    if (!c->is_limit && timer != TIMER_ADAPTIVE && are_stray(evidence))
        return add_stray_resends(c);
    struct lh_finding *finding = lh_case_open(
        c, LH_SEVERITY_WARNING, "Needless resending",
        "%s fires before one round trip has passed, and resends packets that were never lost", timers[timer]);
    lh_finding_number(finding, "resend_after_ns", evidence->resend_after_ns);
    lh_finding_number(finding, "ack_timeout_ns", evidence->ack_timeout_ns);
    with_counts(c, finding, "early_resends", evidence->events.early_resends);

    uint32_t exponent = lh_ack_timeout_for(fmax((double)evidence->path.rtt_ns, evidence->loaded_rtt_ns));
    if (evidence->nic == LH_NIC_IRDMA)
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Ask the NIC's vendor how to lengthen its timer, or use its iWARP mode, in which TCP times "
                          "the path.");
    if (timer == TIMER_ADAPTIVE || evidence->nic == LH_NIC_IRDMA)
        lh_finding_futile(finding, "A longer ACK timeout on the QP: the firmware's timer ignores it.");
    else
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Set the QP's ACK timeout to %u (%s) or more: -u %u in longhaul and perftest, "
                          "NCCL_IB_TIMEOUT=%u in NCCL.",
                          exponent, lh_format_time((double)lh_ack_timeout_ns(exponent)).text, exponent, exponent);
    /* A capture shows neither the QP's timeout nor the NIC, and an adaptive timer may fire at such a period too. */
    bool by_period_alone = evidence->origin == LH_ORIGIN_CAPTURE && evidence->nic != LH_NIC_SOFT_ROCE &&
                           !lh_known(evidence->ack_timeout_ns);
    if (timer != TIMER_QP || by_period_alone)
        lh_nvidia_advise_adaptive_timer(evidence, finding);
    return finding;
}

struct lh_finding *lh_rule_receiver_not_ready(const struct lh_case *c)
{
    const struct lh_evidence *evidence = c->evidence;
    double count = evidence->events.rnr_naks;
    struct lh_finding *finding =
        lh_case_open(c, LH_SEVERITY_WARNING, "The receiver",
                     "a message found no receive buffer %s %s, and each RNR NAK costs a wait and a round trip",
                     lh_format_count(count).text, times(count));
    lh_finding_number(finding, "rnr_wait_ns", evidence->rnr_wait_ns);
    with_counts(c, finding, "rnr_naks", count);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Keep a receive posted for every message that the sender can have in flight, and post each "
                      "again at once (perftest: -r at least twice -t).");
    if (evidence->rnr_wait_ns > fmax((double)evidence->path.rtt_ns, LH_NS_PER_MS) && evidence->nic != LH_NIC_IRDMA)
        lh_finding_remedy(
            finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
            "Lower the receiver's min_rnr_timer to 12 (0.64 ms). rdma_cm leaves it at 0, which is 655 ms.");
    lh_finding_futile(finding, "A deeper send queue, or any change in the network.");
    return finding;
}
