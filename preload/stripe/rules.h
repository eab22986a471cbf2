/*
 * The rules that keep a striped QP in order. Each is written `LH_KEEPS(rule) && ...` where it is enforced. That is a
 * constant in the product. tests/stripe removes one rule at a time, to show that its test notices.
 */
#pragma once

#include <stdbool.h>

enum lh_rule {
    LH_RULE_TAIL_STAYS,             /* the end of a WRITE goes on the program's QP */
    LH_RULE_TAIL_AFTER_BODY,        /* and waits, with all behind it, until the body is acknowledged */
    LH_RULE_SMALL_STAYS_WHOLE,      /* a small request is not cut */
    LH_RULE_QUEUE_BEHIND_HELD,      /* a request that is not cut waits behind those that are held */
    LH_RULE_BODY_AFTER_BODY,        /* a body waits for an earlier body in the same place */
    LH_RULE_SAME_PLACE_SAME_LANE,   /* or follows it on the same lanes */
    LH_RULE_BODY_AFTER_TAIL,        /* a body waits for an earlier tail or uncut WRITE in the same place */
    LH_RULE_KEYS_MAY_ALIAS,         /* two keys may name the same memory */
    LH_RULE_NO_WINDOWS,             /* nothing is cut that goes through a memory window */
    LH_RULE_READ_AFTER_ALL,         /* a READ's body waits for all that is on the program's QP */
    LH_RULE_READ_SCATTERS_IN_ORDER, /* a READ whose scatter list overlaps itself is not cut */
    LH_RULE_BARRIER,                /* no body passes an atomic, a bind or an invalidation */
    LH_RULE_FENCE,                  /* or a fence, its own included */
    LH_RULE_LENGTH_OF_IMMEDIATE,    /* the receiver is told the whole length of a WRITE with immediate */
    LH_RULE_LENGTH_OF_COMPLETION,   /* and so is the sender */
    LH_RULE_EARLIER_COMPLETE,       /* a failure waits for the requests before it */
    LH_RULE_STATUS_OF_FAILURE,      /* and has the lane's status */
    LH_RULE_LANES_STOP_FIRST,       /* lanes are stopped before a flush gives their buffers back */
    LH_RULE_QUEUE_DEPTH,            /* no more is held than the send queue has room for */
    LH_RULE_NEVER_WAIT_FOR_EVER,    /* a body does not wait for a completion that the program may never poll */
    LH_RULE_OUR_SIGNAL_IS_HIDDEN,   /* a completion that only we asked for is not given to the program */
    LH_RULES,
};

#ifdef LH_RULES_REMOVABLE
extern enum lh_rule lh_removed_rule; /* LH_RULES is none */
#define LH_KEEPS(rule) (lh_removed_rule != LH_RULE_##rule)
#else
#define LH_KEEPS(rule) true
#endif
