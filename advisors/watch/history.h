/* Sums up the timed requests of one QP, in memory that does not grow with their number. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A struct lh_timing, copied out of the shared memory. */
struct lh_timed_request {
    uint64_t number, counts, bytes;
    int64_t posted_ns, completed_ns, gap_ns, busy_ns;
    uint32_t outstanding, waits_when_posted, waits_when_completed;
};

/* Running totals at one completion. Where requests pass untimed, a timed one stands for them too. */
struct lh_totals {
    double time_ns, posting_ns; /* from the first post to this completion, and to its post */
    double bytes, requests, signalled;
    double looks, idle_looks; /* of the reader, and those at which nothing was outstanding */

    double sampled;       /* the signalled requests that the sums below stand for; fewer if timings were overwritten */
    double completion_ns; /* from each post to its completion */
    double awaited_ns;    /* of that, for the requests that the program waited for */
    double gap_ns;        /* between posts */
    /* Of gap_ns: what lay before a request that then waited behind no other. */
    double unqueued_gap_ns;
    /* Of gap_ns: the program's own time before such a request, and before one that may have been such. */
    double busy_ns, maybe_busy_ns;
    double burst_bytes, burst_ns; /* between completions that came much less than a round trip apart */

    double most_outstanding; /* not a total: the most requests since the checkpoint before */
};

enum { LH_CHECKPOINTS = 48 };

/* Zero it, and set `start_ns`, to start. */
struct lh_history {
    int64_t start_ns;
    struct lh_timed_request last;
    struct lh_totals totals;
    double shortest_ns, longest_wait_ns;

    /* Posts that raised the number outstanding above any before, and so waited for no completion. */
    uint32_t most_outstanding;
    double free_posts, free_gap_ns;

    /* Where the QP last started from idle, and the most that ever completed soon after such a start, with its time. */
    double flight_start_ns, flight_start_bytes;
    double flight_bytes, flight_ns;

    size_t checkpoint_count;
    uint64_t stride, since_checkpoint; /* in timed requests */
    struct lh_totals checkpoints[LH_CHECKPOINTS];
};

/* In the order of their numbers, of which some may be missing. */
void lh_history_add(struct lh_history *history, const struct lh_timed_request *request);

/* The stretch in which the QP moved most of its data, without its start and its end. */
struct lh_stretch {
    struct lh_totals rise; /* `most_outstanding` is the usual ceiling */
    double ripple_ns;      /* how far apart completions strayed from an even pace */
};

/* There must have been a request. */
struct lh_stretch lh_history_stretch(const struct lh_history *history);
