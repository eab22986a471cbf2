#include "advisors/accept/measured.h"

#include <string.h>

#include "advisors/doctor/quick.h"
#include "core/base/append.h"
#include "core/base/numbers.h"

struct lh_accept_run lh_accept_run_blank(void)
{
    const struct lh_accept_direction unknown = {LH_UNKNOWN, LH_UNKNOWN, LH_UNKNOWN, LH_UNKNOWN};
    return (struct lh_accept_run){.directions = {unknown, unknown},
                                  .senders = 1,
                                  .elapsed_ns = LH_UNKNOWN,
                                  .slowest_fraction = LH_UNKNOWN,
                                  .longest_wait_ns = LH_UNKNOWN};
}

void lh_accept_measured_clear(struct lh_accept_measured *measured)
{
    *measured =
        (struct lh_accept_measured){.rtt_ns = LH_UNKNOWN, .tail_rtt_ns = LH_UNKNOWN, .rate_limit_bps = LH_UNKNOWN};
    for (enum lh_accept_step step = 0; step < LH_ACCEPT_STEPS; step++)
        measured->runs[step] = lh_accept_run_blank();
}

struct lh_accept_direction lh_accept_direction_of(const struct lh_evidence *seen)
{
    return (struct lh_accept_direction){seen->goodput_bps, seen->loaded_rtt_ns, seen->events.losses,
                                        seen->events.data_packets};
}

double lh_accept_goodput_bps(const struct lh_accept_run *run)
{
    double least_bps = INFINITY;
    for (enum lh_end end = 0; end < LH_END_COUNT; end++) {
        if (!lh_run_posts_at(&run->settings, end))
            continue;
        if (!lh_known(run->directions[end].goodput_bps))
            return LH_UNKNOWN;
        least_bps = fmin(least_bps, run->directions[end].goodput_bps);
    }
    return least_bps;
}

void lh_accept_note_link(struct lh_accept_measured *measured, const struct lh_path *path, bool timed)
{
    if (timed == measured->link_was_timed ? path->rate_bps < measured->path.rate_bps : !timed)
        return;
    measured->path = *path;
    measured->link_was_timed = timed;
}

static void note_host(struct lh_accept_measured *measured, const struct lh_host_facts *host, const char *name,
                      const struct lh_host_need *need, struct lh_findings *findings)
{
    struct lh_findings own = {0};
    lh_doctor_quick(host, name, need, &own);
    for (size_t i = 0; i < own.count; i++)
        if (own.items[i]->severity >= LH_SEVERITY_WARNING && !strstr(measured->host_faults, own.items[i]->id))
            lh_append(measured->host_faults, sizeof measured->host_faults, "%s%s", measured->host_faults[0] ? ", " : "",
                      own.items[i]->id);
    if (lh_findings_find(&own, "memlock") && !lh_findings_find(findings, "memlock"))
        lh_doctor_memlock(host->memlock_bytes, lh_doctor_in_flight_bytes(host, need), name, findings);
    findings->out_of_memory |= own.out_of_memory;
    lh_findings_free(&own);
}

void lh_accept_note_pair(struct lh_accept_measured *measured, const struct lh_session_facts *facts,
                         const char *const names[LH_END_COUNT], double rate_bps, struct lh_findings *findings)
{
    measured->simulated = facts->simulated;
    measured->other_clients = LH_MAX(measured->other_clients, facts->other_clients);
    measured->mtu = measured->mtu ? LH_MIN(measured->mtu, facts->mtu) : facts->mtu;
    measured->port_mtu = LH_MAX(measured->port_mtu, facts->port_mtu);
    const struct lh_host_need need = {.rate_bps = fmax(rate_bps, 0), .rtt_ns = (double)facts->rtt_ns};
    for (enum lh_end end = 0; end < LH_END_COUNT && !facts->simulated; end++)
        note_host(measured, &facts->ends[end].host, names[end], &need, findings);
}
