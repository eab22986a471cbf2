#include "advisors/accept/checks.h"

#include <assert.h>

#include "core/base/append.h"
#include "core/base/numbers.h"
#include "core/wire/overhead.h"

/* Of the payload that the link has room for. The rest allows for the other direction's ACKs, and for noise. */
#define USUAL_RATE_SHARE 0.9

/* An interval of the soak that gets less than this share of the mean was an outage, or a collapse. */
#define SLOWEST_SHARE 0.5

/* On a short path the tail is the hosts' own: an interrupt, or a core that wakes. */
#define TAIL_SHARE 0.5
#define HOST_TAIL_NS (100.0 * LH_NS_PER_US)

/* A QP that waits this long for a completion has met an outage or its ACK timeout, and not just a busy host. */
#define STALL_NS (100.0 * LH_NS_PER_MS)
enum { STALL_WAITS = 5 };

#define MEASURED(check, ...) lh_append((check)->measured_text, sizeof(check)->measured_text, __VA_ARGS__)
#define REQUIRED(check, ...) lh_append((check)->required_text, sizeof(check)->required_text, __VA_ARGS__)

static struct lh_check *add(struct lh_checks *checks, const char *id, const char *name, bool passed)
{
    assert(checks->count < LH_CHECKS_MAX);
    struct lh_check *check = &checks->items[checks->count++];
    *check = (struct lh_check){
        .id = id, .result = passed ? LH_CHECK_PASSED : LH_CHECK_FAILED, .measured = LH_UNKNOWN, .required = LH_UNKNOWN};
    lh_append(check->name, sizeof check->name, "%s", name);
    return check;
}

enum bound { AT_LEAST, AT_MOST };

static struct lh_check *add_figure(struct lh_checks *checks, const char *id, const char *name, enum lh_unit unit,
                                   double measured, enum bound bound, double required)
{
    struct lh_check *check = add(checks, id, name, bound == AT_LEAST ? measured >= required : measured <= required);
    check->unit = unit;
    check->measured = measured;
    check->required = required;
    MEASURED(check, "%s", lh_known(measured) ? lh_format(measured, unit).text : "not measured");
    if (lh_known(required))
        REQUIRED(check, "at %s %s", bound == AT_LEAST ? "least" : "most", lh_format(required, unit).text);
    return check;
}

static void check_hosts(const struct lh_accept_measured *measured, struct lh_checks *checks)
{
    struct lh_check *check = add(checks, "hosts", "Hosts", !measured->host_faults[0]);
    REQUIRED(check, "no warning");
    MEASURED(check, "%s",
             measured->host_faults[0] ? measured->host_faults
             : measured->simulated    ? "simulated"
                                      : "no warning");
    if (measured->simulated)
        check->result = LH_CHECK_NOT_JUDGED;

    if (measured->pairs > 0) {
        check = add(checks, "pairs", "Pairs", measured->failed_pairs + measured->slow_pairs == 0);
        MEASURED(check, "of %zu, %zu failed and %zu slow", measured->pairs, measured->failed_pairs,
                 measured->slow_pairs);
        REQUIRED(check, "none fails or lags");
    }
    if (measured->other_clients > 0)
        add_figure(checks, "other-clients", "Other clients", LH_UNIT_COUNT, measured->other_clients, AT_MOST, 0);
}

static void check_idle_path(const struct lh_accept_criteria *criteria, const struct lh_accept_measured *measured,
                            struct lh_checks *checks)
{
    add_figure(checks, "mtu", "Path MTU", LH_UNIT_COUNT, lh_unless_zero(measured->mtu), AT_LEAST,
               criteria->min_mtu ? criteria->min_mtu : measured->port_mtu);

    struct lh_check *check = add_figure(checks, "rtt", "Round trip", LH_UNIT_NS, measured->rtt_ns, AT_MOST,
                                        lh_unless_zero((double)criteria->max_rtt_ns));
    if (!criteria->max_rtt_ns) {
        check->result = LH_CHECK_NOT_JUDGED;
        REQUIRED(check, "not set");
    }
    double usual_ns = measured->rtt_ns + fmax(TAIL_SHARE * measured->rtt_ns, HOST_TAIL_NS);
    add_figure(checks, "rtt-tail", "Round trip, 99%", LH_UNIT_NS, measured->tail_rtt_ns, AT_MOST,
               criteria->max_tail_ns ? (double)criteria->max_tail_ns : usual_ns);
}

/* What the link has room for in messages of many packets, whatever the tuning came to. */
static double room_bps(const struct lh_accept_criteria *criteria, const struct lh_accept_measured *measured)
{
    struct lh_path path = measured->path;
    path.rate_bps = criteria->link_bps > 0 ? criteria->link_bps : path.rate_bps;
    return path.rate_bps > 0 && path.mtu > 0 ? lh_line_goodput_bps(&path, LH_OP_WRITE, 64 << 10) : LH_UNKNOWN;
}

double lh_accept_required_bps(const struct lh_accept_criteria *criteria, const struct lh_accept_measured *measured)
{
    if (criteria->min_rate_bps > 0)
        return criteria->min_rate_bps;
    /* A rate limit lowers only a requirement that the user did not state. */
    double limit_bps = criteria->link_bps > 0 ? LH_UNKNOWN : measured->rate_limit_bps;
    return USUAL_RATE_SHARE * fmin(room_bps(criteria, measured), limit_bps);
}

