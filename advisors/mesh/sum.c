#include "advisors/mesh/sum.h"

#include <stdlib.h>
#include <string.h>

#include "advisors/runs/run_evidence.h"
#include "advisors/tune/trial.h"

void lh_pair_clear(struct lh_mesh_pair *pair)
{
    *pair = (struct lh_mesh_pair){.from = pair->from,
                                  .to = pair->to,
                                  .seen = lh_observation_blank(LH_ORIGIN_RUN),
                                  .reverse_bps = LH_UNKNOWN,
                                  .tail_rtt_ns = LH_UNKNOWN,
                                  .longest_wait_ns = LH_UNKNOWN,
                                  .slowest_fraction = LH_UNKNOWN,
                                  .alone_bps = LH_UNKNOWN};
}

bool lh_queue_stands(const struct lh_observation *seen)
{
    return seen->loaded_rtt_ns.low * LH_FULL_SHARE > seen->rtt_ns.high;
}

double lh_wire_bps(const struct lh_observation *seen)
{
    return seen->evidence.goodput_bps * lh_wire_factor(&seen->evidence.path, &seen->evidence.workload);
}

/* A pair that counts, and whether other pairs run over its ports. */
struct term {
    struct lh_mesh_pair *pair;
    struct lh_pair_run *run;
    bool shares_port[LH_END_COUNT], first_on_port[LH_END_COUNT];
};

/* Two names may lead to one port, so only its address tells. Simulated pairs all have the same, and share none. */
static int compare_ports(const void *first, const void *second, void *end)
{
    const struct lh_pair_run *a = ((const struct term *)first)->run, *b = ((const struct term *)second)->run;
    if (a->facts.simulated)
        return (a > b) - (a < b);
    const struct lh_port_address *x = &a->facts.ends[*(enum lh_end *)end].port.address;
    const struct lh_port_address *y = &b->facts.ends[*(enum lh_end *)end].port.address;
    return memcmp(x->gid, y->gid, sizeof x->gid);
}

static void find_shared_ports(struct term *terms, size_t count)
{
    for (enum lh_end end = 0; end < LH_END_COUNT; end++) {
        qsort_r(terms, count, sizeof *terms, compare_ports, &end);
        for (size_t i = 0; i < count; i++) {
            terms[i].first_on_port[end] = i == 0 || compare_ports(&terms[i - 1], &terms[i], &end) != 0;
            if (!terms[i].first_on_port[end])
                terms[i - 1].shares_port[end] = terms[i].shares_port[end] = true;
        }
    }
}

/* fmax() passes over what is unknown, so the sum is unknown only if both are. */
static void add_known(double *sum, double term)
{
    *sum = lh_known(*sum + term) ? *sum + term : fmax(*sum, term);
}

static void add_events(struct lh_events *sum, const struct lh_events *events)
{
    add_known(&sum->data_packets, events->data_packets);
    add_known(&sum->losses, events->losses);
    add_known(&sum->timeouts, events->timeouts);
    add_known(&sum->reorderings, events->reorderings);
    add_known(&sum->early_resends, events->early_resends);
    add_known(&sum->adaptive_resends, events->adaptive_resends);
    add_known(&sum->rnr_naks, events->rnr_naks);
    add_known(&sum->ecn_marks, events->ecn_marks);
    add_known(&sum->cnps, events->cnps);
    add_known(&sum->pause_frames, events->pause_frames);
}

/* A pair that completed nothing, or whose QPs gave up, had no rate for the rest of the time that counts. */
static void spread_over_counted_time(struct lh_run_result *run, enum lh_end poster)
{
    struct lh_transfer *transfer = &run->transfers[poster];
    struct lh_run_span span = run->settings.counted;
    double share = (transfer->elapsed_ns - (double)span.from_ns) / (double)(span.to_ns - span.from_ns);
    transfer->goodput_bps = fmax(transfer->goodput_bps * fmin(share, 1), 0);
}

/* A port's counters go into the sum once, and are no pair's own if several pairs run over it. */
static void observe(const struct term *term, enum lh_end poster, struct lh_events *sum)
{
    struct lh_mesh_pair *pair = term->pair;
    struct lh_run_result *run = &term->run->run;
    enum lh_end peer = lh_other_end(poster);
    spread_over_counted_time(run, poster);
    if (term->shares_port[peer])
        run->counters[peer].count = 0;
    if (!term->first_on_port[poster])
        run->counters[poster].count = 0;
    pair->seen = lh_run_observation(&pair->facts, run, poster);
    add_events(sum, &pair->seen.evidence.events);
    if (term->shares_port[poster]) {
        run->counters[poster].count = 0;
        pair->seen = lh_run_observation(&pair->facts, run, poster);
    }
    pair->seen.evidence.device = NULL;
    if (run->settings.direction == LH_RUN_BOTH) {
        spread_over_counted_time(run, peer);
        pair->reverse_bps = run->transfers[peer].goodput_bps;
    }
    for (const struct lh_transfer *transfer = run->transfers; transfer < run->transfers + LH_END_COUNT; transfer++) {
        pair->tail_rtt_ns = fmax(pair->tail_rtt_ns, transfer->tail_rtt_ns);
        pair->longest_wait_ns = fmax(pair->longest_wait_ns, transfer->longest_wait_ns);
        pair->slowest_fraction = fmin(pair->slowest_fraction, transfer->worst.goodput_bps / transfer->goodput_bps);
    }
}

