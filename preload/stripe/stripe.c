#include "preload/stripe/stripe.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/wire/status.h"
#include "preload/stripe/plan.h"
#include "preload/stripe/rules.h"

/* Of enum ibv_wc_status. A peer that allows no WRITEs at all calls the stand-in for a failed request invalid. */
enum { STATUS_REFUSED = 2, STATUS_REMOTE_INVALID = 9, STATUS_REMOTE_ACCESS = 10 };

#define NO_FAILURE UINT64_MAX

struct lh_fragment_state {
    struct lh_departure departure;
    uint64_t request;
    uint32_t offset, bytes; /* in its body */
    uint16_t lane;
    bool done;
};

bool lh_stripe_open(struct lh_stripe *stripe, const struct lh_stripe_settings *settings,
                    const struct lh_stripe_ops *ops, void *context)
{
    size_t count = (size_t)1 << lh_log2_up(settings->depth);
    *stripe = (struct lh_stripe){
        .ops = ops,
        .context = context,
        .settings = *settings,
        .entries = malloc(count * sizeof *stripe->entries),
        .sges = malloc(count * LH_MAX(settings->max_sges, 1) * sizeof *stripe->sges),
        .mask = (uint32_t)count - 1,
        .failure.number = NO_FAILURE,
    };
    if (stripe->entries && stripe->sges)
        return true;
    lh_stripe_close(stripe);
    return false;
}

void lh_stripe_close(struct lh_stripe *stripe)
{
    free(stripe->fragments);
    free(stripe->lane_load);
    free(stripe->sges);
    free(stripe->entries);
    *stripe = (struct lh_stripe){.state = LH_STRIPE_PASSING};
}

void lh_stripe_set_path(struct lh_stripe *stripe, struct lh_stripe_rights rights, int64_t rtt_ns, double most_bps)
{
    stripe->rights = rights;
    lh_throttle_start(&stripe->throttle, rtt_ns, stripe->settings.window_bytes, most_bps);
}

static struct lh_fragment_state *fragment_state(const struct lh_stripe *stripe, uint64_t number)
{
    return &stripe->fragments[number & stripe->fragment_mask];
}

bool lh_stripe_set_lanes(struct lh_stripe *stripe, uint32_t lanes)
{
    size_t count = (size_t)LH_LANE_DEPTH << lh_log2_up(lanes);
    struct lh_fragment_state *fragments = malloc(count * sizeof *fragments);
    uint8_t *lane_load = fragments ? realloc(stripe->lane_load, lanes) : NULL;
    if (!lane_load) {
        free(fragments);
        return false;
    }
    memset(lane_load + stripe->lanes, 0, lanes - stripe->lanes);
    for (uint64_t number = stripe->retired; number < stripe->issued; number++)
        fragments[number & (count - 1)] = *fragment_state(stripe, number);
    free(stripe->fragments);
    stripe->fragments = fragments;
    stripe->fragment_mask = count - 1;
    stripe->lane_load = lane_load;
    stripe->lanes = stripe->throttle.open_lanes = lanes;
    if (stripe->state == LH_STRIPE_EXPECTING)
        stripe->state = LH_STRIPE_STRIPING;
    return true;
}

void lh_stripe_pass_all(struct lh_stripe *stripe)
{
    stripe->state = LH_STRIPE_PASSING;
}

/* ---- Taking requests ---- */

static bool is_large(const struct lh_stripe_request *request)
{
    return lh_request_is_large(request) ||
           (!LH_KEEPS(SMALL_STAYS_WHOLE) && request->kind == LH_REQUEST_WRITE && request->bytes > LH_TAIL_BYTES);
}

static bool starts_run(const struct lh_stripe *stripe, const struct lh_stripe_request *request)
{
    return request->fenced || request->kind == LH_REQUEST_BARRIER ||
           stripe->reading != (request->kind == LH_REQUEST_READ);
}

/* Striping can cost a round trip. So it pays only while more is outstanding than the QP would carry in two. */
static bool pays_to_stripe(const struct lh_stripe *stripe, const struct lh_stripe_request *request)
{
    if (!is_large(request) || stripe->state == LH_STRIPE_PASSING)
        return false;
    uint64_t backlog_bytes = starts_run(stripe, request) ? 0 : stripe->large_bytes - stripe->settled_bytes;
    uint64_t carried_bytes = stripe->settings.window_bytes;
    if (request->kind == LH_REQUEST_READ)
        carried_bytes = LH_MIN(carried_bytes, (uint64_t)stripe->settings.read_depth * request->bytes);
    return backlog_bytes + request->bytes > 2 * carried_bytes;
}

