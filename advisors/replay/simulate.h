/* One run of the real engine over a simulated path, in this process. */
#pragma once

#include "advisors/findings/evidence.h"
#include "core/engine/session.h"
#include "core/transport/sim/sim.h"

struct lh_simulation {
    struct lh_sim_path path;
    struct lh_run_settings settings;
    const struct lh_sim_tap *tap;       /* hears the run, and not the probes before it; may be NULL */
    const struct lh_progress *progress; /* may be NULL */
    bool path_known; /* the diagnosis is told the path, of which `longhaul bw` knows only what a device tells */
};

struct lh_simulated {
    struct lh_evidence evidence;
    struct lh_verdict verdict;
};

bool lh_simulate(const struct lh_simulation *simulation, struct lh_simulated *simulated, struct lh_error *err);

/* A length of run that gives a steady rate, if that is near `goodput_bps`, and that takes a few seconds at most. */
int64_t lh_simulation_length_ns(const struct lh_sim_path *path, const struct lh_workload *workload, double goodput_bps);
