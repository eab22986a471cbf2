#include "advisors/watch/staircase.h"

#include <stdlib.h>

/* So many steps must each have had the chance to come without an ACK; and so many periods must agree. */
enum { LEAST_STEPS = 5, LEAST_PERIODS = 3 };

/* How far a host's own delays move a step, as a fraction of the time that it was waited for. */
#define JITTER 0.02

/* The samples from the last that found the QP moving, to the next that did. */
struct pause {
    const struct lh_psn_sample *from, *to;
};

struct trace {
    const struct lh_psn_sample *samples;
    size_t count;
    double resolution_ns;
    size_t moves, pause_count;
    struct pause pauses[LH_TRACE_SAMPLES / 2];
};

static double between_ns(const struct lh_psn_sample *from, const struct lh_psn_sample *to)
{
    return (double)(to->at_ns - from->at_ns);
}

static double length_ns(const struct pause *pause)
{
    return between_ns(pause->from, pause->to);
}

static bool had_arrival(const struct lh_psn_sample *sample)
{
    return sample->arrivals > sample[-1].arrivals;
}

static void find_pauses(struct trace *trace)
{
    const struct lh_psn_sample *moved = NULL;
    for (const struct lh_psn_sample *sample = trace->samples + 1; sample < trace->samples + trace->count; sample++) {
        if (!(sample->packets > sample[-1].packets))
            continue;
        if (moved && sample > moved + 1)
            trace->pauses[trace->pause_count++] = (struct pause){moved, sample};
        moved = sample;
        trace->moves++;
    }
}

/* Sums over pauses. */
struct waiting {
    double paused_ns;
    double released_ns;  /* in those that ended just after an arrival */
    double by_chance_ns; /* what that would be if arrivals had nothing to do with it */
    double unforced_ns;  /* from the last arrival to the step, when the QP could have sent already */
    double telling_steps;
};

/* A step came at some time after the sample before it, which is long before if the host was busy. */
static void add_pause(const struct trace *trace, const struct pause *pause, struct waiting *waiting)
{
    double pause_ns = length_ns(pause), reaction_ns = trace->resolution_ns / 2 + JITTER * pause_ns;
    const struct lh_psn_sample *arrival = had_arrival(pause->from) ? pause->from : NULL;
    double after_arrivals_ns = 0;
    bool after_arrival = false;
    for (const struct lh_psn_sample *sample = pause->from + 1; sample <= pause->to; sample++) {
        arrival = had_arrival(sample) ? sample : arrival;
        after_arrival = arrival && between_ns(arrival, sample - 1) <= reaction_ns;
        after_arrivals_ns += after_arrival ? between_ns(sample - 1, sample) : 0;
    }
    waiting->paused_ns += pause_ns;
    waiting->released_ns += after_arrival ? pause_ns : 0;
    waiting->by_chance_ns += after_arrivals_ns;
    waiting->unforced_ns += fmax(between_ns(arrival ? arrival : pause->from, pause->to - 1) - reaction_ns, 0);
    waiting->telling_steps += 1 - after_arrivals_ns / pause_ns;
}

/* Sets the idle share, and gives whether ACKs released most of the steps. */
static bool read_waiting(const struct trace *trace, struct lh_staircase *staircase)
{
    struct waiting waiting = {0};
    for (size_t i = 0; i < trace->pause_count; i++)
        add_pause(trace, &trace->pauses[i], &waiting);
    double whole_ns = between_ns(trace->samples, trace->samples + trace->count - 1);
    if (trace->pause_count == 0 || waiting.telling_steps < LEAST_STEPS)
        return false;
    double released = fmax(waiting.released_ns - waiting.by_chance_ns, 0) / (waiting.paused_ns - waiting.by_chance_ns);
    /* Nothing is known of the pauses that the trace starts and ends in. */
    double known_ns = between_ns(trace->pauses[0].from, trace->pauses[trace->pause_count - 1].to);
    double unknown_ns = fmax(whole_ns - known_ns - 2 * known_ns / LEAST_STEPS, 0);
    double low = waiting.unforced_ns / (known_ns + unknown_ns);
    double high = ((1 - released) * waiting.paused_ns + unknown_ns) / (known_ns + unknown_ns);
    staircase->idle_share = (struct lh_range){low, fmax(high, low)};
    return released > 0.75;
}

/* From the end of one long pause to the end of the next. */
struct period {
    double length_ns;
    double pause_ns;    /* that last one */
    double step_gap_ns; /* the longest from one step to the next in the rest of it; 0 if it has one step */
    double quiet_ns;    /* the longest for which nothing came to the port */
    double arrivals;
    double regular_share; /* of all periods' time, in those that agree */
};

static struct period period_of(const struct pause *before, const struct pause *last)
{
    struct period period = {.length_ns = between_ns(before->to, last->to),
                            .pause_ns = length_ns(last),
                            .arrivals = last->to->arrivals - before->to->arrivals};
    for (const struct pause *pause = before + 1; pause < last; pause++)
        period.step_gap_ns = fmax(period.step_gap_ns, between_ns(pause[-1].to, pause->to));
    const struct lh_psn_sample *arrival = before->to;
    for (const struct lh_psn_sample *sample = before->to + 1; sample <= last->to; sample++) {
        period.quiet_ns = fmax(period.quiet_ns, between_ns(arrival, sample));
        arrival = had_arrival(sample) ? sample : arrival;
    }
    return period;
}

