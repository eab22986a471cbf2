#include "advisors/replay/steps.h"

#include "core/base/numbers.h"

/* A wait of which so many would fit in a step is only a hitch in a burst. */
enum { BRIEF_WAITS = 50 };

const char *lh_replay_step_name(const struct lh_replay_step *step)
{
    static const char *const names[] = {
        [LH_EVENT_BURST] = "burst", [LH_EVENT_WAIT] = "wait",       [LH_EVENT_ACK] = "ack",
        [LH_EVENT_NAK] = "nak",     [LH_EVENT_RNR_NAK] = "rnr-nak", [LH_EVENT_RESEND] = "resend",
    };
    return step->event.kind == LH_EVENT_WAIT && step->event.stall ? "stall" : names[step->event.kind];
}

static void take(struct lh_stepper *stepper, const struct lh_replay_step *step)
{
    const struct lh_event *event = &step->event;
    stepper->steps++;
    stepper->waits += event->kind == LH_EVENT_WAIT;
    stepper->stalls += event->kind == LH_EVENT_WAIT && event->stall;
    stepper->resent_packets += event->kind == LH_EVENT_RESEND ? event->packets : 0;
    stepper->take(stepper->context, step);
}

void lh_stepper_flush(struct lh_stepper *stepper)
{
    for (size_t i = 0; i < LH_COUNT_OF(stepper->open); i++) {
        if (stepper->open[i].events > 0)
            take(stepper, &stepper->open[i]);
        stepper->open[i].events = 0;
    }
}

static void join(struct lh_replay_step *step, const struct lh_event *event)
{
    step->events++;
    step->event.end_ns = event->end_ns;
    step->event.last_frame = event->last_frame;
    step->event.packets += event->packets;
    step->event.in_flight = event->in_flight;
    step->event.rtt_ns = fmin(step->event.rtt_ns, event->rtt_ns);
}

/* A resend joins the one before it if it goes on from there, for the same cause. */
static void hear_resend(struct lh_stepper *stepper, const struct lh_replay_step *step)
{
    struct lh_replay_step *open = &stepper->open[0];
    if (open->events > 0 && open->event.kind == LH_EVENT_RESEND && open->event.cause == step->event.cause &&
        open->event.position + open->event.packets == step->event.position) {
        join(open, &step->event);
    } else {
        lh_stepper_flush(stepper);
        *open = *step;
    }
}

/* A burst or an ACK joins the open step of its kind, until the older of the two has grown too long. */
static void hear_progress(struct lh_stepper *stepper, const struct lh_replay_step *step)
{
    const struct lh_event *oldest = &stepper->open[0].event;
    if (oldest->kind == LH_EVENT_RESEND || step->event.end_ns - oldest->start_ns > stepper->longest_ns)
        lh_stepper_flush(stepper);
    bool second = stepper->open[0].events > 0 && oldest->kind != step->event.kind;
    struct lh_replay_step *open = &stepper->open[second ? 1 : 0];
    if (open->events > 0)
        join(open, &step->event);
    else
        *open = *step;
}

void lh_stepper_hear(void *stepper, const struct lh_event *event)
{
    struct lh_stepper *self = stepper;
    struct lh_replay_step step = {.event = *event, .events = 1};
    step.event.start_ns -= self->origin_ns;
    step.event.end_ns -= self->origin_ns;
    if (step.event.end_ns < self->from_ns || step.event.start_ns > self->to_ns)
        return;
    if (event->kind == LH_EVENT_WAIT && event->end_ns - event->start_ns < self->longest_ns / BRIEF_WAITS)
        return;

    bool folds = self->longest_ns > 0;
    if (folds && event->kind == LH_EVENT_RESEND) {
        hear_resend(self, &step);
    } else if (folds && (event->kind == LH_EVENT_BURST || event->kind == LH_EVENT_ACK)) {
        hear_progress(self, &step);
    } else {
        lh_stepper_flush(self);
        take(self, &step);
    }
}