/* Such a request is held only for a moment, so that the time at which it goes is known. */
static bool is_timed(const struct lh_stripe *stripe, const struct lh_stripe_request *request)
{
    return lh_fallback_times(&stripe->fallback, stripe->large_bytes) && is_large(request) &&
           stripe->state == LH_STRIPE_STRIPING;
}

uint32_t lh_stripe_room(const struct lh_stripe *stripe)
{
    uint64_t outstanding = stripe->posted - (LH_KEEPS(QUEUE_DEPTH) ? stripe->completed : stripe->released);
    return outstanding < stripe->settings.depth ? (uint32_t)(stripe->settings.depth - outstanding) : 0;
}

/* With no room, the device decides unless a striped request is out: Soft-RoCE frees a request's place without a poll.
 */
bool lh_stripe_must_hold(const struct lh_stripe *stripe, const struct lh_stripe_request *request)
{
    if (stripe->stopped || (lh_stripe_holds(stripe) && LH_KEEPS(QUEUE_BEHIND_HELD)))
        return !stripe->stopped;
    if (lh_stripe_room(stripe) == 0)
        return lh_stripe_has_striped(stripe);
    return pays_to_stripe(stripe, request) || is_timed(stripe, request);
}

static struct lh_stripe_entry *append(struct lh_stripe *stripe, const struct lh_stripe_request *request)
{
    if (stripe->posted - stripe->oldest > stripe->mask) {
        stripe->forgotten_signalled += lh_stripe_entry(stripe, stripe->oldest++)->request.signalled;
        if (stripe->oldest == stripe->hidden_end)
            stripe->hidden_turn = stripe->forgotten_signalled;
    }
    if (starts_run(stripe, request))
        stripe->settled_bytes = stripe->large_bytes;
    stripe->reading = request->kind == LH_REQUEST_READ;
    stripe->large_bytes += is_large(request) ? request->bytes : 0;
    struct lh_stripe_entry *entry = lh_stripe_entry(stripe, stripe->posted++);
    *entry = (struct lh_stripe_entry){
        .request = *request, .large_bytes = stripe->large_bytes, .immediate = stripe->immediates};
    stripe->immediates += request->with_immediate;
    return entry;
}

void lh_stripe_passed(struct lh_stripe *stripe, const struct lh_stripe_request *request)
{
    if (stripe->stopped)
        return;
    append(stripe, request);
    stripe->released++;
    stripe->cutting++;
    if (request->signalled)
        stripe->signalled_end = stripe->released;
}

void lh_stripe_hold(struct lh_stripe *stripe, const struct lh_stripe_request *request, const struct lh_sge *sges,
                    size_t sge_count)
{
    bool pays = pays_to_stripe(stripe, request) && !is_timed(stripe, request);
    struct lh_stripe_entry *entry = append(stripe, request);
    /* Asking now lets the answer travel while the request waits its turn. */
    if (stripe->state != LH_STRIPE_PASSING && (pays || (request->kind == LH_REQUEST_WRITE && request->bytes > 0)))
        stripe->ops->remote_key(stripe->context, request->rkey);
    if (!pays)
        return;
    bool has_tail = request->kind == LH_REQUEST_WRITE;
    entry->body_bytes = request->bytes - (!has_tail ? 0 : LH_KEEPS(TAIL_STAYS) ? LH_TAIL_BYTES : 1);
    entry->sge_count = (uint16_t)sge_count;
    memcpy(lh_stripe_sges(stripe, stripe->posted - 1), sges, sge_count * sizeof *sges);
    stripe->wants_lanes = true;
}

/* ---- Failures ---- */

/* A lane that fails flushes its other fragments, so a flush gives way to the status that caused it. */
static void fail(struct lh_stripe *stripe, uint64_t number, uint32_t status)
{
    bool first = stripe->failure.number == NO_FAILURE;
    if (first || (status != LH_STATUS_FLUSHED &&
                  (number < stripe->failure.number || stripe->failure.status == LH_STATUS_FLUSHED)))
        stripe->failure.status = status;
    stripe->failure.number = LH_MIN(stripe->failure.number, number);
}

