#include "tools/replay/playback.h"

#include <time.h>

#include "advisors/replay/steps.h"
#include "core/base/numbers.h"
#include "tools/cli/console.h"
#include "tools/cli/document.h"

struct words {
    char time[32], frames[32], note[96];
};

static bool counts_bytes(const struct lh_traffic *flow)
{
    return flow->evidence.path.framing == LH_FRAMING_IWARP;
}

/* A flow that counts bytes has no PSNs. */
static struct words words_of(const struct lh_replay_step *step, const struct lh_traffic *flow)
{
    bool bytes = counts_bytes(flow);
    const struct lh_event *event = &step->event;
    struct words words = {0};
    snprintf(words.time, sizeof words.time, "%.6f", (double)event->start_ns / LH_NS_PER_S);
    if (event->first_frame == event->last_frame)
        snprintf(words.frames, sizeof words.frames, "%u", event->first_frame);
    else
        snprintf(words.frames, sizeof words.frames, "%u-%u", event->first_frame, event->last_frame);

    if (event->kind == LH_EVENT_WAIT && event->ended_by == LH_ENDED_BY_SENDER)
        snprintf(words.note, sizeof words.note, "%s", lh_wait_name(event->cause, flow));
    else if (event->kind == LH_EVENT_WAIT)
        snprintf(words.note, sizeof words.note, "%s, until %s", lh_wait_name(event->cause, flow),
                 lh_wait_end_names[event->ended_by]);
    else if (event->kind == LH_EVENT_RESEND)
        snprintf(words.note, sizeof words.note, bytes ? "%s" : "%s, PSN %u", lh_wait_name(event->cause, flow),
                 event->psn);
    else if (event->kind == LH_EVENT_ACK && lh_known(event->rtt_ns))
        snprintf(words.note, sizeof words.note, "RTT %s", lh_format_time(event->rtt_ns).text);
    else if (!bytes)
        snprintf(words.note, sizeof words.note, "PSN %u", event->psn);
    return words;
}

static double length_ns(const struct lh_event *event)
{
    return (double)(event->end_ns - event->start_ns);
}

static bool play(const struct lh_recording *recording, const struct lh_selection *selection, bool unfolded,
                 struct lh_stepper *stepper, struct lh_error *err)
{
    int64_t rtt_ns = recording->flow->traffic.evidence.path.rtt_ns;
    stepper->origin_ns = recording->whole.totals.first_ns;
    stepper->from_ns = selection->from_ns;
    stepper->to_ns = selection->to_ns ? selection->to_ns : INT64_MAX;
    stepper->longest_ns = unfolded ? 0 : rtt_ns > 0 ? rtt_ns : LH_NS_PER_MS;
    struct lh_observer observer = {.flow_id = recording->flow->id, .hear = lh_stepper_hear, .context = stepper};
    bool read = lh_recording_play(recording, &observer, err);
    lh_stepper_flush(stepper);
    return read;
}

struct listing {
    json_t *steps;
    uint32_t most;
    const struct lh_traffic *flow;
};

static void list_step(void *context, const struct lh_replay_step *step)
{
    struct listing *listing = context;
    if (!listing->steps || json_array_size(listing->steps) >= listing->most)
        return;
    const struct lh_event *event = &step->event;
    struct words words = words_of(step, listing->flow);
    bool bytes = counts_bytes(listing->flow);
    bool wait = event->kind == LH_EVENT_WAIT, caused = wait || event->kind == LH_EVENT_RESEND;
    listing->steps = lh_json_append(
        listing->steps,
        LH_JSON_OBJECT({"time", json_string(words.time)}, {"step", json_string(lh_replay_step_name(step))},
                       {"start_ns", json_integer(event->start_ns)}, {"length_ns", lh_json_whole(length_ns(event))},
                       {bytes ? "count_bytes" : "count_packets", lh_json_nonzero(event->packets)},
                       {bytes ? "in_flight_bytes" : "in_flight_packets", lh_json_whole(event->in_flight)},
                       {"frames", json_string(words.frames)}, {"first_frame", json_integer(event->first_frame)},
                       {"last_frame", json_integer(event->last_frame)},
                       {"psn", wait || bytes ? json_null() : json_integer(event->psn)},
                       {"rtt_ns", lh_json_whole(event->rtt_ns)},
                       {"cause", lh_json_text(caused ? lh_wait_name(event->cause, listing->flow) : NULL)},
                       {"ended_by", lh_json_text(wait ? lh_wait_end_names[event->ended_by] : NULL)},
                       {"note", json_string(words.note)}));
}

struct title {
    char text[256];
};

