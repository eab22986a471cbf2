/* Folds a flow's events into steps that a person can follow: a run of bursts is one step, and so is a run of ACKs. */
#pragma once

#include "capture/timeline/event.h"

struct lh_replay_step {
    struct lh_event event; /* all that were folded into it, as one; its times are since the capture began */
    uint32_t events;
};

/* Set the members up to `context`, and zero the rest. */
struct lh_stepper {
    int64_t origin_ns;
    int64_t from_ns, to_ns; /* events that lie wholly outside are left out */
    int64_t longest_ns;     /* of a folded step; 0 folds nothing */
    void (*take)(void *context, const struct lh_replay_step *step);
    void *context;

    struct lh_replay_step
        open[2]; /* a resend, or a burst and an ACK in order of their start, while more may join them */
    uint64_t steps, waits, stalls, resent_packets;
};

/* For struct lh_observer, whose context is the stepper. Steps are taken in order of their start. */
void lh_stepper_hear(void *stepper, const struct lh_event *event);

/* Takes the steps that are still open. */
void lh_stepper_flush(struct lh_stepper *stepper);

/* "burst", "wait", "stall", "ack", "nak", "rnr-nak" or "resend". */
const char *lh_replay_step_name(const struct lh_replay_step *step);