static void fail_all_held(struct lh_stripe *stripe, bool at_once)
{
    if (LH_KEEPS(LANES_STOP_FIRST))
        stripe->ops->stop_lanes(stripe->context);
    stripe->state = LH_STRIPE_PASSING;
    stripe->retired = stripe->issued;
    stripe->stopped = true;
    stripe->waits_for_program = false;
    for (; stripe->released < stripe->posted; at_once = false)
        stripe->ops->post_failure(stripe->context, &lh_stripe_entry(stripe, stripe->released++)->request, at_once);
    stripe->cutting = stripe->posted;
    stripe->failure.number = NO_FAILURE;
}

/* A peer that does not answer would make the stand-in time out all over again. That is spared where it can be. */
static void report_failure(struct lh_stripe *stripe)
{
    bool at_once = !LH_KEEPS(EARLIER_COMPLETE) ||
                   (stripe->failure.status == LH_STATUS_RETRY_EXCEEDED && stripe->completed == stripe->released);
    stripe->failure.id = lh_stripe_entry(stripe, stripe->released)->request.id;
    stripe->failure.stand_in_statuses =
        at_once ? 1 << LH_STATUS_FLUSHED : 1 << STATUS_REMOTE_INVALID | 1 << STATUS_REMOTE_ACCESS;
    fail_all_held(stripe, at_once);
}

void lh_stripe_flush(struct lh_stripe *stripe)
{
    fail_all_held(stripe, false);
}

uint32_t lh_stripe_polled_failure(struct lh_stripe *stripe, uint64_t id, uint32_t status)
{
    if (status >= 32 || !(stripe->failure.stand_in_statuses >> status & 1) || id != stripe->failure.id ||
        !LH_KEEPS(STATUS_OF_FAILURE))
        return status;
    stripe->failure.stand_in_statuses = 0;
    return stripe->failure.status;
}

/* ---- Posting on the program's QP ---- */

/* Whether all the bodies before request `number` are acknowledged, and its own up to `offset`. */
static bool acknowledged(const struct lh_stripe *stripe, uint64_t number, uint32_t offset)
{
    if (stripe->retired == stripe->issued)
        return true;
    const struct lh_fragment_state *oldest = fragment_state(stripe, stripe->retired);
    return oldest->request > number || (oldest->request == number && oldest->offset >= offset);
}

static void release(struct lh_stripe *stripe)
{
    for (; stripe->released < stripe->posted; stripe->released++) {
        uint64_t number = stripe->released;
        const struct lh_stripe_entry *entry = lh_stripe_entry(stripe, number);
        if (number == stripe->failure.number)
            break;
        if (number == stripe->cutting || (LH_KEEPS(TAIL_AFTER_BODY) && !acknowledged(stripe, number, UINT32_MAX)))
            return;
        if (entry->body_bytes == 0 || entry->request.kind == LH_REQUEST_WRITE) {
            if (!stripe->ops->post(stripe->context, number, entry->body_bytes)) {
                fail(stripe, number, STATUS_REFUSED);
                break;
            }
        } else if (entry->request.signalled) {
            stripe->ops->complete(stripe->context, &entry->request);
        }
        stripe->released_bytes = entry->large_bytes;
        if (entry->body_bytes != 0)
            stripe->striped_end = number + 1;
        if (entry->request.signalled)
            stripe->signalled_end = number + 1;
    }
    if (stripe->released == stripe->failure.number)
        report_failure(stripe);
}

/* A completion that is not the next signalled request's is left over from an earlier QP with the same number. */
bool lh_stripe_polled(struct lh_stripe *stripe, uint64_t id, uint32_t *bytes)
{
    stripe->impatient = false;
    bool is_hidden;
    if (stripe->forgotten_signalled > 0) {
        stripe->forgotten_signalled--;
        is_hidden = stripe->hidden_turn > 0 && --stripe->hidden_turn == 0;
    } else {
        uint64_t number = stripe->oldest;
        while (number < stripe->released && !lh_stripe_entry(stripe, number)->request.signalled)
            number++;
        const struct lh_stripe_entry *entry = lh_stripe_entry(stripe, number);
        if (number >= stripe->released || entry->request.id != id)
            return true;
        stripe->completed = stripe->oldest = number + 1;
        stripe->completed_bytes = entry->large_bytes;
        stripe->settled_bytes = LH_MAX(stripe->settled_bytes, entry->large_bytes);
        /* Not every device gives the length of a WRITE. */
        if (entry->body_bytes != 0 && *bytes == entry->request.bytes - entry->body_bytes &&
            LH_KEEPS(LENGTH_OF_COMPLETION))
            *bytes = entry->request.bytes;
        is_hidden = stripe->completed == stripe->hidden_end;
    }
    if (is_hidden)
        stripe->hidden_end = 0;
    return !(is_hidden && LH_KEEPS(OUR_SIGNAL_IS_HIDDEN));
}

