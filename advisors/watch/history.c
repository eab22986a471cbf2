#include "advisors/watch/history.h"

#include <stdlib.h>

#include "core/base/numbers.h"
#include "preload/record/records.h"

/* A request that took no more than this times the quickest one waited behind no other. */
#define UNQUEUED_FACTOR 1.25

/* Completions that are less than this share of the quickest request apart belong to one round trip. */
#define BURST_SHARE 0.25

/* What completes within this times the quickest request was probably sent before the first ACK came. */
#define FLIGHT_FACTOR 1.5

/* The share of the bytes at each end that a handshake, a warm-up or the last requests may have moved. */
#define TRIMMED_SHARE 0.02

static void add_pair(struct lh_history *history, const struct lh_timed_request *request)
{
    const struct lh_timed_request *last = &history->last;
    struct lh_totals *totals = &history->totals;
    double weight = lh_counts_signalled(request->counts - last->counts);
    uint32_t requests = lh_counts_requests(request->counts - last->counts);
    double taken_ns = (double)request->completed_ns - (double)request->posted_ns;
    bool alone = request->outstanding <= requests / fmax(weight, 1);
    bool unqueued = alone || taken_ns <= UNQUEUED_FACTOR * history->shortest_ns;
    /* A program that never found its CQ empty may have left the completion there for most of that time. */
    bool awaited = request->waits_when_completed != request->waits_when_posted;

    if (weight == 1 && requests == 1 && alone) {
        history->flight_start_ns = (double)request->posted_ns - (double)history->start_ns;
        history->flight_start_bytes = (double)last->bytes;
    }
    totals->sampled += weight;
    totals->completion_ns += weight * taken_ns;
    totals->awaited_ns += awaited ? weight * taken_ns : 0;
    totals->gap_ns += weight * (double)request->gap_ns;
    totals->unqueued_gap_ns += unqueued ? weight * (double)request->gap_ns : 0;
    totals->busy_ns += unqueued ? weight * (double)request->busy_ns : 0;
    totals->maybe_busy_ns += unqueued || !awaited ? weight * (double)request->busy_ns : 0;
    if (request->outstanding > history->most_outstanding && request->outstanding == last->outstanding + requests) {
        history->free_posts += weight;
        history->free_gap_ns += (double)request->posted_ns - (double)last->posted_ns;
    }

    double apart_ns = (double)request->completed_ns - (double)last->completed_ns;
    history->longest_wait_ns = fmax(history->longest_wait_ns, fmin(apart_ns, taken_ns));
    if (request->waits_when_completed != last->waits_when_completed && apart_ns < BURST_SHARE * history->shortest_ns) {
        totals->burst_bytes += (double)(request->bytes - last->bytes);
        totals->burst_ns += apart_ns;
    }
}

static void add_checkpoint(struct lh_history *history)
{
    if (history->checkpoint_count == LH_CHECKPOINTS) {
        for (size_t i = 0; i < LH_CHECKPOINTS / 2; i++) {
            double most = history->checkpoints[2 * i].most_outstanding;
            history->checkpoints[i] = history->checkpoints[2 * i + 1];
            history->checkpoints[i].most_outstanding = fmax(history->checkpoints[i].most_outstanding, most);
        }
        history->checkpoint_count /= 2;
        history->stride = 2 * LH_MAX(history->stride, 1);
    }
    history->checkpoints[history->checkpoint_count++] = history->totals;
    history->totals.most_outstanding = 0;
    history->since_checkpoint = 0;
}

