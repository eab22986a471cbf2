#include "core/transport/sim/shared_link.h"

#include <stdlib.h>

#include "core/base/numbers.h"
#include "core/transport/sim/network.h"

struct lh_sim_shared_link {
    struct lh_sim_bottleneck bottlenecks[2][LH_SIM_MEMBERS_MAX];
    struct lh_sim_agenda agenda; /* an entry for each pair that sleeps, at its next event; `source_qpn` is the pair */
    bool out_of_memory;
    size_t count;
    struct pair {
        struct lh_sim_network *network;
        int64_t until_ps;
    } pairs[];
};

struct lh_sim_path lh_sim_path_for_pair(const struct lh_sim_path *sim_path, uint32_t sender, uint32_t receiver)
{
    struct lh_sim_path own = *sim_path;
    uint32_t members = LH_MAX(sim_path->members, 1);
    own.path.rate_bps /= members;
    own.path.other_bps /= members;
    own.path.queue_bytes /= members;
    if (sender + 1 == sim_path->slow_host)
        own.path.port_bps = sim_path->slow_port_bps;
    own.seed = lh_random_next(&(struct lh_random){sim_path->seed}) + ((uint64_t)sender << 32 | receiver);
    return own;
}

struct lh_sim_shared_link *lh_sim_shared_link_open(struct lh_port *const *ports, size_t count, struct lh_error *err)
{
    struct lh_sim_shared_link *link = calloc(1, sizeof *link + count * sizeof link->pairs[0]);
    if (!link) {
        lh_fail_memory(err);
        return NULL;
    }
    int64_t now_ps = 0;
    for (link->count = 0; link->count < count; link->count++) {
        struct lh_sim_network *network = ((struct lh_sim_nic *)ports[link->count])->network;
        link->pairs[link->count].network = network;
        now_ps = LH_MAX(now_ps, network->now_ps);
    }
    for (size_t i = 0; i < count; i++) {
        struct lh_sim_network *network = link->pairs[i].network;
        network->now_ps = now_ps;
        network->events = 0;
        for (size_t end = 0; end < LH_COUNT_OF(network->nics); end++)
            network->nics[end].shared = link->bottlenecks[end];
    }
    return link;
}

void lh_sim_shared_link_close(struct lh_sim_shared_link *link)
{
    if (!link)
        return;
    for (size_t i = 0; i < link->count; i++)
        link->pairs[i].network->nics[0].shared = link->pairs[i].network->nics[1].shared = NULL;
    lh_sim_agenda_free(&link->agenda);
    free(link);
}

static void line_up(struct lh_sim_shared_link *link, size_t index)
{
    const struct pair *pair = &link->pairs[index];
    int64_t next_ps = lh_sim_network_next_ps(pair->network);
    link->out_of_memory |= !lh_sim_agenda_add(&link->agenda, LH_MIN(next_ps, pair->until_ps), LH_SIM_RESUME,
                                              &(struct lh_sim_sighting){.source_qpn = (uint32_t)index});
}

void lh_sim_shared_link_sleep(struct lh_sim_shared_link *link, size_t pair, int64_t until_ns)
{
    link->pairs[pair].until_ps = LH_MIN(until_ns, LH_SIM_END_PS / LH_SIM_PS_PER_NS) * LH_SIM_PS_PER_NS;
    line_up(link, pair);
}

bool lh_sim_shared_link_wake(struct lh_sim_shared_link *link, size_t *pair)
{
    while (link->agenda.count > 0 && !link->out_of_memory) {
        *pair = lh_sim_agenda_take(&link->agenda).about.source_qpn;
        const struct pair *next = &link->pairs[*pair];
        lh_sim_network_run(next->network, LH_MIN(next->until_ps, lh_sim_agenda_next_ps(&link->agenda)));
        link->out_of_memory = next->network->out_of_memory;
        if (next->network->completed || next->network->now_ps >= next->until_ps)
            return true;
        line_up(link, *pair);
    }
    return false;
}

uint64_t lh_sim_shared_link_events(const struct lh_sim_shared_link *link)
{
    uint64_t events = 0;
    for (size_t i = 0; i < link->count; i++)
        events += link->pairs[i].network->events;
    return events;
}

bool lh_sim_shared_link_out_of_memory(const struct lh_sim_shared_link *link)
{
    return link->out_of_memory;
}
