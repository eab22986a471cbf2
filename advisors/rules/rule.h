/* Inside advisors/rules: what a rule is given, and the rules that rules.c lists. */
#pragma once

#include "advisors/rules/rules.h"
#include "core/base/units.h"

struct lh_case {
    const struct lh_evidence *evidence;
    const struct lh_verdict *verdict;
    enum lh_app app;
    struct lh_findings *findings;
    const char *id; /* of the finding to add */
    bool is_limit;  /* as opposed to standing beside the limit */
};

/* Adds the case's finding: "SUBJECT is the limit: CLAIM." if it is, and otherwise the claim alone. */
LH_PRINTF(4, 5)
struct lh_finding *lh_case_open(const struct lh_case *c, enum lh_severity severity, const char *subject,
                                const char *claim_format, ...);

/* The facts that most findings end with. */
void lh_case_add_rates(const struct lh_case *c, struct lh_finding *finding);

/* Adds a remedy whose one line is "longhaul COMMAND HOST". */
void lh_case_suggest_run(const struct lh_case *c, struct lh_finding *finding, const char *summary, const char *command);

struct lh_limit_names {
    char text[256];
};

/* "nic-window, link and loss" */
struct lh_limit_names lh_limit_names_of(uint32_t limits);

/* caps.c */
struct lh_finding *lh_rule_nic_window(const struct lh_case *c);
struct lh_finding *lh_rule_send_queue(const struct lh_case *c);
struct lh_finding *lh_rule_read_depth(const struct lh_case *c);
struct lh_finding *lh_rule_tcp_window(const struct lh_case *c);
struct lh_finding *lh_rule_sender(const struct lh_case *c);
struct lh_finding *lh_rule_pcie(const struct lh_case *c);

/* recovery.c */
struct lh_finding *lh_rule_loss(const struct lh_case *c);
struct lh_finding *lh_rule_reordering(const struct lh_case *c);
struct lh_finding *lh_rule_early_resend(const struct lh_case *c);
struct lh_finding *lh_rule_receiver_not_ready(const struct lh_case *c);

/* fabric.c. The first gives what a full link would carry at the largest MTU, over what it does. */
double lh_jumbo_gain(const struct lh_path *path, const struct lh_workload *workload);
struct lh_finding *lh_rule_link(const struct lh_case *c);
struct lh_finding *lh_rule_congestion(const struct lh_case *c);
struct lh_finding *lh_rule_ecn(const struct lh_case *c);
struct lh_finding *lh_rule_pause(const struct lh_case *c);
struct lh_finding *lh_rule_unreachable(const struct lh_case *c);

/* doubt.c */
struct lh_finding *lh_rule_ambiguous(const struct lh_case *c);
struct lh_finding *lh_rule_inconclusive(const struct lh_case *c);
