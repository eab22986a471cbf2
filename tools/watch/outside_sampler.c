#include "tools/watch/outside_sampler.h"

#include <stdlib.h>
#include <time.h>

#include "core/base/clock.h"
#include "tools/cli/console.h"
#include "tools/watch/outside_gather.h"
#include "tools/watch/outside_owners.h"
#include "tools/watch/outside_trace.h"
#include "tools/watch/ports.h"
#include "tools/watch/result.h"

/* A QP of 64-byte messages on the fastest NIC takes a little longer than this to wrap its PSN. */
#define READ_EVERY_NS (100 * LH_NS_PER_MS)

/*
 * After work that took some processor time, its kind rests so many times as long: 2% of a core for listings, and 1% for
 * traces. A listing also waits for a NIC's firmware, which it leaves to others for three quarters of the time.
 */
enum { LISTING_CPU_FACTOR = 50, LISTING_WAIT_FACTOR = 4, TRACE_CPU_FACTOR = 100 };

enum { TRACES_AT_ONCE = 3 };

struct lh_sampler {
    const struct lh_watch_settings *settings;
    struct lh_devices devices;
    size_t port_count;
    struct lh_outside_port *ports;
    struct lh_watch_ports counters, recent_counters;
    int64_t start_ns, recent_ns;

    int64_t reading_due_ns, listing_due_ns, listing_took_ns;
    int64_t trace_credit_ns; /* of processor time; no trace starts while it is below 0 */
    struct lh_trace_run traces[TRACES_AT_ONCE];
};

static bool open_ports(struct lh_sampler *sampler, struct lh_error *err)
{
    const struct lh_devices *devices = &sampler->devices;
    size_t count = 0;
    for (size_t i = 0; i < devices->count; i++)
        count += devices->items[i].port_count;
    if (count == 0 && sampler->settings->device)
        return lh_fail(err, "list the devices with 'longhaul doctor'", "there is no RDMA device %s",
                       sampler->settings->device);
    if (count == 0)
        return lh_fail(err, "run it on the host whose transfer is slow, or try it in 'longhaul lab'",
                       "this host has no RDMA device");
    sampler->ports = calloc(count, sizeof *sampler->ports);
    if (!sampler->ports)
        return lh_fail_memory(err);
    for (const struct lh_device *device = devices->items; sampler->port_count < count; device++)
        for (size_t i = 0; i < device->port_count; i++)
            if (!lh_outside_port_open(&sampler->ports[sampler->port_count++], device, &device->ports[i], err))
                return false;
    return true;
}

struct lh_sampler *lh_sampler_open(const struct lh_watch_settings *settings, struct lh_error *err)
{
    struct lh_sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler) {
        lh_fail_memory(err);
        return NULL;
    }
    sampler->settings = settings;
    if (!lh_devices_read(NULL, settings->device, &sampler->devices, err) || !open_ports(sampler, err) ||
        !lh_watch_ports_open(&sampler->counters, err) || !lh_watch_ports_open(&sampler->recent_counters, err)) {
        lh_sampler_close(sampler);
        return NULL;
    }
    sampler->start_ns = sampler->recent_ns = sampler->reading_due_ns = lh_clock_now_ns();
    return sampler;
}

void lh_sampler_close(struct lh_sampler *sampler)
{
    if (!sampler)
        return;
    lh_watch_ports_close(&sampler->recent_counters);
    lh_watch_ports_close(&sampler->counters);
    for (size_t i = 0; i < sampler->port_count; i++)
        lh_outside_port_close(&sampler->ports[i]);
    free(sampler->ports);
    lh_devices_free(&sampler->devices);
    free(sampler);
}

static bool list_all(struct lh_sampler *sampler)
{
    int64_t start_ns = lh_clock_now_ns(), cpu_ns = lh_clock_cpu_ns();
    bool first = sampler->listing_due_ns == 0;
    struct lh_outside_port *ports = sampler->ports, *end = ports + sampler->port_count;
    for (struct lh_outside_port *port = ports; port < end; port++)
        if (!lh_outside_port_list(port) || !lh_outside_identify(port))
            return false;
    for (struct lh_outside_port *port = ports; port < end; port++)
        for (const struct lh_outside_port *other = ports; other < end; other++)
            lh_outside_pair(port, other);
    sampler->listing_took_ns = lh_clock_now_ns() - start_ns;
    int64_t rest_ns =
        LH_MAX(LISTING_CPU_FACTOR * (lh_clock_cpu_ns() - cpu_ns), LISTING_WAIT_FACTOR * sampler->listing_took_ns);
    /* It takes two listings to tell which QPs are busy. */
    sampler->listing_due_ns = start_ns + (first ? 0 : rest_ns);
    return true;
}

/* A long listing would leave a hole in a trace. */
static bool may_list(const struct lh_sampler *sampler, int64_t now_ns)
{
    for (const struct lh_trace_run *run = sampler->traces; run < sampler->traces + TRACES_AT_ONCE; run++)
        if (run->port && sampler->listing_took_ns > run->interval_ns &&
            now_ns < sampler->listing_due_ns + 2 * LH_NS_PER_S)
            return false;
    return now_ns >= sampler->listing_due_ns;
}

