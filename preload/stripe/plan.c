#include "preload/stripe/plan.h"

#include "core/base/numbers.h"
#include "preload/stripe/rules.h"

/* A block is whole packets at any MTU. Few lanes mean a slow link, on which a large block would be a long burst. */
enum { BLOCK_STEP_BYTES = 4096, BLOCK_FEW_LANES_BYTES = 16 << 10, BLOCK_MAX_BYTES = 64 << 10 };

/* In rising order of what must be assumed. */
enum overlap { APART, SAME, PARTLY, NOT_KNOWN_YET };

typedef enum lh_key_kind key_lookup(void *context, uint32_t key);

static enum overlap overlap_of(const struct lh_stripe *stripe, key_lookup *kind_of, struct lh_sge a, struct lh_sge b)
{
    if (a.bytes == 0 || b.bytes == 0)
        return APART;
    if (a.key != b.key) {
        enum lh_key_kind of_a = kind_of(stripe->context, a.key), of_b = kind_of(stripe->context, b.key);
        if (of_a == LH_KEY_PENDING || of_b == LH_KEY_PENDING)
            return NOT_KNOWN_YET;
        if (LH_KEEPS(KEYS_MAY_ALIAS) && (of_a != LH_KEY_VIRTUAL || of_b != LH_KEY_VIRTUAL))
            return PARTLY;
    }
    if (a.address == b.address && a.bytes == b.bytes)
        return SAME;
    return b.address - a.address < a.bytes || a.address - b.address < b.bytes ? PARTLY : APART;
}

static struct lh_sge destination(const struct lh_stripe_request *write, uint32_t from, uint32_t to)
{
    return (struct lh_sge){.address = write->remote_address + from, .bytes = to - from, .key = write->rkey};
}

static enum overlap overlap_of_reads(const struct lh_stripe *stripe, uint64_t earlier, uint64_t later)
{
    const struct lh_sge *a = lh_stripe_sges(stripe, earlier), *b = lh_stripe_sges(stripe, later);
    size_t a_count = lh_stripe_entry(stripe, earlier)->sge_count, b_count = lh_stripe_entry(stripe, later)->sge_count;
    size_t same = 0;
    bool overlaps = false;
    for (size_t i = 0; i < a_count; i++) {
        for (size_t j = 0; j < b_count; j++) {
            enum overlap overlap = overlap_of(stripe, stripe->ops->local_key, a[i], b[j]);
            same += overlap == SAME && i == j;
            overlaps |= overlap != APART;
        }
    }
    return same == a_count && same == b_count ? SAME : overlaps ? PARTLY : APART;
}

static bool scatters_over_itself(const struct lh_stripe *stripe, uint64_t number)
{
    const struct lh_sge *sges = lh_stripe_sges(stripe, number);
    for (size_t i = 1; i < lh_stripe_entry(stripe, number)->sge_count; i++)
        for (size_t j = 0; j < i; j++)
            if (overlap_of(stripe, stripe->ops->local_key, sges[i], sges[j]) != APART)
                return true;
    return false;
}

/* How the body that is being planned stands to the two parts of an earlier request. */
struct relation {
    enum overlap on_qp, on_lanes;
};

static struct relation relation_to(const struct lh_stripe *stripe, uint64_t number)
{
    const struct lh_stripe_entry *entry = lh_stripe_entry(stripe, number),
                                 *cutting = lh_stripe_entry(stripe, stripe->cutting);
    const struct lh_stripe_request *earlier = &entry->request, *later = &cutting->request;
    bool fenced = LH_KEEPS(FENCE) && (earlier->fenced || later->fenced);
    if (earlier->kind == LH_REQUEST_READ && entry->body_bytes != 0) {
        bool may_pass = !fenced && later->kind == LH_REQUEST_READ;
        return (struct relation){.on_lanes = may_pass ? overlap_of_reads(stripe, number, stripe->cutting) : PARTLY};
    }
    if (fenced || (earlier->kind == LH_REQUEST_BARRIER && LH_KEEPS(BARRIER)) || earlier->kind == LH_REQUEST_READ ||
        (later->kind == LH_REQUEST_READ && LH_KEEPS(READ_AFTER_ALL)))
        return (struct relation){.on_qp = PARTLY};
    if (earlier->kind != LH_REQUEST_WRITE || later->kind != LH_REQUEST_WRITE)
        return (struct relation){0};