void lh_stripe_stop_waiting(struct lh_stripe *stripe)
{
    stripe->impatient = LH_KEEPS(NEVER_WAIT_FOR_EVER);
}

/* ---- Cutting bodies ---- */

enum step { GO, WAIT, PASS };

static enum step may_start(struct lh_stripe *stripe)
{
    if (stripe->state != LH_STRIPE_STRIPING)
        return stripe->state == LH_STRIPE_EXPECTING ? WAIT : PASS;
    if (!stripe->cut.planned) {
        enum lh_plan_result result = lh_plan_make(stripe, &stripe->cut.plan, &stripe->cut.map);
        if (result != LH_PLAN_STRIPE)
            return result == LH_PLAN_LATER ? WAIT : PASS;
        stripe->cut.planned = true;
    }
    uint64_t after = stripe->cut.plan.after_completed;
    if (stripe->completed >= after)
        return GO;
    if (stripe->released < stripe->cutting)
        return WAIT;
    stripe->waits_for_program = stripe->signalled_end >= after && !stripe->impatient;
    if (stripe->waits_for_program)
        return WAIT;
    struct lh_stripe_request *request = &lh_stripe_entry(stripe, stripe->cutting)->request;
    if (!request->signalled && !stripe->impatient && stripe->hidden_end == 0) {
        request->signalled = true;
        stripe->hidden_end = stripe->cutting + 1;
    }
    return PASS;
}

static bool has_room(const struct lh_stripe *stripe, uint32_t lane)
{
    return stripe->lane_load[lane] < LH_LANE_DEPTH && stripe->issued - stripe->retired <= stripe->fragment_mask;
}

static void count_fragment(struct lh_stripe *stripe, uint32_t lane, uint32_t bytes, int64_t now_ns)
{
    *fragment_state(stripe, stripe->issued++) = (struct lh_fragment_state){
        .departure = bytes ? lh_throttle_send(&stripe->throttle, bytes, now_ns) : (struct lh_departure){0},
        .request = stripe->cutting,
        .offset = stripe->cut.offset,
        .bytes = bytes,
        .lane = (uint16_t)lane,
    };
    stripe->lane_load[lane]++;
    stripe->cut.started = true;
}

/* A long body takes up the lanes that opened since it began. */
static void renew_map(struct lh_stripe *stripe, struct lh_stripe_entry *entry)
{
    if (stripe->cut.map.lanes != stripe->lanes && !stripe->cut.plan.follows) {
        stripe->cut.map = lh_plan_map(stripe, entry->body_bytes, stripe->cut.plan.reuses);
        entry->map.lanes = 0;
    }
    if (stripe->cut.offset == 0)
        entry->map = stripe->cut.map;
}

/* A fragment lies within one block, and within one element of the scatter list. */
static struct lh_fragment next_fragment(struct lh_stripe *stripe, const struct lh_stripe_entry *entry)
{
    const struct lh_sge *sges = lh_stripe_sges(stripe, stripe->cutting);
    while (stripe->cut.sge_offset == sges[stripe->cut.sge].bytes) {
        stripe->cut.sge++;
        stripe->cut.sge_offset = 0;
    }
    const struct lh_sge *sge = &sges[stripe->cut.sge];
    struct lh_lane_map map = stripe->cut.map;
    uint32_t offset = stripe->cut.offset;
    uint32_t bytes = LH_MIN(map.block_bytes - offset % map.block_bytes, sge->bytes - stripe->cut.sge_offset);
    return (struct lh_fragment){
        .number = stripe->issued,
        .lane = (map.first + offset / map.block_bytes) % map.lanes,
        .kind = entry->request.kind,
        .local = {sge->address + stripe->cut.sge_offset, LH_MIN(bytes, entry->body_bytes - offset), sge->key},
        .remote_address = entry->request.remote_address + offset,
        .rkey = entry->request.rkey,
    };
}

