#include "capture/flows/pairing.h"

#include "core/base/numbers.h"
#include "core/wire/psn.h"

enum {
    SEARCH_MAX = 256,      /* flows that one answer looks at */
    NEAR_BEFORE = 1 << 13, /* an answer may be to a packet from before the capture began, */
    NEAR_AFTER = 1 << 10,  /* or to one that it missed */
    STRAY = 1 << 21,       /* so far off, the QP number has gone to another connection */
};

void lh_pairing_wait(struct lh_flow *flow)
{
    struct lh_route *route = flow->route;
    *(route->unpaired ? &route->unpaired_last->next_unpaired : &route->unpaired) = flow;
    route->unpaired_last = flow;
}

static void unlink_after(struct lh_route *route, struct lh_flow *before, struct lh_flow *flow)
{
    *(before ? &before->next_unpaired : &route->unpaired) = flow->next_unpaired;
    if (route->unpaired_last == flow)
        route->unpaired_last = before;
    flow->next_unpaired = NULL;
}

/* 0 for the very answer that the flow waits for, 1 within what it has sent, and more the further outside. */
static int64_t misfit(const struct lh_flow *flow, uint32_t psn)
{
    int64_t position = lh_flow_position_of(flow, psn);
    if (position + 1 == flow->first_ask)
        return 0;
    if (position < 0)
        return position < -NEAR_BEFORE ? INT64_MAX : 1 - position;
    if (position < flow->next)
        return 1;
    return position - flow->next > NEAR_AFTER ? INT64_MAX : 2 + position - flow->next;
}

/* Among equals the oldest wins, as answers come in the order of their requests. */
static struct lh_flow *take_best(struct lh_route *route, uint32_t psn)
{
    struct lh_flow *best = NULL, *before_best = NULL, *before = NULL, *flow = route->unpaired;
    int64_t least = INT64_MAX;
    for (int looked = 0; flow && least > 0 && looked < SEARCH_MAX; looked++) {
        int64_t off = flow->retired ? INT64_MAX : misfit(flow, psn);
        if (off < least) {
            least = off;
            best = flow;
            before_best = before;
        }
        before = flow;
        flow = flow->next_unpaired;
    }
    if (flow && least > 0) { /* the search was cut short: the next one starts where it stopped */
        struct lh_flow *head = route->unpaired;
        before_best = best == head ? route->unpaired_last : before_best;
        route->unpaired_last->next_unpaired = head;
        route->unpaired = flow;
        route->unpaired_last = before;
        before->next_unpaired = NULL;
        best = least == 1 ? best : NULL;
    }
    if (best)
        unlink_after(route, before_best, best);
    return best;
}

struct lh_flow *lh_pairing_find(struct lh_tracker *tracker, struct lh_route *route, uint32_t qpn, uint32_t psn)
{
    uint64_t key = lh_key(route, LH_KEY_ANSWERS, qpn);
    struct lh_flow *known = lh_map_get(&tracker->keys, key);
    if (known && (known->retired || !known->packets))
        known = NULL;
    int32_t off = known ? lh_psn_diff(psn, lh_psn_add(known->first_psn, known->acked)) : 0;
    if (known && off > -NEAR_BEFORE && known->acked + off < known->next + NEAR_AFTER)
        return known;
    struct lh_flow *flow = take_best(route->reverse, psn);
    if (!flow)
        return off > -STRAY && off < STRAY ? known : NULL;
    flow->paired = true;
    return lh_table_put(tracker, key, flow) ? flow : NULL;
}