static int by_period_length(const void *first, const void *second)
{
    const struct period *a = first, *b = second;
    return (a->length_ns > b->length_ns) - (a->length_ns < b->length_ns);
}

/* The longest pause that comes often enough to mark periods, which a few stalls do not. 0 if none does. */
static double long_pause_ns(const struct trace *trace)
{
    double longest_ns[LEAST_PERIODS + 1] = {0};
    for (size_t i = 0; i < trace->pause_count; i++) {
        double pause_ns = length_ns(&trace->pauses[i]);
        for (size_t rank = 0; rank <= LEAST_PERIODS; rank++) {
            double shorter_ns = fmin(pause_ns, longest_ns[rank]);
            longest_ns[rank] = fmax(pause_ns, longest_ns[rank]);
            pause_ns = shorter_ns;
        }
    }
    return longest_ns[LEAST_PERIODS];
}

/* The mean of the periods that agree. Its length is 0 unless three quarters of them do. */
static struct period regular_period(const struct trace *trace)
{
    struct period periods[LH_COUNT_OF(trace->pauses)], sum = {0};
    size_t count = 0;
    double long_ns = 0.75 * long_pause_ns(trace), agreeing = 0, all_ns = 0;
    const struct pause *before = NULL;
    for (const struct pause *pause = trace->pauses; pause < trace->pauses + trace->pause_count; pause++) {
        if (length_ns(pause) < long_ns)
            continue;
        if (before)
            periods[count++] = period_of(before, pause);
        before = pause;
    }
    qsort(periods, count, sizeof *periods, by_period_length);
    for (const struct period *period = periods; period < periods + count; period++) {
        all_ns += period->length_ns;
        double median_ns = periods[count / 2].length_ns;
        if (fabs(period->length_ns - median_ns) > 2 * trace->resolution_ns + JITTER * median_ns)
            continue;
        agreeing++;
        sum = (struct period){sum.length_ns + period->length_ns, sum.pause_ns + period->pause_ns,
                              sum.step_gap_ns + period->step_gap_ns, sum.quiet_ns + period->quiet_ns,
                              sum.arrivals + period->arrivals};
    }
    if (agreeing < LEAST_PERIODS || agreeing < 0.75 * (double)count)
        return (struct period){0};
    return (struct period){sum.length_ns / agreeing, sum.pause_ns / agreeing,        sum.step_gap_ns / agreeing,
                           sum.quiet_ns / agreeing,  round(sum.arrivals / agreeing), sum.length_ns / all_ns};
}

/*
 * Even steps say little: a full link gives them too, and any number of them may fit in a round trip. But steps or ACKs
 * that come in a bunch keep that shape from one round trip to the next. Their period is then the round trip, plus the
 * time that the link takes for one step, plus any wait in a queue; and if the port falls quiet, there is no queue.
 */
static void read_period(const struct trace *trace, bool released, struct lh_staircase *staircase)
{
    struct period period = regular_period(trace);
    if (period.length_ns == 0)
        return;
    double error_ns = trace->resolution_ns;
    double arrival_gap_ns = (period.length_ns - period.quiet_ns) / (period.arrivals - 1);
    bool port_idles = period.arrivals > 1 && period.quiet_ns > 2 * (arrival_gap_ns + error_ns);
    bool steps_bunch = period.step_gap_ns > error_ns && period.pause_ns > 1.5 * period.step_gap_ns + error_ns;
    if (port_idles)
        staircase->link_speedup = period.length_ns / (period.length_ns - period.quiet_ns + arrival_gap_ns + error_ns);
    if (!released)
        return;
    staircase->regular_share = period.regular_share;
    staircase->loaded_rtt_ns.low = period.pause_ns - error_ns;
    if (port_idles || steps_bunch)
        staircase->rtt_ns.high = staircase->loaded_rtt_ns.high = period.length_ns + error_ns;
    if (port_idles)
        staircase->rtt_ns.low =
            (steps_bunch ? period.length_ns - period.step_gap_ns : period.quiet_ns - arrival_gap_ns) - error_ns;
}

struct lh_staircase lh_staircase_blank(void)
{
    return (struct lh_staircase){.idle_share = LH_RANGE_UNKNOWN,
                                 .rtt_ns = LH_RANGE_UNKNOWN,
                                 .loaded_rtt_ns = LH_RANGE_UNKNOWN,
                                 .link_speedup = 1};
}

struct lh_staircase lh_staircase_read(const struct lh_psn_sample *samples, size_t count, bool is_requester)
{
    struct lh_staircase staircase = lh_staircase_blank();
    if (count < 2)
        return staircase;
    double whole_ns = between_ns(samples, samples + count - 1);
    struct trace trace = {.samples = samples, .count = count, .resolution_ns = whole_ns / (double)(count - 1)};
    find_pauses(&trace);
    staircase.packets_per_second = 1e9 * (samples[count - 1].packets - samples->packets) / whole_ns;
    staircase.moving_share = (double)trace.moves / (double)count;
    staircase.steps = trace.pause_count;
    if (lh_known(samples->arrivals))
        read_period(&trace, is_requester && read_waiting(&trace, &staircase), &staircase);
    return staircase;
}
