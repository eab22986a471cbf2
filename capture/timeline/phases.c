#include <string.h>

#include "capture/timeline/timeline.h"
#include "core/base/numbers.h"

/* A phase lasts for this much of the flow at least, and a split must explain this much more of it. */
#define PHASE_LEAST 0.12

struct totals {
    double held_ns[LH_WAIT_COUNT];
};

static void add(struct totals *totals, const struct lh_slice *slice, double sign)
{
    for (size_t cause = 0; cause < LH_WAIT_COUNT; cause++)
        totals->held_ns[cause] += sign * slice->held_ns[cause];
}

static enum lh_wait main_cause(const struct totals *totals)
{
    enum lh_wait most = LH_WAIT_UNKNOWN;
    for (enum lh_wait cause = 0; cause < LH_WAIT_COUNT; cause++)
        if (totals->held_ns[cause] > totals->held_ns[most])
            most = cause;
    return most;
}

static double explained_ns(const struct totals *totals)
{
    return totals->held_ns[main_cause(totals)];
}

static struct totals totals_of(const struct lh_timeline *timeline, size_t from, size_t to)
{
    struct totals totals = {0};
    for (size_t i = from; i < to; i++)
        add(&totals, &timeline->slices[i], 1);
    return totals;
}

/* Where to cut the slices [from, to) so that one cause on each side explains most; 0 if no cut is worth it. */
static size_t best_cut(const struct lh_timeline *timeline, size_t from, size_t to)
{
    struct totals before = {0}, after = totals_of(timeline, from, to);
    double most_ns = explained_ns(&after) + PHASE_LEAST * (double)timeline->count * (double)timeline->slice_ns;
    size_t best = 0;
    for (size_t cut = from + 1; cut < to; cut++) {
        add(&before, &timeline->slices[cut - 1], 1);
        add(&after, &timeline->slices[cut - 1], -1);
        if (explained_ns(&before) + explained_ns(&after) > most_ns) {
            most_ns = explained_ns(&before) + explained_ns(&after);
            best = cut;
        }
    }
    return best;
}

size_t lh_timeline_phases(const struct lh_timeline *timeline, struct lh_phase phases[LH_PHASES_MAX])
{
    size_t cuts[LH_PHASES_MAX + 1] = {0, timeline->count}, count = 1;
    for (size_t i = 0; i < count && count < LH_PHASES_MAX;) {
        size_t cut = best_cut(timeline, cuts[i], cuts[i + 1]);
        if (cut) {
            memmove(&cuts[i + 2], &cuts[i + 1], (count++ - i) * sizeof *cuts);
            cuts[i + 1] = cut;
        } else {
            i++;
        }
    }
    for (size_t i = 0; i < count; i++) {
        struct totals totals = totals_of(timeline, cuts[i], cuts[i + 1]);
        phases[i] =
            (struct lh_phase){timeline->start_ns + (int64_t)cuts[i] * timeline->slice_ns,
                              timeline->start_ns + (int64_t)cuts[i + 1] * timeline->slice_ns, main_cause(&totals)};
        for (size_t at = cuts[i]; at < cuts[i + 1]; at++)
            phases[i].acked_packets += timeline->slices[at].acked_packets;
    }
    return count;
}
