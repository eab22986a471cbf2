#include "tools/watch/outside_trace.h"

#include "core/base/clock.h"

/* A trace covers twenty round trips. Where they are not known it starts in the middle, and the next one adapts. */
enum { SAMPLES_PER_ROUND_TRIP = 100, ADAPT_FACTOR = 4, ENOUGH_STEPS = 8 };
#define SHORTEST_INTERVAL_NS (100 * LH_NS_PER_US)
#define BLIND_INTERVAL_NS LH_NS_PER_MS
#define LONGEST_INTERVAL_NS (16 * LH_NS_PER_MS)

/* How long a staircase stands for its QP. */
#define FRESH_NS (4 * LH_NS_PER_S)

/* On a hardware NIC each sample is a command to the firmware, which others need too. */
enum { INTERVALS_PER_QUERY = 4 };

static bool is_due(const struct lh_outside_port *port, const struct lh_followed_qp *qp, enum lh_qp_half half,
                   int64_t now_ns)
{
    for (size_t i = 0; i < port->busiest_count; i++)
        if (port->busiest[i]->traced[half].due_ns > now_ns &&
            lh_qp_owner_compare(&port->busiest[i]->owner, &qp->owner) == 0)
            return false;
    return qp->identified && qp->tracks[half].last.at_ns > now_ns - FRESH_NS / 2;
}

/* That which the last trace of the same program and peer found right, or 0. */
static int64_t adapted_interval_ns(const struct lh_outside_port *port, const struct lh_followed_qp *qp,
                                   enum lh_qp_half half)
{
    const struct lh_traced_half *latest = &qp->traced[half];
    for (size_t i = 0; i < port->busiest_count; i++)
        if (port->busiest[i]->traced[half].due_ns > latest->due_ns &&
            lh_qp_owner_compare(&port->busiest[i]->owner, &qp->owner) == 0)
            latest = &port->busiest[i]->traced[half];
    return latest->interval_ns;
}

static int64_t within_bounds(int64_t interval_ns)
{
    return LH_MIN(LH_MAX(interval_ns, SHORTEST_INTERVAL_NS), LONGEST_INTERVAL_NS);
}

void lh_trace_start(struct lh_trace_run *run, struct lh_outside_port *ports, size_t port_count,
                    const struct lh_watch_settings *settings)
{
    int64_t now_ns = lh_clock_now_ns();
    struct lh_followed_qp *best = NULL;
    for (struct lh_outside_port *port = ports; port < ports + port_count; port++) {
        for (size_t i = 0; port->traffic.live && i < port->busiest_count * LH_QP_HALVES; i++) {
            struct lh_followed_qp *qp = port->busiest[i / LH_QP_HALVES];
            enum lh_qp_half half = i % LH_QP_HALVES;
            if ((best && qp->tracks[half].last.packets <= best->tracks[run->half].last.packets) ||
                !is_due(port, qp, half, now_ns) || !lh_outside_shows(settings, qp, half))
                continue;
            best = qp;
            run->port = port;
            run->half = half;
        }
    }
    if (!best)
        return;
    struct lh_traced_half *traced = &best->traced[run->half];
    int64_t rtt_ns = settings->request.rtt_ns ? settings->request.rtt_ns : (int64_t)fmax(best->owner.tcp_rtt_ns, 0);
    traced->interval_ns = adapted_interval_ns(run->port, best, run->half);
    if (traced->interval_ns == 0)
        traced->interval_ns = rtt_ns ? within_bounds(rtt_ns / SAMPLES_PER_ROUND_TRIP) : BLIND_INTERVAL_NS;
    traced->due_ns = INT64_MAX;
    run->qp = best->listed.number;
    run->highest_psn = best->listed.psns[run->half];
    run->interval_ns = traced->interval_ns;
    run->due_ns = now_ns;
    run->count = 0;
}

/* The QP may have ended since the trace began. */
static struct lh_traced_half *traced_by(const struct lh_trace_run *run)
{
    struct lh_followed_qp *qp = lh_outside_port_find(run->port, run->qp);
    for (size_t i = run->port->ended.count; i > 0 && !(qp && qp->traced[run->half].due_ns == INT64_MAX); i--)
        qp = run->port->ended.items[i - 1]->listed.number == run->qp ? run->port->ended.items[i - 1] : NULL;
    return qp && qp->traced[run->half].due_ns == INT64_MAX ? &qp->traced[run->half] : NULL;
}

static bool tells_much(const struct lh_staircase *staircase)
{
    return lh_known(staircase->idle_share.high) || staircase->link_speedup > 1;
}

/* Part of a trace stands in only until there is a whole one. */
static struct lh_staircase keep_staircase(const struct lh_trace_run *run, struct lh_traced_half *traced)
{
    bool whole = run->count == LH_TRACE_SAMPLES;
    struct lh_staircase staircase = lh_staircase_read(run->samples, run->count, run->half == LH_REQUESTER);
    if (staircase.packets_per_second > 0 && (whole || (tells_much(&staircase) && !traced->told_much))) {
        traced->staircase = staircase;
        traced->has_staircase = true;
        traced->told_much = whole && tells_much(&staircase);
    }
    return staircase;
}

void lh_trace_show(const struct lh_trace_run *run)
{
    struct lh_traced_half *traced = run->port ? traced_by(run) : NULL;
    if (traced)
        keep_staircase(run, traced);
}

static void finish(struct lh_trace_run *run)
{
    struct lh_traced_half *traced = traced_by(run);
    run->port = NULL;
    if (!traced)
        return;
    struct lh_staircase staircase = keep_staircase(run, traced);
    int64_t interval_ns = traced->interval_ns;
    bool too_short = staircase.moving_share < 0.1 && staircase.steps < ENOUGH_STEPS;
    if (!tells_much(&staircase))
        traced->interval_ns = within_bounds(too_short ? interval_ns * ADAPT_FACTOR : interval_ns / ADAPT_FACTOR);
    traced->due_ns = lh_clock_now_ns() + (traced->interval_ns == interval_ns ? FRESH_NS : 0);
}

void lh_trace_sample(struct lh_trace_run *run)
{
    int64_t now_ns = lh_clock_now_ns();
    const struct lh_followed_qp *qp = lh_outside_port_find(run->port, run->qp);
    struct lh_listed_qp now;
    if (!qp || lh_qp_query(&run->port->source, run->qp, &now) != 0 || !lh_followed_qp_is(qp, &now)) {
        finish(run);
        return;
    }
    /* In this order, a sample that shows a step also shows the ACK that released it. */
    double before = run->count > 0 ? run->samples[run->count - 1].packets : 0;
    run->samples[run->count++] =
        (struct lh_psn_sample){now_ns, before + lh_psn_advance(&run->highest_psn, now.psns[run->half]),
                               lh_traffic_arrivals(&run->port->traffic)};
    run->due_ns =
        now_ns + LH_MAX(run->interval_ns, INTERVALS_PER_QUERY * LH_MIN(lh_clock_now_ns() - now_ns, run->interval_ns));
    if (run->count == LH_TRACE_SAMPLES)
        finish(run);
}
