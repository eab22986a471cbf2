#include "core/engine/reservations.h"

#include <string.h>

#include "core/base/numbers.h"

/* A few packets at a time. Their QPs and their rate count against no cap, so a client can always measure the path. */
static bool is_small_probe(const struct lh_run_plan *plan)
{
    const struct lh_workload *workload = &plan->settings.workload;
    return plan->is_probe && workload->qps <= LH_PROBE_QPS && workload->depth <= 2 &&
           workload->size_bytes <= LH_MTU_MAX;
}

struct lh_reservation lh_reservation_of(const struct lh_run_plan *plan, const struct lh_port_facts *port,
                                        const struct lh_port_address *client)
{
    const struct lh_run_settings *settings = &plan->settings;
    struct lh_reservation run = {
        .memory_bytes = lh_run_plan_memory_bytes(plan, LH_END_SERVER), .port = port, .client = client};
    if (is_small_probe(plan))
        return run;
    run.qps = settings->workload.qps;
    for (enum lh_end poster = 0; poster < LH_END_COUNT; poster++) {
        double *rate_bps = lh_run_data_sink(settings, poster) == LH_END_SERVER ? &run.inbound_bps : &run.outbound_bps;
        *rate_bps = lh_run_posts_at(settings, poster) ? settings->rate_limit_bps : 0;
    }
    return run;
}

static bool fits(double wanted, double taken, double cap, enum lh_unit unit, const char *cap_option, const char *remedy,
                 struct lh_error *err)
{
    if (cap == 0 || wanted == 0 || taken + wanted <= cap)
        return true;
    lh_error_set(err, NULL, "the run needs %s, and other clients leave %s of the server's %s %s",
                 lh_format(wanted, unit).text, lh_format(fmax(cap - taken, 0), unit).text, cap_option,
                 lh_format(cap, unit).text);
    lh_error_advise(err, "%s, or try again when their runs are over", remedy);
    return false;
}

static bool fits_beside_others(const struct lh_reservations *all, const struct lh_reservation *run,
                               const struct lh_caps *caps, struct lh_error *err)
{
    struct lh_reservation taken = {0};
    const struct lh_reservation *other;
    LIST_FOREACH (other, &all->held, link) {
        taken.memory_bytes += other->memory_bytes;
        taken.qps += other->qps;
        taken.inbound_bps += other->inbound_bps;
        taken.outbound_bps += other->outbound_bps;
    }
    const char *slower = "give a lower --rate-limit";
    return fits(run->memory_bytes, taken.memory_bytes, (double)caps->memory_bytes, LH_UNIT_BYTES, "--max-memory",
                "lower --size, --depth, --qps or --threads", err) &&
           fits(run->qps, taken.qps, caps->qps, LH_UNIT_COUNT, "--max-qps", "lower --qps", err) &&
           fits(run->inbound_bps, taken.inbound_bps, caps->rate_bps, LH_UNIT_BPS, "--max-rate", slower, err) &&
           fits(run->outbound_bps, taken.outbound_bps, caps->rate_bps, LH_UNIT_BPS, "--max-rate", slower, err);
}

static void note_overlap(struct lh_reservation *run, const struct lh_reservation *other, uint32_t other_clients)
{
    struct lh_sharing *sharing = &run->sharing;
    sharing->other_clients = LH_MAX(sharing->other_clients, other_clients);
    sharing->server_port |= run->port->port == other->port->port && strcmp(run->port->device, other->port->device) == 0;
    sharing->client_port |= memcmp(run->client->gid, other->client->gid, sizeof(run->client->gid)) == 0;
}

static void hold(struct lh_reservations *all, struct lh_reservation *run)
{
    uint32_t others = 0;
    struct lh_reservation *other;
    LIST_FOREACH (other, &all->held, link)
        others++;
    LIST_FOREACH (other, &all->held, link) {
        note_overlap(run, other, others);
        note_overlap(other, run, others);
    }
    LIST_INSERT_HEAD(&all->held, run, link);
}

bool lh_reservations_add(struct lh_reservations *all, struct lh_reservation *run, const struct lh_caps *caps,
                         struct lh_error *err)
{
    pthread_mutex_lock(&all->lock);
    run->held = fits_beside_others(all, run, caps, err);
    if (run->held)
        hold(all, run);
    pthread_mutex_unlock(&all->lock);
    return run->held;
}

struct lh_sharing lh_reservations_remove(struct lh_reservations *all, struct lh_reservation *run)
{
    if (!run->held)
        return (struct lh_sharing){0};
    pthread_mutex_lock(&all->lock);
    LIST_REMOVE(run, link);
    pthread_mutex_unlock(&all->lock);
    run->held = false;
    return run->sharing;
}
