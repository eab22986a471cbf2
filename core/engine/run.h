/* A run: what to do, and what it measured. */
#pragma once

#include "core/base/units.h"
#include "core/transport/transport.h"

/* Which end posts the requests. The data of a READ goes the other way. */
enum lh_run_direction { LH_RUN_FORWARD, LH_RUN_REVERSE, LH_RUN_BOTH };

/* The names of the values above, in order, then NULL. */
extern const char *const lh_run_direction_names[];

enum lh_end { LH_END_CLIENT, LH_END_SERVER, LH_END_COUNT };

enum { LH_THREADS_MAX = 256 };
#define LH_RUN_MAX_NS (LH_NS_PER_S * 3600 * 24 * 365)
#define LH_MEMORY_MAX_BYTES 0x1p50

/* Since the start of a run. */
struct lh_run_span {
    int64_t from_ns, to_ns;
};

/* A zero leaves the choice to the engine, but for the workload's size, depth and QP count. */
struct lh_run_settings {
    struct lh_workload workload;
    enum lh_run_direction direction;
    uint32_t mtu;          /* no more than passes on the path */
    int64_t duration_ns;   /* it is exceeded if a QP has not completed twice by then */
    uint64_t iterations;   /* messages for each QP, in place of a duration */
    double rate_limit_bps; /* of goodput, in each direction */
    uint32_t ack_timeout;  /* the verbs exponent */
    uint32_t threads;
    int64_t interval_ns;
    bool by_cm;
    bool uc; /* unacknowledged one-packet WRITEs, counted where they arrive; needs a rate limit */
    bool verify;
    bool hugepages;
    bool strict_ordering; /* register memory without PCIe relaxed ordering */

    /* For a run beside others. Its rate is of this span alone, and it never starts again by itself. */
    struct lh_run_span counted;
    uint32_t least_ack_timeout; /* where the engine chooses it */
};

static inline bool lh_run_posts_at(const struct lh_run_settings *settings, enum lh_end end)
{
    return settings->direction != (end == LH_END_CLIENT ? LH_RUN_REVERSE : LH_RUN_FORWARD);
}

struct lh_interval {
    double start_ns, end_ns; /* since the run began */
    double goodput_bps;      /* of the messages that completed in it */
    double rtt_ns;           /* under load */
};

/* Beyond so many, neighbours are merged. */
enum { LH_INTERVALS_MAX = 1024 };

/* The requests that one end posted. Any figure may be unknown. */
struct lh_transfer {
    double goodput_bps; /* in the steady state; on UC, of what arrived */
    double margin_bps;  /* the goodput of a very long run is this close, with 95% confidence */
    bool steady;        /* false if the run was too short for one: the goodput is then of the whole run */
    double elapsed_ns;
    double messages;        /* that completed */
    double loaded_rtt_ns;   /* the median of a spare QP's pings */
    double tail_rtt_ns;     /* their 99th percentile */
    double longest_wait_ns; /* of any QP, for its next completion */
    double cpu_fraction;    /* of one core, for the whole process */
    double busy_fraction;   /* of the time, in which the busiest thread had work and did not wait for any */
    struct lh_interval worst;
    size_t interval_count;
    struct lh_interval *intervals;
    size_t qp_count;
    double *qp_shares; /* each QP's fraction of the messages */

    double arrived_messages; /* as the other end counted, where it can: SEND, UC and verified WRITE */
    double checked_messages, corrupt_messages;
};

/* A setting that could not be as it was asked for. */
struct lh_adjustment {
    const char *option; /* a literal: "depth" */
    enum lh_unit unit;
    double asked, used;
    const char *reason; /* a literal that reads on from "because of" */
};

enum { LH_ADJUSTMENTS_MAX = 12 };

struct lh_adjustments {
    size_t count;
    struct lh_adjustment items[LH_ADJUSTMENTS_MAX];
};

/* Release with lh_run_result_free(), whether the run failed or not. */
struct lh_run_result {
    struct lh_run_settings settings; /* in effect, at both ends */
    struct lh_adjustments adjustments;
    bool started;              /* the QPs were connected; otherwise nothing below is known */
    bool interrupted;          /* the caller ended it early */
    bool unreachable;          /* it failed because nothing got through, or nothing any more */
    bool retries_exceeded;     /* it failed because a QP gave up, though the path still carried packets */
    bool needs_longer_timeout; /* it ended early, since the ACK timer was about to resend what was only queued */
    double setup_ns;
    struct lh_transfer transfers[LH_END_COUNT]; /* by the end that posted */
    struct lh_counters counters[LH_END_COUNT];  /* how far each rose; a count of 0 is unknown */
    struct lh_ece ece[LH_END_COUNT];
};

/* With every figure unknown. */
struct lh_interval lh_interval_blank(void);
struct lh_transfer lh_transfer_blank(void);

void lh_transfer_free(struct lh_transfer *transfer);
void lh_run_result_free(struct lh_run_result *result);

/* The sum over the directions that ran. */
double lh_run_goodput_bps(const struct lh_run_result *result);

/* The end whose transfer stands for the run: the client, unless only the server posted. */
static inline enum lh_end lh_run_main_end(const struct lh_run_settings *settings)
{
    return lh_run_posts_at(settings, LH_END_CLIENT) ? LH_END_CLIENT : LH_END_SERVER;
}

static inline enum lh_end lh_other_end(enum lh_end end)
{
    return end == LH_END_CLIENT ? LH_END_SERVER : LH_END_CLIENT;
}

/* The end that gets the data of the requests that `poster` makes. */
static inline enum lh_end lh_run_data_sink(const struct lh_run_settings *settings, enum lh_end poster)
{
    return settings->workload.op == LH_OP_READ ? poster : lh_other_end(poster);
}
