#include "preload/stripe/throttle.h"

#include "core/base/numbers.h"

/* A probe may queue so many fragments, or so long, whichever is more. */
enum { PROBE_QUEUE_FRAGMENTS = 3, PROBE_QUEUE_NS = 50000 };

#define STEP_MAX 1.0
#define STEP_MIN (1.0 / 32)

/* Any excess lasts a round trip before it shows. So the pace stays below what a probe showed, by a share of its step.
 */
#define MARGIN 0.125

static double window_rate(const struct lh_throttle *throttle)
{
    return (double)throttle->window_bytes / (double)throttle->rtt_ns;
}

/* They are asked for ahead of the next probe. A quarter more make up for packets that ask for no ACK. */
static void want_lanes_for_rate(struct lh_throttle *throttle)
{
    double rate = LH_MIN((1 + LH_MAX(throttle->step, 0.25)) * throttle->rate, 1.25 * throttle->most_rate);
    while (throttle->lanes < LH_LANES_MAX && throttle->lanes < rate / window_rate(throttle))
        throttle->lanes *= 2;
}

/* While more lanes are on their way, those that work are not to fill up: their backlog would hide the link's queue. */
static double highest_rate(const struct lh_throttle *throttle)
{
    if (throttle->lanes_are_final || throttle->open_lanes >= throttle->lanes)
        return throttle->most_rate;
    return LH_MIN(LH_MAX(throttle->rate, throttle->open_lanes * window_rate(throttle)), throttle->most_rate);
}

void lh_throttle_start(struct lh_throttle *throttle, int64_t rtt_ns, uint64_t window_bytes, double most_bps)
{
    *throttle = (struct lh_throttle){
        .most_rate = most_bps > 0 ? most_bps / 8e9 : (double)INFINITY,
        .window_bytes = window_bytes,
        .rtt_ns = LH_MAX(rtt_ns, 1),
        .lanes = LH_LANES_FIRST,
        .shown_window_bytes = (double)window_bytes / 16, /* no device is known to have less */
        .step = STEP_MAX,
    };
    throttle->rate = LH_MIN(2 * window_rate(throttle), throttle->most_rate);
}

/* If the link slows down, no more than a round trip of data queues up before a probe finds out. */
int64_t lh_throttle_due_ns(struct lh_throttle *throttle, int64_t now_ns)
{
    double most_bytes = 2 * throttle->rate * ((double)throttle->rtt_ns + throttle->probe.queue_ns);
    if ((double)(throttle->sent_bytes - throttle->done_bytes) > most_bytes)
        return INT64_MAX;
    throttle->awaited |= throttle->next_ns > now_ns;
    return throttle->next_ns;
}

/* Less than this is lost in the noise of waking up. */
static double least_queue_ns(const struct lh_throttle *throttle)
{
    return LH_MAX(PROBE_QUEUE_NS, 4 * throttle->lateness_ns);
}

/* A thread that woke late may catch up, but time with nothing to send is not saved up for a burst. */
static int64_t earliest_ns(const struct lh_throttle *throttle, int64_t now_ns)
{
    int64_t limit_ns = now_ns - (int64_t)least_queue_ns(throttle);
    return throttle->next_ns >= limit_ns ? throttle->next_ns : throttle->awaited ? limit_ns : now_ns;
}

/* Each quarter of it lasts for a fragment or more, and for some of the thread's wake-ups. */
static void start_probe(struct lh_throttle *throttle)
{
    double fragment_ns = throttle->fragment_bytes / throttle->rate;

    double queue_ns = LH_MAX(PROBE_QUEUE_FRAGMENTS * fragment_ns, least_queue_ns(throttle));
    double time_ns = LH_MAX(queue_ns / throttle->step, 8 * throttle->lateness_ns);
    throttle->step = queue_ns / time_ns;
    double rate = LH_MIN((1 + throttle->step) * throttle->rate, highest_rate(throttle));
    throttle->probe = (struct lh_probe){
        .rate = rate,
        .queue_ns = queue_ns,
        .start_bytes = throttle->sent_bytes,
        .bytes = (uint64_t)(rate * time_ns),
        .lanes = throttle->open_lanes,
        .in_flight_bytes = throttle->sent_bytes - throttle->done_bytes,
    };
    throttle->fragment_bytes = 0;
}

struct lh_departure lh_throttle_send(struct lh_throttle *throttle, uint32_t bytes, int64_t now_ns)
{
    struct lh_probe *probe = &throttle->probe;
    if (throttle->awaited) /* one long stall is not to count for much */
        throttle->lateness_ns +=
            (LH_MIN((double)(now_ns - throttle->next_ns), 2 * probe->queue_ns) - throttle->lateness_ns) / 16;
    throttle->next_ns = earliest_ns(throttle, now_ns);
    throttle->awaited = false;
    throttle->fragment_bytes = LH_MAX(throttle->fragment_bytes, bytes);
    if (probe->bytes == 0)
        start_probe(throttle);
    bool probing = probe->sent_bytes < probe->bytes;
    if (probing) {
        probe->sent_bytes += bytes;
        probe->end_ns = now_ns;
    }
    throttle->next_ns += (int64_t)(bytes / (probing ? probe->rate : throttle->rate));
    throttle->sent_bytes += bytes;
    return (struct lh_departure){.ns = now_ns, .bytes = throttle->sent_bytes};
}

