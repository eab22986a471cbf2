#include "preload/stripe/throttle.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"

#define CLIMBING_GAIN 2.0
#define STEADY_GAIN 1.25

/* A probe that arrives so much more slowly than it left has met a queue. Less than this is the noise of waking up. */
#define STRETCH 1.05

/* A probe is long against the steps that fragments make, and against the 50 us by which a thread may wake late. */
enum { PROBE_FRAGMENTS = 16, PROBE_MIN_NS = 500 * LH_NS_PER_US, PROBES_IN_RTT = 32 };

static double window_rate(const struct lh_throttle *throttle)
{
    return (double)throttle->window_bytes / (double)throttle->rtt_ns;
}

/* A lane falls short of its window, since only some packets ask for an ACK. A quarter more lanes make up for that. */
static void want_lanes_for_rate(struct lh_throttle *throttle)
{
    while (throttle->lanes < LH_LANES_MAX && throttle->lanes < 1.25 * throttle->rate / window_rate(throttle))
        throttle->lanes *= 2;
}

void lh_throttle_start(struct lh_throttle *throttle, int64_t rtt_ns, uint64_t window_bytes, double most_bps)
{
    *throttle = (struct lh_throttle){
        .most_rate = most_bps > 0 ? most_bps / 8e9 : (double)INFINITY,
        .window_bytes = window_bytes,
        .rtt_ns = LH_MAX(rtt_ns, 1),
        .lanes = LH_LANES_FIRST,
        .gain = CLIMBING_GAIN,
    };
    throttle->rate = LH_MIN(2 * window_rate(throttle), throttle->most_rate);
}

/* If the link slows down, no more than a round trip of data queues up before a probe finds out. */
int64_t lh_throttle_due_ns(const struct lh_throttle *throttle)
{
    double most_bytes = 2 * throttle->rate * (double)throttle->rtt_ns + (double)throttle->probe.bytes;
    return (double)(throttle->sent_bytes - throttle->done_bytes) > most_bytes ? INT64_MAX : throttle->next_ns;
}

static double probe_rate(const struct lh_throttle *throttle)
{
    return LH_MIN(throttle->gain * throttle->rate, throttle->most_rate);
}

/* A thread that woke late may catch up, but time with nothing to send is not saved up for a burst. */
static int64_t earliest_ns(const struct lh_throttle *throttle, int64_t now_ns)
{
    return LH_MAX(throttle->next_ns, now_ns - throttle->rtt_ns / PROBES_IN_RTT);
}

struct lh_departure lh_throttle_send(struct lh_throttle *throttle, uint32_t bytes, int64_t now_ns)
{
    if (throttle->probe.bytes == 0) {
        double probe_ns = (double)LH_MAX(throttle->rtt_ns / PROBES_IN_RTT, PROBE_MIN_NS);
        throttle->probe.start_bytes = throttle->sent_bytes;
        throttle->probe.bytes = LH_MAX((uint64_t)(probe_rate(throttle) * probe_ns), (uint64_t)PROBE_FRAGMENTS * bytes);
        throttle->next_ns = LH_MAX(throttle->next_ns, now_ns); /* a burst would blur it */
    }
    bool probing = throttle->sent_bytes - throttle->probe.start_bytes < throttle->probe.bytes;
    throttle->next_ns =
        earliest_ns(throttle, now_ns) + (int64_t)(bytes / (probing ? probe_rate(throttle) : throttle->rate));
    throttle->sent_bytes += bytes;
    return (struct lh_departure){.ns = now_ns, .bytes = throttle->sent_bytes};
}

/* Full lanes look like a full link. So lanes are doubled for as long as the rate at which that happens rises. */
static void found_full(struct lh_throttle *throttle, double arrival_rate)
{
    /* One probe is good to about a tenth. So a rise is averaged, since it would overflow a shallow queue. */
    if (throttle->gain == STEADY_GAIN && arrival_rate > throttle->rate)
        arrival_rate = (3 * throttle->rate + arrival_rate) / 4;
    throttle->rate = LH_MAX(arrival_rate, LH_MAX(throttle->rate / 2, window_rate(throttle) / 8));
    throttle->gain = STEADY_GAIN;
    throttle->clear_probes = 0;
    if (throttle->rate > STEADY_GAIN * throttle->full_rate) {
        throttle->full_rate = throttle->rate;
        if (throttle->lanes < LH_LANES_MAX && throttle->lanes < 8 * throttle->rate / window_rate(throttle))
            throttle->lanes *= 2;
    }
}