static struct title title_of(const struct lh_recording *recording)
{
    const struct lh_traffic *traffic = &recording->flow->traffic;
    char source[LH_ADDRESS_TEXT_BYTES], destination[LH_ADDRESS_TEXT_BYTES];
    struct title title;
    snprintf(title.text, sizeof title.text, "Flow %td, %s from %s to %s", recording->flow - recording->whole.flows,
             lh_op_names[traffic->evidence.workload.op], lh_address_format(&traffic->source, source),
             lh_address_format(&traffic->destination, destination));
    return title;
}

static json_t *summary_of(const struct lh_recording *recording, const struct lh_stepper *stepper, size_t listed)
{
    if (!recording->traffic && stepper->steps == 0)
        return json_sprintf("%s, sent nothing in that span.", title_of(recording).text);
    if (recording->flow->traffic.evidence.unreliable)
        return json_sprintf("%s, is %s: nothing acknowledges it, so it has no steps.", title_of(recording).text,
                            recording->flow->transport);
    char rest[128] = "";
    if (stepper->steps > listed)
        snprintf(rest, sizeof rest, " The first %s are listed: raise --steps, or go on with --from.",
                 lh_format_count((double)listed).text);
    char rate[64] = "";
    if (recording->traffic && recording->traffic->evidence.goodput_bps > 0)
        snprintf(rate, sizeof rate, ", at %s", lh_format_rate(recording->traffic->evidence.goodput_bps).text);
    return json_sprintf("%s%s. Steps: %s; waits: %s; stalls: %s; %s resent: %s.%s", title_of(recording).text, rate,
                        lh_format_count((double)stepper->steps).text, lh_format_count((double)stepper->waits).text,
                        lh_format_count((double)stepper->stalls).text,
                        counts_bytes(&recording->flow->traffic) ? "bytes" : "packets",
                        lh_format_count((double)stepper->resent_packets).text, rest);
}

json_t *lh_playback_result(const struct lh_recording *recording, const struct lh_selection *selection,
                           const struct lh_playback_settings *settings, struct lh_error *err)
{
    struct listing listing = {.steps = json_array(), .most = settings->most_steps, .flow = &recording->flow->traffic};
    struct lh_stepper stepper = {.take = list_step, .context = &listing};
    if (!play(recording, selection, settings->unfolded, &stepper, err)) {
        json_decref(listing.steps);
        return NULL;
    }
    json_t *result = LH_JSON_OBJECT({"summary", summary_of(recording, &stepper, json_array_size(listing.steps))},
                                    {"flow", json_integer(recording->flow - recording->whole.flows)},
                                    {"step_count", lh_json_whole((double)stepper.steps)},
                                    {"shown_steps", json_integer(settings->shown_steps)}, {"steps", listing.steps});
    if (!result)
        (void)lh_fail_memory(err);
    return result;
}

#define LIVE_ROW "%-12s %-8s %9s %9s %9s  %-15s %s\n"

struct show {
    double speed;
    const struct lh_traffic *flow;
    bool begun;
    int64_t began_ns, first_ns; /* when the first step was shown, and its time in the capture */
};

static void show_step(void *context, const struct lh_replay_step *step)
{
    struct show *show = context;
    const struct lh_event *event = &step->event;
    if (ferror(stdout))
        return;
    if (!show->begun) {
        show->begun = true;
        show->began_ns = lh_clock_now_ns();
        show->first_ns = event->start_ns;
    }
    double due_ns = (double)show->began_ns + (double)(event->start_ns - show->first_ns) / show->speed;
    double wait_s = fmin((due_ns - (double)lh_clock_now_ns()) / LH_NS_PER_S, INT32_MAX);
    if (wait_s > 0)
        nanosleep(&(struct timespec){(time_t)wait_s, (long)(fmod(wait_s, 1) * LH_NS_PER_S)}, NULL);

    struct words words = words_of(step, show->flow);
    printf(LIVE_ROW, words.time, lh_replay_step_name(step), lh_format_time(length_ns(event)).text,
           event->packets ? lh_format_count(event->packets).text : "", lh_format_count(event->in_flight).text,
           words.frames, words.note);
    fflush(stdout);
}

bool lh_playback_live(const struct lh_recording *recording, const struct lh_selection *selection,
                      const struct lh_playback_settings *settings, struct lh_error *err)
{
    struct show show = {.speed = settings->speed, .flow = &recording->flow->traffic};
    struct lh_stepper stepper = {.take = show_step, .context = &show};
    struct lh_recording quiet = *recording;
    quiet.progress = NULL;
    lh_console_clear();
    printf("%s\n" LIVE_ROW, title_of(recording).text, "Time, s", "Step", "Length",
           counts_bytes(&recording->flow->traffic) ? "Bytes" : "Packets", "In flight", "Frames", "Note");
    return play(&quiet, selection, settings->unfolded, &stepper, err);
}