static bool lanes_may_be_full(const struct lh_throttle *throttle)
{
    return !throttle->lanes_are_final &&
           throttle->open_lanes * throttle->shown_window_bytes < 1.25 * throttle->rate * (double)throttle->rtt_ns;
}

/* Full lanes look like a full link, so they are doubled until they are known to have room. */
static void found_full(struct lh_throttle *throttle, double rate)
{
    if (lanes_may_be_full(throttle) && throttle->lanes == throttle->open_lanes && throttle->lanes < LH_LANES_MAX)
        throttle->lanes *= 2;
    throttle->rate = LH_MAX(rate, LH_MAX(throttle->rate / 2, window_rate(throttle) / 8));
    throttle->step = LH_MAX(throttle->step / 4, STEP_MIN);
    throttle->full_rate = throttle->rate;
}

static void found_room(struct lh_throttle *throttle, double rate)
{
    throttle->rate = rate;
    throttle->step = LH_MIN(2 * throttle->step, STEP_MAX);
}

static void judge_probe(struct lh_throttle *throttle, int64_t now_ns)
{
    const struct lh_probe *probe = &throttle->probe;
    const struct lh_throttle_sample *first = &probe->first, *last = &probe->last;
    double bytes = (double)(last->departure.bytes - first->departure.bytes);
    double leaving_ns = (double)LH_MAX(last->departure.ns - first->departure.ns, 1);
    double growth_ns = (double)(last->latency_ns - first->latency_ns);
    double arrival_rate = LH_MIN(probe->rate, bytes / (leaving_ns + LH_MAX(growth_ns, 0)));
    double rate = arrival_rate - MARGIN * (probe->rate - throttle->rate);
    int64_t queued_ns = last->latency_ns - throttle->rtt_ns;
    if (probe->done_bytes == probe->sent_bytes && (double)(first->latency_ns - throttle->rtt_ns) < probe->queue_ns)
        throttle->shown_window_bytes =
            LH_MAX(throttle->shown_window_bytes, (double)probe->in_flight_bytes / probe->lanes);

    /* Loss with no queue is the fibre's, and going slower would not mend it. */
    double arrived_share = (double)probe->done_bytes / (double)probe->sent_bytes;
    bool met_queue = growth_ns > probe->queue_ns / 4 || (arrived_share < 1 && (double)queued_ns > probe->queue_ns / 2);
    /* A probe that the program held up says nothing, unless it met a long queue. A shorter one may fit its bursts. */
    bool held_up = bytes / leaving_ns < throttle->rate;
    if (queued_ns > throttle->rtt_ns / 2 || (met_queue && !held_up))
        found_full(throttle, arrived_share * rate - MARGIN * (probe->rate - throttle->rate));
    else
        found_room(throttle, LH_MAX(rate, throttle->rate));
    want_lanes_for_rate(throttle);

    /* A pause drains the queue. It is short, since the queue may be someone else's. */
    throttle->next_ns = earliest_ns(throttle, now_ns) + LH_MIN(queued_ns, throttle->rtt_ns / 8);
}

/* Chance loses a fragment here and there. If many are missing, a queue overflowed or they wait on full lanes. */
static void end_probe(struct lh_throttle *throttle, int64_t now_ns)
{
    struct lh_probe *probe = &throttle->probe;
    if (probe->sent_bytes - probe->done_bytes > LH_MAX(probe->sent_bytes / 4, 3 * (uint64_t)throttle->fragment_bytes))
        found_full(throttle, throttle->rate * (double)probe->done_bytes / (double)probe->sent_bytes);
    else if (probe->first.latency_ns != 0 && probe->last.latency_ns != 0)
        judge_probe(throttle, now_ns);
    throttle->rate = LH_MIN(throttle->rate, throttle->most_rate);
    probe->bytes = 0;
}

/* A fragment that was resent, or noticed late, is only ever slower. So the quickest one shows the queue. */
static void keep_quickest(struct lh_throttle_sample *kept, struct lh_throttle_sample sample)
{
    if (kept->latency_ns == 0 || sample.latency_ns < kept->latency_ns)
        *kept = sample;
}

void lh_throttle_complete(struct lh_throttle *throttle, struct lh_departure departure, uint32_t bytes, int64_t now_ns)
{
    struct lh_probe *probe = &throttle->probe;
    struct lh_throttle_sample sample = {.departure = departure, .latency_ns = LH_MAX(now_ns - departure.ns, 1)};
    throttle->done_bytes += bytes;
    if (!throttle->timed || sample.latency_ns < throttle->rtt_ns)
        throttle->rtt_ns = sample.latency_ns;
    throttle->timed = true;
    if (probe->bytes == 0 || departure.bytes <= probe->start_bytes)
        return;

    uint64_t position = departure.bytes - probe->start_bytes;
    if (position <= probe->sent_bytes) {
        probe->done_bytes += bytes;
        if (position - bytes < probe->bytes / 4)
            keep_quickest(&probe->first, sample);
        else if (position > probe->bytes / 4 * 3)
            keep_quickest(&probe->last, sample);
    }

    /* Lanes overtake each other a little. A fragment that is further behind was lost. */
    bool all_arrived = probe->done_bytes >= probe->bytes && probe->done_bytes == probe->sent_bytes;
    if (all_arrived || departure.ns > probe->end_ns + throttle->rtt_ns / 4)
        end_probe(throttle, now_ns);
}