/* Past a rate that was once too much, it takes two probes in a row to believe that there is room, and four to climb. */
static void found_room(struct lh_throttle *throttle, double arrival_rate)
{
    if (++throttle->clear_probes == 1 && throttle->gain == STEADY_GAIN)
        arrival_rate = LH_MIN(arrival_rate, throttle->full_rate);
    throttle->rate = LH_MAX(throttle->rate, arrival_rate);
    if (throttle->clear_probes >= 4 && throttle->rate > throttle->full_rate)
        throttle->gain = CLIMBING_GAIN;
}

static void judge_probe(struct lh_throttle *throttle, int64_t now_ns)
{
    const struct lh_throttle_sample *first = &throttle->probe.first, *last = &throttle->probe.last;
    double bytes = (double)(last->departure.bytes - first->departure.bytes);
    double leaving_ns = (double)LH_MAX(last->departure.ns - first->departure.ns, 1);
    double arriving_ns = leaving_ns + (double)(last->latency_ns - first->latency_ns);
    double arrival_rate = LH_MIN(probe_rate(throttle), bytes / LH_MAX(leaving_ns, arriving_ns));
    int64_t queued_ns = LH_MIN(first->latency_ns, last->latency_ns) - throttle->rtt_ns;

    /* A probe that left slowly was held up by the program, and says nothing; unless a long queue held it up. */
    bool stretched = arriving_ns > STRETCH * leaving_ns && STRETCH * arrival_rate < probe_rate(throttle);
    if (bytes / leaving_ns < throttle->rate ? queued_ns > throttle->rtt_ns / 2 : stretched)
        found_full(throttle, arrival_rate);
    else if (arrival_rate > throttle->rate)
        found_room(throttle, arrival_rate);
    throttle->rate = LH_MIN(throttle->rate, throttle->most_rate);
    want_lanes_for_rate(throttle);

    /* A pause drains the queue that stood before the probe. It is short, since the queue may be someone else's. */
    throttle->next_ns = earliest_ns(throttle, now_ns) + LH_MIN(queued_ns, throttle->rtt_ns / 8);
}

/* A fragment that was resent, or noticed late, is only ever slower. So the quickest one shows the queue. */
static void keep_quickest(struct lh_throttle_sample *kept, struct lh_throttle_sample sample)
{
    if (kept->latency_ns == 0 || sample.latency_ns < kept->latency_ns)
        *kept = sample;
}

void lh_throttle_complete(struct lh_throttle *throttle, struct lh_departure departure, uint32_t bytes, int64_t now_ns)
{
    struct lh_throttle_sample sample = {.departure = departure, .latency_ns = LH_MAX(now_ns - departure.ns, 1)};
    throttle->done_bytes += bytes;
    if (!throttle->timed || sample.latency_ns < throttle->rtt_ns)
        throttle->rtt_ns = sample.latency_ns;
    throttle->timed = true;
    if (throttle->probe.bytes == 0 || departure.bytes <= throttle->probe.start_bytes)
        return;

    uint64_t position = departure.bytes - throttle->probe.start_bytes, quarter = throttle->probe.bytes / 4;
    if (position <= quarter)
        keep_quickest(&throttle->probe.first, sample);
    else if (position > 3 * quarter && position - bytes < throttle->probe.bytes)
        keep_quickest(&throttle->probe.last, sample);
    if (position < throttle->probe.bytes)
        return;
    if (throttle->probe.first.latency_ns != 0 && throttle->probe.last.latency_ns != 0)
        judge_probe(throttle, now_ns);
    throttle->probe.bytes = 0;
    throttle->probe.first.latency_ns = throttle->probe.last.latency_ns = 0;
}