static struct lh_check *add_rate(struct lh_checks *checks, const char *id, const char *name,
                                 const struct lh_accept_run *run, double required_bps)
{
    struct lh_check *check =
        add_figure(checks, id, name, LH_UNIT_BPS, lh_accept_goodput_bps(run), AT_LEAST, required_bps);
    if (run->failure.cause[0]) {
        check->result = LH_CHECK_FAILED;
        check->measured_text[0] = '\0';
        MEASURED(check, "the run failed");
    } else if (run->settings.direction == LH_RUN_BOTH && lh_known(check->measured)) {
        MEASURED(check, " each way");
    }
    if (!lh_known(required_bps))
        REQUIRED(check, "needs --rate");
    return check;
}

/* Of the direction that lost more, in the runs both ways: only their settings are chosen to overflow no queue. */
static void check_loss(const struct lh_accept_criteria *criteria, const struct lh_accept_measured *measured,
                       struct lh_checks *checks)
{
    double worst = LH_UNKNOWN, worst_packets = 0;
    bool complete = true;
    for (enum lh_end end = 0; end < LH_END_COUNT; end++) {
        double losses = 0, packets = 0;
        for (const struct lh_accept_run *run = &measured->runs[LH_ACCEPT_BOTH]; run < measured->runs + LH_ACCEPT_STEPS;
             run++)
            if (lh_known(run->directions[end].losses + run->directions[end].data_packets)) {
                losses += run->directions[end].losses;
                packets += run->directions[end].data_packets;
            }
        complete &= packets > 0;
        if (packets > 0 && !(losses / packets <= worst)) {
            worst = fmin(losses / packets, 1);
            worst_packets = packets;
        }
    }
    worst = complete || worst > criteria->max_loss ? worst : LH_UNKNOWN;
    struct lh_check *check = add_figure(checks, "loss", "Loss", LH_UNIT_FRACTION, worst, AT_MOST, criteria->max_loss);
    if (worst == 0) /* how little that proves depends on the count */
        MEASURED(check, " of %s", lh_format_count(worst_packets).text);
    else if (!lh_known(worst) && !criteria->loss_must_be_known) /* as on a device that counts none */
        check->result = LH_CHECK_NOT_JUDGED;
}

/* Between two completions of a QP: a round trip, or on a slow link the time for one message of each QP. */
static double usual_wait_ns(const struct lh_accept_run *run)
{
    const struct lh_workload *workload = &run->settings.workload;
    double round_bits = 8 * (double)workload->size_bytes * workload->qps * (double)run->senders;
    return fmax(fmax(run->directions[LH_END_CLIENT].loaded_rtt_ns, run->directions[LH_END_SERVER].loaded_rtt_ns),
                round_bits / lh_unless_zero(lh_accept_goodput_bps(run)) * (double)LH_NS_PER_S);
}

static void check_soak(const struct lh_accept_criteria *criteria, const struct lh_accept_run *soak, double required_bps,
                       struct lh_checks *checks)
{
    struct lh_check *check = add_rate(checks, "soak", "Soak", soak, required_bps);
    if (criteria->soak_ns)
        lh_append(check->name, sizeof check->name, " of %s", lh_format_time((double)criteria->soak_ns).text);
    if (check->result == LH_CHECK_PASSED && !(soak->elapsed_ns >= (double)criteria->soak_ns)) {
        check->result = LH_CHECK_FAILED;
        check->measured_text[0] = '\0';
        MEASURED(check, "it ran only %s", lh_format_time(soak->elapsed_ns).text);
    }
    bool broke_off = soak->failure.cause[0]; /* its worst part is then the one that nothing measured */
    check = add_figure(checks, "soak-dip", "Soak, slowest part", LH_UNIT_FRACTION,
                       broke_off ? LH_UNKNOWN : soak->slowest_fraction, AT_LEAST, SLOWEST_SHARE);
    if (lh_known(check->measured))
        MEASURED(check, " of the mean");

    add_figure(checks, "soak-stall", "Soak, longest stall", LH_UNIT_NS, broke_off ? LH_UNKNOWN : soak->longest_wait_ns,
               AT_MOST,
               criteria->max_stall_ns ? (double)criteria->max_stall_ns
                                      : fmax(STALL_NS, STALL_WAITS * usual_wait_ns(soak)));
}

void lh_accept_check(const struct lh_accept_criteria *criteria, const struct lh_accept_measured *measured,
                     struct lh_checks *checks)
{
    checks->count = checks->failed = 0;
    check_hosts(measured, checks);
    check_idle_path(criteria, measured, checks);
    double required_bps = lh_accept_required_bps(criteria, measured);
    add_rate(checks, "rate-forward", "Rate, forward", &measured->runs[LH_ACCEPT_FORWARD], required_bps);
    add_rate(checks, "rate-reverse", "Rate, reverse", &measured->runs[LH_ACCEPT_REVERSE], required_bps);
    add_rate(checks, "rate-both", "Rate, both ways", &measured->runs[LH_ACCEPT_BOTH], required_bps);
    check_loss(criteria, measured, checks);
    check_soak(criteria, &measured->runs[LH_ACCEPT_SOAK], required_bps, checks);
    for (size_t i = 0; i < checks->count; i++)
        checks->failed += checks->items[i].result == LH_CHECK_FAILED;
}