/* True once the whole body is on the lanes. `due_ns` is set if only the time is in the way. */
static bool cut_body(struct lh_stripe *stripe, struct lh_stripe_entry *entry, int64_t now_ns, int64_t *due_ns)
{
    const struct lh_stripe_plan *plan = &stripe->cut.plan;
    renew_map(stripe, entry);
    while (stripe->cut.offset < entry->body_bytes) {
        struct lh_fragment fragment = next_fragment(stripe, entry);
        uint32_t end = stripe->cut.offset + fragment.local.bytes;
        if (!has_room(stripe, fragment.lane) ||
            (plan->after_body != 0 && !acknowledged(stripe, plan->after_body - 1, plan->in_step ? end : UINT32_MAX)))
            return false;
        int64_t fragment_due_ns = lh_throttle_due_ns(&stripe->throttle, now_ns);
        if (fragment_due_ns > now_ns) {
            *due_ns = fragment_due_ns;
            return false;
        }
        if (!stripe->ops->post_fragment(stripe->context, &fragment)) {
            fail(stripe, stripe->cutting, STATUS_REFUSED);
            return false;
        }
        count_fragment(stripe, fragment.lane, fragment.local.bytes, now_ns);
        stripe->cut.offset = end;
        stripe->cut.sge_offset += fragment.local.bytes;
        stripe->next_lane = fragment.lane + 1 < stripe->lanes ? fragment.lane + 1 : 0;
    }
    if (!entry->request.with_immediate || !LH_KEEPS(LENGTH_OF_IMMEDIATE))
        return true;
    uint32_t lane = stripe->next_lane;
    if (!has_room(stripe, lane))
        return false;
    if (!stripe->ops->post_length(stripe->context, stripe->issued, lane, entry->immediate, entry->request.bytes)) {
        fail(stripe, stripe->cutting, STATUS_REFUSED);
        return false;
    }
    count_fragment(stripe, lane, 0, now_ns);
    return true;
}

int64_t lh_stripe_advance(struct lh_stripe *stripe, int64_t now_ns)
{
    int64_t due_ns = INT64_MAX;
    stripe->waits_for_program = false;
    release(stripe);
    while (stripe->cutting < stripe->posted && stripe->failure.number == NO_FAILURE) {
        struct lh_stripe_entry *entry = lh_stripe_entry(stripe, stripe->cutting);
        enum step step = entry->body_bytes == 0 ? PASS : stripe->cut.started ? GO : may_start(stripe);
        if (step == WAIT || (step == GO && !cut_body(stripe, entry, now_ns, &due_ns)))
            break;
        if (step == PASS)
            entry->body_bytes = 0;
        memset(&stripe->cut, 0, sizeof stripe->cut);
        stripe->cutting++;
        release(stripe);
    }
    release(stripe);
    if (stripe->state == LH_STRIPE_STRIPING && !stripe->settings.insists) {
        struct lh_large_bytes bytes = {stripe->large_bytes, stripe->released_bytes, stripe->completed_bytes};
        lh_fallback_update(&stripe->fallback, bytes, &stripe->throttle, now_ns);
        if (stripe->fallback.state == LH_FALLBACK_OWN_QP_WON) {
            lh_stripe_pass_all(stripe);
            return now_ns; /* what waits to be striped can go */
        }
    }
    return due_ns;
}

void lh_stripe_fragment_done(struct lh_stripe *stripe, uint64_t number, uint32_t status, int64_t now_ns)
{
    if (number - stripe->retired >= stripe->issued - stripe->retired)
        return;
    struct lh_fragment_state *fragment = fragment_state(stripe, number);
    if (status != 0) {
        fail(stripe, fragment->request, status);
        return;
    }
    fragment->done = true;
    stripe->lane_load[fragment->lane]--;
    stripe->striped_bytes += fragment->bytes;
    if (fragment->bytes != 0)
        lh_throttle_complete(&stripe->throttle, fragment->departure, fragment->bytes, now_ns);
    while (stripe->retired < stripe->issued && fragment_state(stripe, stripe->retired)->done)
        stripe->retired++;
}
