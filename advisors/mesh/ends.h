/* The senders and receivers of a mesh. Real hosts and the simulator each implement one table. */
#pragma once

#include "core/engine/session.h"

/* One pair's part in one attempt at a round. */
struct lh_pair_run {
    uint32_t from, to;       /* the indices of its ends */
    struct lh_error failure; /* its cause is empty while all goes well */
    struct lh_session_facts facts;
    struct lh_run_result run;
};

static inline bool lh_pair_run_failed(const struct lh_pair_run *pair)
{
    return pair->failure.cause[0] != '\0';
}

struct lh_mesh_ends;

/* A pair that fails is no failure of these. They fail if they are interrupted, or if this host runs short. */
struct lh_mesh_ends_ops {
    /* Opens the sessions of all the pairs at once, and fills in their facts. It borrows them until disconnect(). */
    bool (*connect)(struct lh_mesh_ends *ends, struct lh_pair_run *pairs, size_t count,
                    const struct lh_progress *progress, struct lh_error *err);
    /*
     * Starts those that have not failed, together. No two starts are more than `*skew_ns` apart. If a pair is lost in
     * mid-run, it may return at once: the others then have no result.
     */
    bool (*run)(struct lh_mesh_ends *ends, const struct lh_run_settings *settings, int64_t *skew_ns,
                const struct lh_progress *progress, struct lh_error *err);
    void (*disconnect)(struct lh_mesh_ends *ends);
    void (*close)(struct lh_mesh_ends *ends);
};

struct lh_mesh_side {
    size_t count;
    char **names;
};

/* An implementation makes this the first member of its own struct. */
struct lh_mesh_ends {
    const struct lh_mesh_ends_ops *ops;
    struct lh_mesh_side from, to;
    bool simulated;
    int64_t usual_ns, longest_ns; /* of a round whose length is open; the latter may change with each run */
    int64_t skew_ns;              /* how far apart to expect the starts; it grows when they were farther */
    double setup_ns;              /* that the slowest pair of the latest round took to connect */
};

/* Accepts NULL. */
static inline void lh_mesh_ends_close(struct lh_mesh_ends *ends)
{
    if (ends)
        ends->ops->close(ends);
}