    key_lookup *kind_of = stripe->ops->remote_key;
    struct lh_sge body = destination(later, 0, cutting->body_bytes);
    struct lh_sge tail = destination(earlier, entry->body_bytes, earlier->bytes);
    return (struct relation){
        .on_qp = LH_KEEPS(BODY_AFTER_TAIL) ? overlap_of(stripe, kind_of, tail, body) : APART,
        .on_lanes = overlap_of(stripe, kind_of, destination(earlier, 0, entry->body_bytes), body),
    };
}

/* A buffer that is used again while it is in flight stays on its lanes, so it must be spread over all of them. */
struct lh_lane_map lh_plan_map(const struct lh_stripe *stripe, uint32_t body_bytes, bool reuses)
{
    uint64_t lanes = stripe->lanes;
    uint64_t block_bytes = LH_MIN(LH_MAX(lanes << 8, BLOCK_FEW_LANES_BYTES), BLOCK_MAX_BYTES);
    if (reuses) {
        uint64_t blocks = lanes * lh_divide_up(body_bytes, lanes * block_bytes);
        block_bytes = lh_divide_up(body_bytes, blocks * BLOCK_STEP_BYTES) * BLOCK_STEP_BYTES;
    }
    return (struct lh_lane_map){
        .block_bytes = (uint32_t)block_bytes, .first = (uint16_t)stripe->next_lane, .lanes = (uint16_t)lanes};
}

/*
 * The program's QP completes in order, and fragments are retired in order. So only the latest request of each kind
 * counts, and the search can end at a body in the very same place, which has waited for all before it.
 */
static bool find_waits(const struct lh_stripe *stripe, struct lh_stripe_plan *plan)
{
    for (uint64_t end = stripe->cutting; end > stripe->completed; end--) {
        struct relation relation = relation_to(stripe, end - 1);
        if (relation.on_qp == NOT_KNOWN_YET || relation.on_lanes == NOT_KNOWN_YET)
            return false;
        if (relation.on_qp != APART) {
            plan->after_completed = end;
            return true;
        }
        if (relation.on_lanes != APART && plan->after_body == 0 && LH_KEEPS(BODY_AFTER_BODY)) {
            plan->after_body = end;
            plan->in_step = relation.on_lanes == SAME;
        }
        if (relation.on_lanes == SAME)
            return true;
    }
    return true;
}

enum lh_plan_result lh_plan_make(const struct lh_stripe *stripe, struct lh_stripe_plan *plan, struct lh_lane_map *map)
{
    const struct lh_stripe_entry *entry = lh_stripe_entry(stripe, stripe->cutting);
    const struct lh_stripe_request *request = &entry->request;
    bool reads = request->kind == LH_REQUEST_READ;
    if (!(reads ? stripe->rights.read : stripe->rights.write) || (request->with_immediate && !stripe->rights.immediate))
        return LH_PLAN_PASS;
    if (reads && LH_KEEPS(READ_SCATTERS_IN_ORDER) && scatters_over_itself(stripe, stripe->cutting))
        return LH_PLAN_PASS;
    enum lh_key_kind key = stripe->ops->remote_key(stripe->context, request->rkey);
    if (key == LH_KEY_OTHER && LH_KEEPS(NO_WINDOWS))
        return LH_PLAN_PASS;
    *plan = (struct lh_stripe_plan){0};
    if (key == LH_KEY_PENDING || !find_waits(stripe, plan))
        return LH_PLAN_LATER;

    plan->reuses = plan->in_step;
    *map = lh_plan_map(stripe, entry->body_bytes, plan->reuses);
    if (plan->in_step) {
        struct lh_lane_map earlier = lh_stripe_entry(stripe, plan->after_body - 1)->map;
        plan->follows = earlier.lanes == map->lanes && earlier.block_bytes == map->block_bytes;
        if (plan->follows && LH_KEEPS(SAME_PLACE_SAME_LANE))
            map->first = earlier.first;
        if (plan->follows)
            plan->after_body = 0;
    }
    return LH_PLAN_STRIPE;
}
