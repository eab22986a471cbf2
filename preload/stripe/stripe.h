/*
 * Decides what may be posted when, for one QP whose large requests are striped over lanes. It makes no verbs call and
 * reads no clock. One thread at a time may be in it.
 *
 * Every request still goes on the program's QP, in order and with its own wr_id, so that the device orders and
 * completes it as ever. Of a striped WRITE only the tail does, once the lanes have carried its body; until then it is
 * held, and so is all that follows it. A striped READ has no tail, since tails would be bound by the QP's READ depth.
 * We complete it.
 *
 * We learn how far the program's QP has got only from the completions that the program polls. A body that must wait for
 * something on that QP waits for such a completion. If none is coming, the request is not striped, and
 * is signalled so that the next body has one to wait for. The program is not given that completion.
 *
 * Requests are numbered from 0, in posting order.
 */
#pragma once

#include <stddef.h>

#include "preload/stripe/fallback.h"
#include "preload/stripe/request.h"
#include "preload/stripe/throttle.h"

enum { LH_LANE_DEPTH = 64 }; /* fragments on one lane */

struct lh_fragment {
    uint64_t number; /* for lh_stripe_fragment_done() */
    uint32_t lane;
    enum lh_request_kind kind;
    struct lh_sge local;
    uint64_t remote_address;
    uint32_t rkey;
};

/* None of these may call back into the stripe. Those that return false have posted nothing. */
struct lh_stripe_ops {
    /* Posts a held request on the program's QP, without its first `skip_bytes`, and signalled if its entry is. */
    bool (*post)(void *context, uint64_t number, uint32_t skip_bytes);
    /* Posts, in a request's place, one that fails in its turn. With `at_once`, nothing is before it. */
    void (*post_failure)(void *context, const struct lh_stripe_request *request, bool at_once);
    /* Gives the program a completion, ahead of those of whatever is posted after this call. */
    void (*complete)(void *context, const struct lh_stripe_request *request);

    bool (*post_fragment)(void *context, const struct lh_fragment *fragment);
    /* A fragment that tells the peer the length of the connection's `immediate`th WRITE with immediate. */
    bool (*post_length)(void *context, uint64_t fragment, uint32_t lane, uint32_t immediate, uint32_t bytes);
    /* When it returns, the lanes touch no memory and complete nothing. */
    void (*stop_lanes)(void *context);

    enum lh_key_kind (*remote_key)(void *context, uint32_t rkey);
    enum lh_key_kind (*local_key)(void *context, uint32_t lkey);
};

struct lh_stripe_settings {
    uint32_t depth, max_sges; /* of the program's send queue */
    uint32_t read_depth;      /* of the program's QP */
    uint64_t window_bytes;    /* what one QP is taken to carry in a round trip */
    bool insists;             /* on lanes, even if the program's QP would be faster */
};

/* What the peer's QP allows. */
struct lh_stripe_rights {
    bool write, read, immediate;
};

/* The byte at `offset` in a body goes on lane (first + offset / block_bytes) % lanes. */
struct lh_lane_map {
    uint32_t block_bytes;
    uint16_t first, lanes;
};

struct lh_stripe_entry {
    struct lh_stripe_request request;
    uint64_t large_bytes;   /* of all large requests up to and with it */
    struct lh_lane_map map; /* its `lanes` is 0 if the map changed on the way */
    uint32_t body_bytes;    /* that go over the lanes; 0 if it is not striped */
    uint32_t immediate;     /* how many WRITEs with immediate came before it */
    uint16_t sge_count;     /* that were kept: none unless it was to be striped */
};

/* What the body that is being cut must wait for. A number is one past the request's own, so that 0 is none. */
struct lh_stripe_plan {
    uint64_t after_completed; /* a request on the program's QP */
    uint64_t after_body;      /* an earlier body: all of it, or with `in_step` only up to the same offset */
    bool in_step;
    bool follows; /* it has the map of an earlier body in the same place, and must keep it */
    bool reuses;  /* an earlier body in the same place is in flight */
};

enum lh_stripe_state {
    LH_STRIPE_EXPECTING, /* lanes may yet open, and a request that would gain from them is held */
    LH_STRIPE_STRIPING,
    LH_STRIPE_PASSING, /* no further request is striped */
};

struct lh_stripe {
    const struct lh_stripe_ops *ops;
    void *context;
    struct lh_stripe_settings settings;
    enum lh_stripe_state state;
    struct lh_stripe_rights rights;
    bool stopped;     /* the QP has failed, or is about to, so what is posted from now on is of no account */
    bool wants_lanes; /* a request was held for them */

