#include "advisors/mesh/simulated.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/base/numbers.h"
#include "core/engine/bandwidth.h"
#include "core/transport/sim/shared_link.h"

/* Every event costs real time: a round usually lasts for so many of the link's packets, and at most so many events. */
enum { USUAL_PACKETS = 200000, MOST_EVENTS = 8000000, STEPS_PER_REPORT = 4096, NAME_BYTES = 12 };
#define USUAL_MOST_NS (2 * LH_NS_PER_S)
#define LONGEST_NS (60 * LH_NS_PER_S)

struct sim_pair {
    struct lh_pair_run *pair;
    struct lh_session *session;
    struct lh_active_run *run;
};

struct simulated {
    struct lh_mesh_ends ends;
    struct lh_sim_path path;
    size_t count; /* of the pairs that are connected */
    struct sim_pair *pairs;
    struct lh_port **ports; /* their senders' */
    char **names;
    char (*name_texts)[NAME_BYTES];
};

static bool connect_pairs(struct lh_mesh_ends *ends, struct lh_pair_run *pairs, size_t count,
                          const struct lh_progress *progress, struct lh_error *err)
{
    struct simulated *self = (struct simulated *)ends;
    ends->setup_ns = LH_UNKNOWN;
    for (struct lh_pair_run *pair = pairs; pair < pairs + count; pair++) {
        if (!lh_progress_report(progress, LH_UNKNOWN, "connecting"))
            return lh_fail(err, NULL, "interrupted");
        struct lh_sim_path own = lh_sim_path_for_pair(&self->path, pair->from, pair->to);
        struct lh_port *client, *server;
        if (!lh_sim_open(&own, NULL, &client, &server, err))
            return false;
        struct lh_session *session = lh_session_open_pair(client, server, &pair->failure);
        if (!session)
            continue;
        pair->failure = (struct lh_error){0};
        pair->facts = *lh_session_facts(session);
        ends->setup_ns = fmax(ends->setup_ns, (double)lh_port_now_ns(client)); /* each has its own clock, from 0 */
        self->ports[self->count] = client;
        self->pairs[self->count++] = (struct sim_pair){pair, session};
    }
    return true;
}

static void end_run(struct sim_pair *pair, bool going, struct lh_error *err)
{
    if (pair->run && !lh_run_end(pair->run, going, err))
        pair->pair->failure = *err;
    pair->run = NULL;
}

static void step(struct simulated *self, struct lh_sim_shared_link *link, size_t index)
{
    struct sim_pair *pair = &self->pairs[index];
    struct lh_error failure;
    int64_t due_ns;
    bool going = lh_run_step(pair->run, &due_ns, &failure);
    if (going && !lh_run_is_over(pair->run))
        lh_sim_shared_link_sleep(link, index, due_ns);
    else
        end_run(pair, going, &failure);
}

static bool drive(struct simulated *self, struct lh_sim_shared_link *link, int64_t duration_ns,
                  const struct lh_progress *progress, struct lh_error *err)
{
    int64_t start_ns = lh_port_now_ns(self->ports[0]);
    for (size_t index, steps = 0; lh_sim_shared_link_wake(link, &index); steps++) {
        double fraction = (double)(lh_port_now_ns(self->ports[index]) - start_ns) / (double)duration_ns;
        if (steps % STEPS_PER_REPORT == 0 && !lh_progress_report(progress, fmin(fraction, 1), "measuring"))
            return lh_fail(err, NULL, "interrupted");
        step(self, link, index);
    }
    return !lh_sim_shared_link_out_of_memory(link) || lh_fail_memory(err);
}

static bool run_pairs(struct lh_mesh_ends *ends, const struct lh_run_settings *settings, int64_t *skew_ns,
                      const struct lh_progress *progress, struct lh_error *err)
{
    struct simulated *self = (struct simulated *)ends;
    struct lh_sim_shared_link *link = lh_sim_shared_link_open(self->ports, self->count, err);
    if (!link)
        return false;
    *skew_ns = 0;
    for (size_t i = 0; i < self->count; i++) {
        struct sim_pair *pair = &self->pairs[i];
        pair->run = lh_run_begin(pair->session, settings, &pair->pair->run, &pair->pair->failure);
        if (pair->run)
            lh_sim_shared_link_sleep(link, i, lh_port_now_ns(self->ports[i]));
    }
    bool ran = drive(self, link, settings->duration_ns, progress, err);
    for (size_t i = 0; i < self->count; i++)
        end_run(&self->pairs[i], false, err);
    double affordable = MOST_EVENTS / (double)(lh_sim_shared_link_events(link) + 1);
    ends->longest_ns =
        (int64_t)fmin(affordable * (double)(settings->counted.to_ns - settings->counted.from_ns), LONGEST_NS);
    lh_sim_shared_link_close(link);
    return ran;
}

static void disconnect_pairs(struct lh_mesh_ends *ends)
{
    struct simulated *self = (struct simulated *)ends;
    while (self->count > 0)
        lh_session_close(self->pairs[--self->count].session);
}

static void close_ends(struct lh_mesh_ends *ends)
{
    struct simulated *self = (struct simulated *)ends;
    free(self->name_texts);
    free(self->names);
    free(self->ports);
    free(self->pairs);
    free(self);
}

static const struct lh_mesh_ends_ops simulated_ops = {connect_pairs, run_pairs, disconnect_pairs, close_ends};

struct lh_mesh_ends *lh_simulated_ends_open(const struct lh_sim_path *sim_path, struct lh_error *err)
{
    struct simulated *self = calloc(1, sizeof *self);
    if (!self) {
        lh_fail_memory(err);
        return NULL;
    }
    const struct lh_path *path = &sim_path->path;
    uint32_t hosts = lh_path_hosts(path);
    self->path = *sim_path;
    self->pairs = calloc(hosts, sizeof *self->pairs);
    self->ports = calloc(hosts, sizeof(struct lh_port *));
    self->names = calloc(hosts, 2 * sizeof *self->names);
    self->name_texts = calloc(hosts, 2 * sizeof *self->name_texts);
    if (!self->pairs || !self->ports || !self->names || !self->name_texts) {
        close_ends(&self->ends);
        lh_fail_memory(err);
        return NULL;
    }
    for (uint32_t i = 0; i < 2 * hosts; i++) {
        self->names[i] = self->name_texts[i];
        snprintf(self->names[i], NAME_BYTES, "%c%u", i < hosts ? 'a' : 'b', i % hosts + 1);
    }
    double packet_ns = 8e9 * path->mtu / fmin(path->rate_bps, hosts * path->port_bps);
    self->ends = (struct lh_mesh_ends){
        .ops = &simulated_ops,
        .from = {hosts, self->names},
        .to = {hosts, self->names + hosts},
        .simulated = true,
        .usual_ns = (int64_t)fmin(USUAL_PACKETS * packet_ns, USUAL_MOST_NS),

    };
    return &self->ends;
}
