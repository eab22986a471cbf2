#include "advisors/rules/rules.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "advisors/rules/command_lines.h"
#include "advisors/rules/rule.h"
#include "core/base/append.h"
#include "core/base/numbers.h"
#include "core/base/shell.h"

#define COUNTED_BY(member) .events_at = offsetof(struct lh_evidence, events.member)

static const struct rule {
    enum lh_limit limit;
    struct lh_finding *(*add)(const struct lh_case *c);
    size_t events_at; /* of the count, in the evidence, that lets the finding stand beside another limit; or 0 */
    const char *id;   /* if it is not the limit's name */
} rules[] = {
    {LH_LIMIT_NIC_WINDOW, lh_rule_nic_window},
    {LH_LIMIT_SEND_QUEUE, lh_rule_send_queue},
    {LH_LIMIT_READ_DEPTH, lh_rule_read_depth},
    {LH_LIMIT_TCP_WINDOW, lh_rule_tcp_window},
    {LH_LIMIT_LINK, lh_rule_link},
    {LH_LIMIT_SENDER, lh_rule_sender},
    {LH_LIMIT_PCIE, lh_rule_pcie},
    {LH_LIMIT_UNREACHABLE, lh_rule_unreachable},
    {LH_LIMIT_LOSS, lh_rule_loss, COUNTED_BY(losses)},
    {LH_LIMIT_REORDERING, lh_rule_reordering, COUNTED_BY(reorderings)},
    {LH_LIMIT_EARLY_RESEND, lh_rule_early_resend, COUNTED_BY(early_resends)},
    {LH_LIMIT_RECEIVER_NOT_READY, lh_rule_receiver_not_ready, COUNTED_BY(rnr_naks)},
    {LH_LIMIT_CONGESTION, lh_rule_congestion, COUNTED_BY(cnps)},
    {LH_LIMIT_PAUSE, lh_rule_pause, COUNTED_BY(pause_frames)},
    {LH_LIMIT_COUNT, lh_rule_ecn, COUNTED_BY(ecn_marks), .id = "ecn"}, /* never the limit */
};

struct lh_finding *lh_case_open(const struct lh_case *c, enum lh_severity severity, const char *subject,
                                const char *claim_format, ...)
{
    char claim[256];
    va_list args;
    va_start(args, claim_format);
    vsnprintf(claim, sizeof claim, claim_format, args);
    va_end(args);
    if (!c->is_limit)
        return lh_findings_add(c->findings, c->id, severity, "%c%s.", toupper((unsigned char)claim[0]), claim + 1);
    enum lh_confidence enough = c->verdict->candidates ? LH_CONFIDENCE_HIGH : LH_CONFIDENCE_MEDIUM;
    bool likely = c->verdict->confidence < enough;
    return lh_findings_add(c->findings, c->id, severity, "%s is %sthe limit: %s.", subject, likely ? "probably " : "",
                           claim);
}

void lh_case_add_rates(const struct lh_case *c, struct lh_finding *finding)
{
    lh_finding_number(finding, "rtt_ns", lh_unless_zero((double)c->evidence->path.rtt_ns));
    lh_finding_number(finding, "goodput_bps", c->evidence->goodput_bps);
    if (c->is_limit && c->verdict->limit != LH_LIMIT_UNKNOWN)
        lh_finding_number(finding, "share_of_time_fraction", c->evidence->time_share[c->verdict->limit]);
}

void lh_case_suggest_run(const struct lh_case *c, struct lh_finding *finding, const char *summary, const char *command)
{
    struct lh_remedy *remedy = lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "%s", summary);
    lh_remedy_command(remedy, command, c->evidence);
}

struct lh_limit_names lh_limit_names_of(uint32_t limits)
{
    struct lh_limit_names list = {""};
    size_t count = (size_t)__builtin_popcount(limits);
    size_t listed = 0;
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++)
        if (limits & lh_limit_bit(limit))
            lh_append(list.text, sizeof list.text, "%s%s", lh_list_separator(listed++, count), lh_limit_name(limit));
    return list;
}

static const struct rule *rule_for(const struct lh_verdict *verdict)
{
    static const struct rule ambiguous = {.add = lh_rule_ambiguous, .id = "ambiguous"};
    static const struct rule inconclusive = {.add = lh_rule_inconclusive, .id = "inconclusive"};
    for (size_t i = 0; i < LH_COUNT_OF(rules); i++)
        if (rules[i].limit == verdict->limit)
            return &rules[i];
    return verdict->candidates ? &ambiguous : &inconclusive;
}

static bool stands_beside(const struct rule *rule, const struct lh_evidence *evidence)
{
    double events = 0;
    if (rule->events_at)
        memcpy(&events, (const char *)evidence + rule->events_at, sizeof events);
    return events > 0 || (rule->limit == LH_LIMIT_LOSS && evidence->path.loss > 0);
}

static struct lh_finding *apply(const struct rule *rule, struct lh_case *c)
{
    c->id = rule->id ? rule->id : lh_limit_name(rule->limit);
    return rule->add(c);
}

void lh_rules_apply(const struct lh_evidence *evidence, const struct lh_verdict *verdict, enum lh_app app,
                    struct lh_findings *findings)
{
    struct lh_case c = {.evidence = evidence, .verdict = verdict, .app = app, .findings = findings, .is_limit = true};
    const struct rule *verdict_rule = rule_for(verdict);
    struct lh_finding *finding = apply(verdict_rule, &c);
    if (verdict->doubt)
        lh_finding_detail(finding, "%s", verdict->doubt);
    uint32_t others = verdict->candidates & ~lh_limit_bit(verdict->limit);
    if (others && verdict->limit != LH_LIMIT_UNKNOWN)
        lh_finding_detail(finding, "The evidence also fits %s.", lh_limit_names_of(others).text);

    c.is_limit = false;
    for (const struct rule *rule = rules; rule < rules + LH_COUNT_OF(rules); rule++)
        if (rule != verdict_rule && stands_beside(rule, evidence))
            apply(rule, &c);
}
