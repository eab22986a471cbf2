/* An acceptance test of many pairs at once. Its rates are those of all pairs together, as the mean of the rounds. */
#include <stdlib.h>

#include "advisors/mesh/mesh_findings.h"
#include "advisors/mesh/suspects.h"
#include "core/base/numbers.h"
#include "core/engine/plan.h"
#include "tools/accept/link.h"
#include "tools/cli/document.h"
#include "tools/mesh/mesh.h"

/* A pair pings about four times in five round trips, and a 99th percentile takes 100 samples. */
enum { PINGING_ROUND_TRIPS = 130 };

struct mesh {
    struct lh_accept_link link;
    struct lh_site site;
    double link_bps; /* if the user gave it */
    size_t rounds;
    size_t slow_pairs[LH_ACCEPT_STEPS]; /* in the latest run of each */
    json_t *pairs;                      /* with the tuned settings, forward */
};

#define EACH_ROUND(round, result)                                                                                      \
    for (const struct lh_mesh_round *(round) = (result)->rounds; (round) < (result)->rounds + (result)->round_count;   \
         (round)++)
#define EACH_PAIR(pair, round)                                                                                         \
    for (const struct lh_mesh_pair *(pair) = (round)->pairs; (pair) < (round)->pairs + (round)->count; (pair)++)

/* Gives whether more pairs failed than in any run before. */
static bool note_pairs(struct mesh *mesh, const struct lh_mesh_result *result, bool at_full_rate)
{
    struct lh_accept_measured *measured = &mesh->link.measured;
    const struct lh_mesh_ends *ends = mesh->site.ends;
    size_t pairs = 0, failed = 0, failed_before = measured->failed_pairs;
    EACH_ROUND (round, result) {
        EACH_PAIR (pair, round) {
            pairs++;
            failed += pair->failure.cause[0] != '\0';
            if (pair->counted)
                lh_accept_note_pair(measured, &pair->facts,
                                    (const char *[]){ends->from.names[pair->from], ends->to.names[pair->to]},
                                    at_full_rate ? pair->seen.evidence.goodput_bps : 0, &mesh->link.call->findings);
        }
    }
    mesh->rounds = LH_MAX(mesh->rounds, result->round_count);
    measured->pairs = LH_MAX(measured->pairs, pairs);
    measured->failed_pairs = LH_MAX(failed_before, failed);
    return failed > failed_before;
}

static bool run_mesh(struct mesh *mesh, struct lh_mesh_task task, struct lh_mesh_result *result, struct lh_error *err)
{
    task.pattern = mesh->site.pattern;
    task.link_bps = mesh->link_bps;
    return lh_mesh_run(mesh->site.ends, &task, mesh->link.call->progress, result, err);
}

/* The pings that go with any run, beside next to no load. The first run tells how long the second must be. */
static bool ping(struct lh_accept_link *link, const struct lh_run_settings *start, struct lh_error *err)
{
    struct mesh *mesh = (struct mesh *)link;
    struct lh_accept_measured *measured = &link->measured;
    struct lh_mesh_task task = {.run = *start};
    task.run.workload = (struct lh_workload){.op = LH_OP_WRITE, .size_bytes = LH_PING_BYTES, .depth = 1, .qps = 1};
    task.run.threads = 1;
    struct lh_mesh_result result;
    bool ran = run_mesh(mesh, task, &result, err);
    if (ran && !result.interrupted) {
        task.run.duration_ns = PINGING_ROUND_TRIPS * result.main->slowest->facts.rtt_ns;
        if ((double)task.run.duration_ns > result.main->counted_ns) {
            lh_mesh_result_free(&result);
            ran = run_mesh(mesh, task, &result, err);
        }
    }
    EACH_ROUND (round, &result) {
        EACH_PAIR (pair, round) {
            measured->rtt_ns = fmax(measured->rtt_ns, pair->seen.evidence.loaded_rtt_ns);
            measured->tail_rtt_ns = fmax(measured->tail_rtt_ns, pair->tail_rtt_ns);
        }
    }
    note_pairs(mesh, &result, false);
    link->connected = ran;
    lh_mesh_result_free(&result);
    return ran;
}

static bool tune(struct lh_accept_link *link, struct lh_run_settings *settings, struct lh_error *err)
{
    struct mesh *mesh = (struct mesh *)link;
    struct lh_mesh_task task = {
        .run = *settings, .tune = true, .hold_size = lh_call_given(link->call, "size"), .investigate = true};
    struct lh_mesh_result result;
    bool tuned = run_mesh(mesh, task, &result, err);
    if (tuned) {
        const struct lh_evidence *sum = &result.main->seen.evidence;
        struct lh_path path = sum->path;
        path.rate_bps = result.tuning.link_bps > 0 ? result.tuning.link_bps : fmax(sum->port_rate_bps, 0);
        link->measured.rate_limit_bps = lh_unless_zero(settings->rate_limit_bps) * (double)result.main->counted;
        bool reached_limit = sum->goodput_bps >= LH_FULL_SHARE * link->measured.rate_limit_bps;
        lh_accept_note_link(&link->measured, &path, result.tuning.link_bps > 0 && !reached_limit);
        *settings = result.task.run;
        note_pairs(mesh, &result, true);
        lh_mesh_findings(mesh->site.ends, &result, mesh->site.command, &link->call->findings);
    }
    if (tuned && settings->direction == LH_RUN_FORWARD) {
        json_t *document = lh_json_mesh(&mesh->site, &result);
        json_decref(mesh->pairs);
        mesh->pairs = json_incref(json_object_get(document, "pairs"));
        json_decref(document);
    }
    lh_mesh_result_free(&result);
    return tuned;
}