void lh_history_add(struct lh_history *history, const struct lh_timed_request *request)
{
    double taken_ns = (double)request->completed_ns - (double)request->posted_ns;
    bool first = history->last.number == 0;
    history->shortest_ns = first ? taken_ns : fmin(history->shortest_ns, taken_ns);
    if (first)
        history->longest_wait_ns = taken_ns;
    else if (request->number == history->last.number + 1)
        add_pair(history, request);

    struct lh_totals *totals = &history->totals;
    totals->time_ns = (double)request->completed_ns - (double)history->start_ns;
    totals->posting_ns = (double)request->posted_ns - (double)history->start_ns;
    totals->signalled += lh_counts_signalled(request->counts - history->last.counts);
    totals->bytes = (double)request->bytes;
    totals->requests += lh_counts_requests(request->counts - history->last.counts);
    totals->most_outstanding = fmax(totals->most_outstanding, request->outstanding);
    history->most_outstanding = LH_MAX(history->most_outstanding, request->outstanding);
    history->last = *request;
    double flight_ns = totals->time_ns - history->flight_start_ns,
           flight_bytes = totals->bytes - history->flight_start_bytes;
    if (flight_ns < FLIGHT_FACTOR * history->shortest_ns && flight_bytes > history->flight_bytes) {
        history->flight_bytes = flight_bytes;
        history->flight_ns = flight_ns;
    }
    if (++history->since_checkpoint >= history->stride)
        add_checkpoint(history);
}

static struct lh_totals rise_of(const struct lh_totals *from, const struct lh_totals *to)
{
    return (struct lh_totals){
        .time_ns = to->time_ns - from->time_ns,
        .bytes = to->bytes - from->bytes,
        .requests = to->requests - from->requests,
        .looks = to->looks - from->looks,
        .idle_looks = to->idle_looks - from->idle_looks,
        .signalled = to->signalled - from->signalled,
        .completion_ns = to->completion_ns - from->completion_ns,
        .posting_ns = to->posting_ns - from->posting_ns,
        .sampled = to->sampled - from->sampled,
        .awaited_ns = to->awaited_ns - from->awaited_ns,
        .gap_ns = to->gap_ns - from->gap_ns,
        .unqueued_gap_ns = to->unqueued_gap_ns - from->unqueued_gap_ns,
        .busy_ns = to->busy_ns - from->busy_ns,
        .maybe_busy_ns = to->maybe_busy_ns - from->maybe_busy_ns,
        .burst_bytes = to->burst_bytes - from->burst_bytes,
        .burst_ns = to->burst_ns - from->burst_ns,
    };
}

static int by_value(const void *first, const void *second)
{
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

/* `points` are the checkpoints after `from`. A batch that is awaited whole climbs to its ceiling, so this is near the
 * top. */
static struct lh_stretch stretch_of(const struct lh_totals *from, const struct lh_totals *points, size_t count)
{
    struct lh_stretch stretch = {.rise = rise_of(from, &points[count - 1])};
    double outstanding[LH_CHECKPOINTS];
    double earliest_ns = 0, latest_ns = 0;
    for (size_t i = 0; i < count; i++) {
        double even_ns = (points[i].bytes - from->bytes) / stretch.rise.bytes * stretch.rise.time_ns;
        earliest_ns = fmin(earliest_ns, points[i].time_ns - from->time_ns - even_ns);
        latest_ns = fmax(latest_ns, points[i].time_ns - from->time_ns - even_ns);
        outstanding[i] = points[i].most_outstanding;
    }
    qsort(outstanding, count, sizeof *outstanding, by_value);
    stretch.rise.most_outstanding = outstanding[count - 1 - count / 16];
    stretch.ripple_ns = latest_ns - earliest_ns;
    return stretch;
}

struct lh_stretch lh_history_stretch(const struct lh_history *history)
{
    const struct lh_totals *points = history->checkpoints;
    size_t first = 0, last = history->checkpoint_count - 1;
    double trimmed_bytes = TRIMMED_SHARE * points[last].bytes, all_bytes = points[last].bytes;
    while (first < last && points[first].bytes < trimmed_bytes)
        first++;
    while (last > first && all_bytes - points[last - 1].bytes < trimmed_bytes)
        last--;
    /* The completions of one round trip show the link's rate and not the QP's, so then the time runs from the post. */
    if (points[last].time_ns - points[first].time_ns <= history->shortest_ns)
        return stretch_of(&(struct lh_totals){0}, points, last + 1);
    return stretch_of(&points[first], &points[first + 1], last - first);
}