static bool take_reading(struct lh_sampler *sampler, int64_t now_ns)
{
    bool lists = may_list(sampler, now_ns);
    if (lists && !list_all(sampler))
        return false;
    for (size_t i = 0; !lists && i < sampler->port_count; i++)
        lh_outside_port_poll(&sampler->ports[i]);
    sampler->reading_due_ns = lh_clock_now_ns() + READ_EVERY_NS;
    sampler->trace_credit_ns = LH_MIN(sampler->trace_credit_ns + READ_EVERY_NS / TRACE_CPU_FACTOR, 0);
    return true;
}

/* The first trace of each of the busiest QPs does not wait for credit, since a short watch has time for only one. */
static void start_traces(struct lh_sampler *sampler, int64_t now_ns)
{
    if (sampler->trace_credit_ns < 0 && now_ns > sampler->start_ns + 2 * LH_NS_PER_S)
        return;
    for (struct lh_trace_run *run = sampler->traces; run < sampler->traces + TRACES_AT_ONCE; run++)
        if (!run->port)
            lh_trace_start(run, sampler->ports, sampler->port_count, sampler->settings);
}

/* Takes the samples that are due, and gives the time of the next. */
static int64_t tend_traces(struct lh_sampler *sampler)
{
    int64_t due_ns = INT64_MAX;
    for (struct lh_trace_run *run = sampler->traces; run < sampler->traces + TRACES_AT_ONCE; run++) {
        if (run->port && lh_clock_now_ns() >= run->due_ns)
            lh_trace_sample(run);
        due_ns = run->port ? LH_MIN(due_ns, run->due_ns) : due_ns;
    }
    return due_ns;
}

bool lh_sampler_run(struct lh_sampler *sampler, int64_t until_ns)
{
    for (int64_t now_ns = lh_clock_now_ns(); now_ns < until_ns && !lh_interrupted(); now_ns = lh_clock_now_ns()) {
        if (now_ns >= sampler->reading_due_ns && !take_reading(sampler, now_ns))
            return false;
        start_traces(sampler, now_ns);
        int64_t cpu_ns = lh_clock_cpu_ns(), next_ns = LH_MIN(sampler->reading_due_ns, until_ns);
        while (lh_clock_now_ns() < next_ns && !lh_interrupted()) {
            int64_t due_ns = tend_traces(sampler), nap_ns = LH_MIN(due_ns, next_ns) - lh_clock_now_ns();
            if (nap_ns > 0)
                nanosleep(&(struct timespec){nap_ns / LH_NS_PER_S, nap_ns % LH_NS_PER_S}, NULL);
        }
        sampler->trace_credit_ns -= lh_clock_cpu_ns() - cpu_ns;
    }
    return true;
}

size_t lh_sampler_qp_count(const struct lh_sampler *sampler)
{
    size_t count = 0;
    for (size_t i = 0; i < sampler->port_count; i++)
        count += sampler->ports[i].live.count;
    return count;
}

/* A rate is taken between two of a QP's moves, but the QP was busy in the waits around them too. */
static void widen_times(struct lh_watched *watched, int64_t since_ns, int64_t now_ns)
{
    for (struct lh_watched_qp *qp = watched->qps; qp < watched->qps + watched->qp_count; qp++) {
        int64_t waits_ns = (int64_t)fmax(2 * qp->longest_wait_ns, 0);
        qp->start_ns = LH_MAX(qp->start_ns - waits_ns, since_ns);
        qp->end_ns = LH_MIN(qp->end_ns + waits_ns, now_ns);
    }
}

static json_t *result_of(struct lh_sampler *sampler, struct lh_watch_ports *counters, bool recent, int64_t since_ns,
                         struct lh_findings *findings)
{
    for (size_t i = 0; i < TRACES_AT_ONCE; i++)
        lh_trace_show(&sampler->traces[i]);
    lh_watch_ports_read(counters);
    struct lh_watched watched = {.port_count = counters->count, .ports = counters->items};
    json_t *result = NULL;
    if (lh_outside_gather(sampler->ports, sampler->port_count, sampler->settings, recent, &watched)) {
        int64_t now_ns = lh_clock_now_ns();
        widen_times(&watched, since_ns, now_ns);
        result = lh_watch_result(&watched, &sampler->settings->request, now_ns - since_ns, findings);
    }
    free(watched.qps);
    return result;
}

json_t *lh_sampler_recent_result(struct lh_sampler *sampler, struct lh_findings *findings)
{
    json_t *result = result_of(sampler, &sampler->recent_counters, true, sampler->recent_ns, findings);
    sampler->recent_ns = lh_clock_now_ns();
    lh_watch_ports_restart(&sampler->recent_counters);
    for (size_t i = 0; i < sampler->port_count; i++)
        lh_outside_port_restart_recent(&sampler->ports[i]);
    return result;
}

json_t *lh_sampler_result(struct lh_sampler *sampler, struct lh_findings *findings)
{
    return result_of(sampler, &sampler->counters, false, sampler->start_ns, findings);
}
