/* The one set of rules that turns evidence and a verdict into findings, for every command. */
#pragma once

#include "advisors/apps/apps.h"
#include "advisors/findings/evidence.h"
#include "advisors/findings/finding.h"

/*
 * Adds the verdict's finding, with its remedies and the rates to expect from them. An unknown limit gives
 * `ambiguous` if there are candidates and `inconclusive` if not. Then adds a finding for each kind of event that
 * stands beside the limit: loss, reordering, early resends, RNR NAKs, ECN marks, CNPs and pause frames.
 */
void lh_rules_apply(const struct lh_evidence *evidence, const struct lh_verdict *verdict, enum lh_app app,
                    struct lh_findings *findings);

/* Adds the priorities that pause frames named, bit n for priority n, as a fact. None adds nothing. */
void lh_finding_priorities(struct lh_finding *finding, uint8_t priorities);
