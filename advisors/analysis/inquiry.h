/* What a verdict is drawn from: the shares of a tally's time, and how its goodput compares with the wire's. */
#pragma once

#include "advisors/analysis/tally.h"
#include "capture/flows/notes.h"

/* Shares of the time. */
#define LH_DOMINATES 0.8
#define LH_LEADS 0.55
#define LH_DECIDES 0.4
#define LH_CONTENDS 0.3
#define LH_WORTH_NAMING 0.2

/* A rate this near what a ceiling or the wire allows may be set by it, whatever the waits seem to say. */
#define LH_NEAR 0.88

/* Any figure may be unknown. */
struct lh_inquiry {
    const struct lh_tally *tally;
    const struct lh_evidence *evidence;
    double shares[LH_CAUSE_COUNT]; /* of the time, by what held the sender */
    double paused;                 /* the fraction of the time that pause frames asked for */
    double link_bps;               /* what the route carried while no flow waited */
    double wire_use;               /* the goodput, over what the wire could carry at the rate of the bursts */
    bool wire_full;                /* that alone shows that nothing is left to gain */
    bool small_messages;           /* of a packet or two, so that no burst shows what the wire can carry */
    bool reads;
    enum lh_limit queue; /* that counts this operation's messages */
    uint32_t caps;       /* the limits that could have the ceiling's value, if it falls between messages */
};

/* `evidence` is complete but for what the verdict implies. It and `tally` must outlive the inquiry. */
struct lh_inquiry lh_inquiry_of(const struct lh_tally *tally, const struct lh_evidence *evidence,
                                const struct lh_notes *notes);

/* The limits that would show as this cause. */
uint32_t lh_inquiry_limits_of(const struct lh_inquiry *inquiry, unsigned cause);

/* The limits that would explain `least` of the time, under whichever causes it was counted. */
uint32_t lh_inquiry_limits_above(const struct lh_inquiry *inquiry, double least);

/* rivals.c. The limits that fit as well as those that `verdict` has among its candidates. */
uint32_t lh_inquiry_rivals(const struct lh_inquiry *inquiry, const struct lh_verdict *verdict);
