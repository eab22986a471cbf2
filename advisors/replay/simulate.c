#include "advisors/replay/simulate.h"

#include "advisors/diagnosis/diagnosis.h"
#include "advisors/runs/run_evidence.h"
#include "core/base/numbers.h"

enum { LEAST_ROUNDS = 8, ROUNDS = 40, MISHAPS = 400 };

#define AFFORDABLE_PACKETS 2e7

struct gate {
    const struct lh_sim_tap *tap;
    bool open;
};

static void pass_frame(void *context, int64_t time_ns, const uint8_t *bytes, size_t captured_bytes, size_t wire_bytes)
{
    const struct gate *gate = context;
    if (gate->open)
        gate->tap->frame(gate->tap->context, time_ns, bytes, captured_bytes, wire_bytes);
}

static bool open_gate(void *context, struct lh_error *err)
{
    (void)err;
    ((struct gate *)context)->open = true;
    return true;
}

static void tell_path(struct lh_observation *seen, const struct lh_sim_path *sim)
{
    struct lh_path *path = &seen->evidence.path;
    path->rate_bps = sim->path.rate_bps;
    path->ack_every = sim->path.ack_every;
    path->window_packets = sim->path.window_packets ? sim->path.window_packets : LH_WINDOW_MAX;
    path->max_requests = sim->path.max_requests ? sim->path.max_requests : LH_DEPTH_MAX;
    if (sim->reorder > sim->path.loss) /* a NIC's counters take late packets for lost ones */
        seen->evidence.events.reorderings = seen->evidence.events.losses;
}

bool lh_simulate(const struct lh_simulation *simulation, struct lh_simulated *simulated, struct lh_error *err)
{
    struct gate gate = {.tap = simulation->tap};
    struct lh_sim_tap gated = {pass_frame, &gate};
    struct lh_port *client, *server;
    if (!lh_sim_open(&simulation->path, simulation->tap ? &gated : NULL, &client, &server, err))
        return false;
    struct lh_session *session = lh_session_open_pair(client, server, err);
    if (!session)
        return false;

    struct lh_run_observer observer = {.progress = simulation->progress, .ready = open_gate, .context = &gate};
    struct lh_run_result result;
    bool ran = lh_session_run(session, &simulation->settings, &observer, &result, err);
    if (ran) {
        enum lh_end poster = lh_run_main_end(&result.settings);
        struct lh_observation seen = lh_run_observation(lh_session_facts(session), &result, poster);
        if (simulation->path_known)
            tell_path(&seen, &simulation->path);
        struct lh_diagnosis diagnosis = lh_diagnose(&seen);
        *simulated = (struct lh_simulated){diagnosis.evidence, diagnosis.verdict};
        simulated->evidence.device = NULL; /* the name goes with the session */
    }
    lh_run_result_free(&result);
    lh_session_close(session);
    return ran;
}

int64_t lh_simulation_length_ns(const struct lh_sim_path *path, const struct lh_workload *workload, double goodput_bps)
{
    double message_ns = 8e9 * (double)workload->size_bytes / goodput_bps;
    double packet_ns = message_ns / (double)lh_message_packets(workload->size_bytes, path->path.mtu);
    double round_ns = fmax((double)path->path.rtt_ns, message_ns * workload->qps);
    double mishaps = path->path.loss + path->reorder;
    double wanted_ns = fmax(ROUNDS * round_ns, mishaps > 0 ? MISHAPS / mishaps * packet_ns : 0);
    return (int64_t)fmin(fmax(fmin(wanted_ns, AFFORDABLE_PACKETS * packet_ns), LEAST_ROUNDS * round_ns), 86400e9);
}