    /* completed <= released <= cutting <= posted. Those from `released` on are held. */
    uint64_t completed, released, cutting, posted;
    uint64_t oldest;              /* that `entries` has. It is past `completed` only while there is no room */
    uint64_t forgotten_signalled; /* whose completions are still to come */
    uint64_t signalled_end;       /* one past the last signalled request that was released */
    uint64_t striped_end;         /* and the last striped one */
    uint64_t hidden_end;          /* and the one that we signalled, until it is polled; otherwise 0 */
    uint64_t hidden_turn;         /* if that was forgotten, its place from 1 among `forgotten_signalled` */
    struct lh_stripe_entry *entries;
    struct lh_sge *sges; /* `max_sges` for each entry */
    uint32_t mask;
    uint32_t immediates;

    /* The large requests since the last one that bodies cannot overlap are a run. */
    uint64_t large_bytes, settled_bytes;      /* all; and those that are complete or of an earlier run */
    uint64_t released_bytes, completed_bytes; /* of all runs */
    bool reading;
    struct lh_fallback fallback;

    struct {
        bool planned, started;
        struct lh_stripe_plan plan;
        struct lh_lane_map map;
        uint32_t offset, sge, sge_offset;
    } cut;
    bool waits_for_program, impatient;

    uint32_t lanes, next_lane;
    uint8_t *lane_load;
    struct lh_fragment_state *fragments; /* from the oldest that is not done to the newest */
    uint64_t fragment_mask, retired, issued;
    struct lh_throttle throttle;
    uint64_t striped_bytes; /* that lanes have carried */

    struct {
        uint64_t number; /* of the first request that failed; UINT64_MAX if none did */
        uint64_t id;
        uint32_t status;
        uint32_t stand_in_statuses; /* a bit for each that its completion may have in place of that; 0 if none is due */
    } failure;
};

/* False if there is no memory. Release with lh_stripe_close(), which calls no op and may be called twice. */
bool lh_stripe_open(struct lh_stripe *stripe, const struct lh_stripe_settings *settings,
                    const struct lh_stripe_ops *ops, void *context);
void lh_stripe_close(struct lh_stripe *stripe);

/* Call it once, before the first lanes. `most_bps` may be 0. */
void lh_stripe_set_path(struct lh_stripe *stripe, struct lh_stripe_rights rights, int64_t rtt_ns, double most_bps);

/* So many lanes work now, which is no fewer than before. False if there is no memory, and then nothing changes. */
bool lh_stripe_set_lanes(struct lh_stripe *stripe, uint32_t lanes);

/* Stripes no further request. One that is under way goes on. */
void lh_stripe_pass_all(struct lh_stripe *stripe);

/* Whether a request must be given to lh_stripe_hold(). If not, post it and call lh_stripe_passed(). */
bool lh_stripe_must_hold(const struct lh_stripe *stripe, const struct lh_stripe_request *request);
void lh_stripe_passed(struct lh_stripe *stripe, const struct lh_stripe_request *request);

/* How many more requests the send queue has room for. Hold none without room. */
uint32_t lh_stripe_room(const struct lh_stripe *stripe);

/* Takes request number `posted`. The list is copied, and has at most `max_sges`. */
void lh_stripe_hold(struct lh_stripe *stripe, const struct lh_stripe_request *request, const struct lh_sge *sges,
                    size_t sge_count);

static inline bool lh_stripe_holds(const struct lh_stripe *stripe)
{
    return stripe->released != stripe->posted;
}

/* Whether a request that was striped has still to complete. */
static inline bool lh_stripe_has_striped(const struct lh_stripe *stripe)
{
    return stripe->striped_end > stripe->completed && !stripe->stopped;
}

/* Posts all that may go. Call it after any other change, and again at the time that it gives, unless that is INT64_MAX.
 */
int64_t lh_stripe_advance(struct lh_stripe *stripe, int64_t now_ns);

/* A status is an enum ibv_wc_status. */
void lh_stripe_fragment_done(struct lh_stripe *stripe, uint64_t number, uint32_t status, int64_t now_ns);

/* The program polled a send completion that succeeded. Puts its length right. False if the program is not to see it. */
bool lh_stripe_polled(struct lh_stripe *stripe, uint64_t id, uint32_t *bytes);

/* The program polled a completion that failed. Gives the status that it should see. Call lh_stripe_flush() too. */
uint32_t lh_stripe_polled_failure(struct lh_stripe *stripe, uint64_t id, uint32_t status);

/* The program's QP is in error. Stops the lanes, and posts what is held so that it is flushed. */
void lh_stripe_flush(struct lh_stripe *stripe);

/* For when `waits_for_program` has been true for too long. Until it polls again, what would wait for it is not striped.
 */
void lh_stripe_stop_waiting(struct lh_stripe *stripe);

static inline struct lh_stripe_entry *lh_stripe_entry(const struct lh_stripe *stripe, uint64_t number)
{
    return &stripe->entries[number & stripe->mask];
}

static inline struct lh_sge *lh_stripe_sges(const struct lh_stripe *stripe, uint64_t number)
{
    return &stripe->sges[(number & stripe->mask) * stripe->settings.max_sges];
}