/* The same for the server's requests in a run both ways, before observe() clears any counters. */
static void add_reverse_events(const struct term *term, struct lh_events *sum)
{
    struct lh_run_result run = term->run->run;
    if (term->shares_port[LH_END_CLIENT])
        run.counters[LH_END_CLIENT].count = 0;
    if (!term->first_on_port[LH_END_SERVER])
        run.counters[LH_END_SERVER].count = 0;
    struct lh_evidence seen = lh_run_evidence(&term->pair->facts, &run, LH_END_SERVER);
    add_events(sum, &seen.events);
}

static int compare_goodputs(const void *first, const void *second)
{
    double a = ((const struct term *)first)->pair->seen.evidence.goodput_bps;
    double b = ((const struct term *)second)->pair->seen.evidence.goodput_bps;
    return (a > b) - (a < b);
}

/* What the ports or the buses of the narrower side carry together. */
static void add_capacities(const struct term *terms, size_t count, struct lh_evidence *sum)
{
    double ports_bps[LH_END_COUNT] = {0}, buses_bps[LH_END_COUNT] = {0};
    for (const struct term *term = terms; term < terms + count; term++)
        for (enum lh_end end = 0; end < LH_END_COUNT; end++)
            if (term->first_on_port[end]) {
                ports_bps[end] += lh_unless_zero(term->pair->facts.ends[end].port.rate_bps);
                buses_bps[end] += term->pair->facts.ends[end].host.pcie_goodput_bps;
            }
    sum->port_rate_bps = fmin(ports_bps[LH_END_CLIENT], ports_bps[LH_END_SERVER]);
    sum->pcie_goodput_bps = fmin(buses_bps[LH_END_CLIENT], buses_bps[LH_END_SERVER]);
}

/* The path and the settings are those of the median pair. */
static void add_up(struct lh_mesh_round *round, const struct term *terms, enum lh_end poster,
                   const struct lh_events *events)
{
    const struct lh_observation *median = &round->median->seen;
    struct lh_evidence sum = median->evidence;
    sum.events = *events;
    sum.path.loss = fmin(fmax(events->losses / lh_unless_zero(events->data_packets), 0), 1);
    sum.rate_limit_bps *= (double)round->counted;
    sum.workload.qps = 0;
    sum.goodput_bps = round->margin_bps = round->reverse_bps = 0;
    add_capacities(terms, round->counted, &sum);
    for (const struct term *term = terms; term < terms + round->counted; term++) {
        const struct lh_evidence *own = &term->pair->seen.evidence;
        double margin_bps = term->run->run.transfers[poster].margin_bps;
        sum.workload.qps += own->workload.qps;
        sum.goodput_bps += own->goodput_bps;
        round->margin_bps = hypot(round->margin_bps, lh_known(margin_bps) ? margin_bps : own->goodput_bps);
        round->reverse_bps += term->pair->reverse_bps;
    }
    round->seen = lh_observation_of(&sum, LH_METER_ERROR);
    round->seen.goodput_bps =
        lh_range_around(sum.goodput_bps, fmin(fmax(round->margin_bps / sum.goodput_bps, LH_METER_ERROR), 1));
    round->seen.counted_ns = median->counted_ns;
    round->seen.obstacle = events->losses > 0 && sum.goodput_bps > 0 ? NULL : median->obstacle;
    memcpy(round->seen.time_share, median->time_share, sizeof median->time_share);
}

static size_t take_runs(struct lh_mesh_round *round, struct lh_pair_run *runs, size_t count, struct term *terms)
{
    size_t counted = 0;
    struct lh_pair_run *run = runs;
    for (struct lh_mesh_pair *pair = round->pairs; pair < round->pairs + round->count && run < runs + count; pair++) {
        if (pair->from != run->from || pair->to != run->to)
            continue;
        lh_pair_clear(pair);
        pair->failure = run->failure;
        pair->facts = run->facts;
        pair->counted = run->run.started && (!lh_pair_run_failed(run) || run->run.retries_exceeded);
        pair->seen.unanswered = run->run.started && run->run.unreachable;
        if (pair->counted)
            terms[counted++] = (struct term){pair, run};
        run++;
    }
    return counted;
}

bool lh_round_sum(struct lh_mesh_round *round, struct lh_pair_run *runs, size_t count, struct lh_error *err)
{
    struct term *terms = calloc(LH_MAX(count, 1), sizeof *terms);
    if (!terms)
        return lh_fail_memory(err);
    size_t counted = take_runs(round, runs, count, terms);
    *round = (struct lh_mesh_round){round->count,
                                    counted,
                                    round->pairs,
                                    .seen = lh_observation_blank(LH_ORIGIN_RUN),
                                    .margin_bps = LH_UNKNOWN,
                                    .reverse_bps = LH_UNKNOWN};
    round->reverse_events = round->seen.evidence.events;
    if (counted > 0) {
        round->settings = terms[0].run->run.settings;
        round->adjustments = terms[0].run->run.adjustments;
        enum lh_end poster = lh_run_main_end(&round->settings);
        struct lh_events events = round->seen.evidence.events;
        find_shared_ports(terms, counted);
        for (size_t i = 0; i < counted && round->settings.direction == LH_RUN_BOTH; i++)
            add_reverse_events(&terms[i], &round->reverse_events);
        for (size_t i = 0; i < counted; i++)
            observe(&terms[i], poster, &events);
        qsort(terms, counted, sizeof *terms, compare_goodputs);
        round->slowest = terms[0].pair;
        round->median = terms[counted / 2].pair;
        round->upper_quartile = terms[3 * counted / 4].pair;
        round->fastest = terms[counted - 1].pair;
        add_up(round, terms, poster, &events);
    }
    free(terms);
    return true;
}
