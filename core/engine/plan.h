/* A run's settings, made to fit both devices and the path, with all else that the two ends must agree on. */
#pragma once

#include "core/engine/session.h"

enum {
    LH_PING_BYTES = 16,
    LH_PROBE_QPS = 15,
    LH_PATTERN_SHIFTS = 251, /* a verified message starts so many different places into the pattern */
};

struct lh_run_plan {
    struct lh_run_settings settings; /* with nothing left to choose */
    struct lh_marking marking;
    int64_t rtt_ns;
    int64_t most_ns;             /* the run ends by then, whatever it has measured */
    bool duration_was_chosen;    /* by the engine, which may then stop sooner or later */
    bool ack_timeout_was_chosen; /* by the engine, which may then start again with a longer one */
    bool is_probe;               /* the client drives the QPs itself, with a few messages at a time */
    bool probes_path;            /* for the session's facts, and not for a result */
    uint32_t stride;             /* messages for each completion */
    uint32_t read_depth;         /* of the QPs, whatever the operation */
    uint32_t receive_depth;      /* 0 if no message takes a receive */
};

/* Lowers what it must and notes that in `adjustments`. Fails for settings that cannot be had in any form. */
bool lh_run_plan_make(const struct lh_session_facts *facts, const struct lh_run_settings *asked,
                      struct lh_run_plan *plan, struct lh_adjustments *adjustments, struct lh_error *err);

/* For a plan that a peer made: whether it is sound, and within this port's limits and these caps. */
bool lh_run_plan_check(const struct lh_run_plan *plan, const struct lh_port_facts *port, const struct lh_caps *caps,
                       struct lh_error *err);

/* About how much one end pins. */
double lh_run_plan_memory_bytes(const struct lh_run_plan *plan, enum lh_end end);

/* The most messages that all its QPs can have in flight. */
uint64_t lh_run_plan_most_in_flight(const struct lh_run_plan *plan);

/* How long nothing at all may complete before the path counts as dead. */
int64_t lh_run_plan_patience_ns(const struct lh_run_plan *plan);

/* How much longer a batch may take: as long as on a very slow link, or with a very small window. */
double lh_run_plan_slowest_batch_ns(const struct lh_run_plan *plan, int64_t rtt_ns);

/* A worker is one thread's share of the QPs, in one group. Worker 0 has a spare QP behind them, for pings. */
struct lh_worker_layout {
    uint32_t first_qp, qps;
    uint64_t slot_bytes; /* a message, rounded up to a cache line */
    uint64_t slots;      /* QPs share them, unless the run is verified: then each message in flight has its own */
    uint64_t slots_at;   /* the pattern comes before them */
    uint64_t ping_at;
    struct lh_group_settings group;
};

struct lh_worker_layout lh_worker_layout(const struct lh_run_plan *plan, enum lh_end end, uint32_t worker);

/* The length of a run that is given none, before it is drawn out until its rate is steady. */
int64_t lh_run_usual_duration_ns(const struct lh_session_facts *facts);