static void add_direction(struct lh_accept_direction *sum, double goodput_bps, double rtt_ns,
                          const struct lh_events *events)
{
    sum->goodput_bps = fmax(sum->goodput_bps, 0) + fmax(goodput_bps, 0);
    sum->loaded_rtt_ns = fmax(sum->loaded_rtt_ns, rtt_ns);
    if (lh_known(events->losses + events->data_packets)) {
        sum->losses = fmax(sum->losses, 0) + events->losses;
        sum->data_packets = fmax(sum->data_packets, 0) + events->data_packets;
    }
}

static void add_round(struct lh_accept_run *run, const struct lh_mesh_round *round, double share)
{
    const struct lh_evidence *sum = &round->seen.evidence;
    add_direction(&run->directions[lh_run_main_end(&run->settings)], share * sum->goodput_bps, sum->loaded_rtt_ns,
                  &sum->events);
    if (run->settings.direction == LH_RUN_BOTH)
        add_direction(&run->directions[LH_END_SERVER], share * round->reverse_bps, LH_UNKNOWN, &round->reverse_events);
    run->elapsed_ns = fmax(run->elapsed_ns, 0) + round->counted_ns;
    EACH_PAIR (pair, round) {
        run->slowest_fraction = fmin(run->slowest_fraction, pair->slowest_fraction > 1 ? 1 : pair->slowest_fraction);
        run->longest_wait_ns = fmax(run->longest_wait_ns, pair->longest_wait_ns);
    }
}

static size_t count_slow_pairs(const struct lh_mesh_result *result)
{
    size_t count = 0;
    EACH_ROUND (round, result)
        EACH_PAIR (pair, round)
            count += pair->counted && lh_is_slow_pair(pair, round);
    return count;
}

static bool run(struct lh_accept_link *link, enum lh_accept_step step, const struct lh_run_settings *settings,
                struct lh_accept_run *run, struct lh_error *err)
{
    struct mesh *mesh = (struct mesh *)link;
    struct lh_mesh_task task = {.run = *settings};
    task.run.duration_ns = (int64_t)lh_divide_up((uint64_t)settings->duration_ns, mesh->rounds);
    struct lh_mesh_result result;
    bool ran = run_mesh(mesh, task, &result, err);
    if (ran) {
        run->settings = result.main->settings;
        run->senders = result.main->counted;
        EACH_ROUND (round, &result)
            add_round(run, round, 1 / (double)result.round_count);
        mesh->slow_pairs[step] = count_slow_pairs(&result);
        if (note_pairs(mesh, &result, true))
            lh_mesh_findings(mesh->site.ends, &result, mesh->site.command, &link->call->findings);
    }
    lh_mesh_result_free(&result);
    return ran;
}

static json_t *finish(struct lh_accept_link *link)
{
    struct mesh *mesh = (struct mesh *)link;
    link->measured.slow_pairs = LH_MAX(mesh->slow_pairs[LH_ACCEPT_FORWARD], mesh->slow_pairs[LH_ACCEPT_REVERSE]);
    return LH_JSON_OBJECT(
        {"host", lh_json_text(mesh->site.name)}, {"simulated", json_boolean(mesh->site.ends->simulated)},
        {"pattern", json_string(lh_mesh_pattern_names[mesh->site.pattern])}, {"pairs", json_incref(mesh->pairs)});
}

static void close_mesh(struct lh_accept_link *link)
{
    struct mesh *mesh = (struct mesh *)link;
    lh_site_close(&mesh->site);
    json_decref(mesh->pairs);
    free(mesh);
}

static const struct lh_accept_link_ops ops = {ping, tune, run, finish, close_mesh};

enum lh_exit lh_accept_open_mesh(struct lh_accept_link **link, struct lh_call *call,
                                 const struct lh_site_settings *site, const struct lh_connection_settings *connection,
                                 double link_bps, struct lh_error *err)
{
    struct mesh *mesh = calloc(1, sizeof *mesh);
    *link = (struct lh_accept_link *)mesh;
    if (!mesh) {
        lh_fail_memory(err);
        return LH_EXIT_FAILED;
    }
    *mesh = (struct mesh){.link = {&ops, call}, .link_bps = link_bps, .rounds = 1, .pairs = json_array()};
    lh_accept_measured_clear(&mesh->link.measured);
    return lh_site_open(&mesh->site, call, site, connection, err);
}
