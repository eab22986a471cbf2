#include "advisors/watch/psn_track.h"

#include "core/wire/psn.h"

/* A QP goes back by what it has in flight: at 400 Gb/s and MTU 4096, this is 175 ms of it. */
enum { MOST_STEP_BACK = (LH_PSN_MAX + 1) / 8 };

struct lh_port_totals lh_port_totals_between(const struct lh_port_totals *from, const struct lh_port_totals *to)
{
    struct lh_port_totals rise = *to;
    for (size_t direction = 0; direction < LH_DIRECTIONS; direction++) {
        rise.traffic.bytes[direction] -= from->traffic.bytes[direction];
        rise.traffic.packets[direction] -= from->traffic.packets[direction];
        rise.traffic.other_packets[direction] -= from->traffic.other_packets[direction];
    }
    rise.traffic.resends -= from->traffic.resends;
    for (size_t half = 0; half < LH_QP_HALVES; half++)
        rise.psns[half] -= from->psns[half];
    return rise;
}

uint32_t lh_psn_advance(uint32_t *highest, uint32_t psn)
{
    uint32_t rise = (psn - *highest) & LH_PSN_MAX;
    if (rise > LH_PSN_MAX - MOST_STEP_BACK)
        return 0;
    *highest = psn;
    return rise;
}

void lh_psn_track_add(struct lh_psn_track *track, int64_t now_ns, double packets, const struct lh_port_totals *port)
{
    int64_t since_ns = now_ns - track->read_ns;
    track->read_ns = now_ns;
    track->moving = packets > 0;
    if (!track->moving)
        return;
    track->largest_move = track->moves > 0 ? fmax(track->largest_move, packets) : 0;
    track->longest_wait_ns = track->moves > 0 ? LH_MAX(track->longest_wait_ns, now_ns - track->still_from_ns) : 0;
    track->still_from_ns = now_ns - since_ns;
    track->latest_rate = 1e9 * packets / (double)since_ns;
    track->before_last = track->last;
    track->last = (struct lh_track_mark){now_ns, track->last.packets + packets, *port};
    if (track->moves++ == 0)
        track->first = track->recent = track->last;
}

void lh_psn_track_restart_recent(struct lh_psn_track *track)
{
    track->recent = track->last;
}

struct lh_track_span lh_psn_track_span(const struct lh_psn_track *track, bool recent)
{
    const struct lh_track_mark *from = recent ? &track->recent : &track->first;
    const struct lh_track_mark *to =
        track->moving || track->before_last.at_ns <= from->at_ns ? &track->last : &track->before_last;
    struct lh_track_span span = {.start_ns = from->at_ns, .end_ns = to->at_ns, .packets = to->packets - from->packets};
    if (span.packets == 0)
        return span;
    span.port = lh_port_totals_between(&from->port, &to->port);
    span.longest_wait_ns = (double)track->longest_wait_ns;
    /* Either end may fall just before a burst or just after it. */
    span.error = fmin(track->largest_move / span.packets, 1);
    return span;
}
