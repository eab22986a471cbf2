/* Seeded random paths and workloads for the property tests. A case is small in packets, whatever its rate. */
#pragma once

#include "advisors/replay/simulate.h"
#include "bdp/model.h"
#include "core/base/random.h"

struct trial {
    struct lh_random random;
    char host[256];
    struct lh_simulation simulation;
    struct lh_prediction model; /* of the path without its trouble */
    enum lh_limit trouble;      /* unknown if there is none */
};

/* Which cases to try: `usual` from seed 0, and then the `hard` ones, on which the product was once wrong. For a
 * longer search, LH_TRIALS in the environment gives their number, and LH_FIRST_SEED the first. */
struct seeds {
    uint32_t first, usual, count;
    const uint32_t *hard;
};

struct seeds seeds_of(uint32_t usual, const uint32_t *hard, size_t hard_count);

/* `index` is below `count`. */
uint32_t seed_at(const struct seeds *seeds, uint32_t index);

/* Evenly spread on a logarithmic scale. */
double draw(struct trial *trial, double low, double high);
bool draw_chance(struct trial *trial, double fraction);

/* A lossless path of `least_packets` to `most_packets` a round trip, and a workload. */
struct trial trial_draw(uint64_t seed, double least_packets, double most_packets);

/* Adds to the path's text. */
LH_PRINTF(2, 3) void trial_add(struct trial *trial, const char *format, ...);

/* Adds congestion, pause, loss, reordering or RNR NAKs, from mild to severe. */
void trial_trouble(struct trial *trial, enum lh_limit trouble);

/* Puts a faster port in front of the bottleneck, with a queue that holds all that the workload can send. */
void trial_add_queue(struct trial *trial);

/* Reads the text, asks the model, and chooses the run's length. Call it again after a change. */
void trial_settle(struct trial *trial);

/* Prints the fault, with the command that shows it. Returns 1, to be counted. */
LH_PRINTF(2, 3) uint32_t trial_fault(const struct trial *trial, const char *format, ...);

/* Counts a fault unless the verdict is unknown, or is true of a run that got `goodput_bps`, or has a true candidate. */
uint32_t trial_check_verdict(const struct trial *trial, double goodput_bps, const struct lh_verdict *verdict);

/* Counts a fault if the run fails. */
uint32_t trial_run(const struct trial *trial, struct lh_simulated *simulated);
