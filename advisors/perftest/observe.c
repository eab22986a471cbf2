#include "advisors/perftest/observe.h"

#include <string.h>

#include "core/base/numbers.h"
#include "core/wire/timers.h"

enum { DEFAULT_ACK_TIMEOUT = 14 };

/* A round trip that is typed in from ping has about two digits. */
#define RTT_ERROR 0.03

/* In round trips: a shorter run is mostly its own start and end, and cannot show what was in flight. */
enum { SHORTEST_RUN = 4 };

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* A device can be given any name, so only the usual ones tell. */
static enum lh_nic nic_of(const struct lh_perftest_run *run)
{
    if (strcmp(run->transport, "IW") == 0)
        return LH_NIC_IWARP;
    if (starts_with(run->device, "mlx5"))
        return LH_NIC_NVIDIA;
    if (starts_with(run->device, "rxe"))
        return LH_NIC_SOFT_ROCE;
    static const char *const others[] = {"mlx4", "mthca", "bnxt", "irdma", "qedr", "hns", "hfi1", "qib", "ionic"};
    for (size_t i = 0; i < LH_COUNT_OF(others); i++)
        if (starts_with(run->device, others[i]))
            return LH_NIC_OTHER;
    return LH_NIC_UNKNOWN;
}

static enum lh_framing framing_of(const struct lh_perftest_run *run)
{
    if (strcmp(run->transport, "IW") == 0)
        return LH_FRAMING_IWARP;
    if (strcmp(run->link, "IB") == 0)
        return run->local_gid ? LH_FRAMING_INFINIBAND_GRH : LH_FRAMING_INFINIBAND;
    return run->local_gid > LH_GID_IPV4 ? LH_FRAMING_ROCE2_IPV6 : LH_FRAMING_ROCE2;
}

/* perftest never prints it, and with -R some releases ignore -u. */
static double ack_timeout_ns(const struct lh_perftest_run *run)
{
    if (!run->has_options || run->by_cm || nic_of(run) == LH_NIC_IWARP)
        return LH_UNKNOWN;
    return (double)lh_ack_timeout_ns(run->ack_timeout ? run->ack_timeout : DEFAULT_ACK_TIMEOUT);
}

static struct lh_evidence evidence_of(const struct lh_perftest_run *run, const struct lh_perftest_row *row,
                                      int64_t rtt_ns, double rate_bps)
{
    struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_PERFTEST);
    evidence.nic = nic_of(run);
    if (!run->server) {
        evidence.device = run->device[0] ? run->device : NULL;
        evidence.ib_port = run->ib_port;
        evidence.gid_index = run->has_gid_index ? run->gid_index : LH_UNKNOWN;
        evidence.host = run->remote_address[0] ? run->remote_address : NULL;
    }
    evidence.by_cm = run->by_cm;
    evidence.ack_timeout_ns = ack_timeout_ns(run);
    evidence.path =
        (struct lh_path){.rate_bps = rate_bps, .rtt_ns = rtt_ns, .mtu = run->mtu, .framing = framing_of(run)};
    evidence.workload = run->workload;
    if (!run->op_known)
        evidence.workload.op = run->one_sided_reply ? LH_OP_READ : LH_OP_WRITE;
    if (row) {
        /* NCCL cuts a collective's data into messages of its own. */
        evidence.workload.size_bytes = run->program == LH_PROGRAM_NCCL ? 0 : lh_to_u32(row->printed[LH_COLUMN_SIZE]);
        evidence.goodput_bps = row->goodput_bps / (run->both_ways ? 2 : 1);
    }
    return evidence;
}

double lh_perftest_duration_ns(struct lh_perftest_pick pick)
{
    const struct lh_perftest_run *run = pick.run;
    const struct lh_perftest_row *row = pick.row;
    if (run->timed || (row->printed[LH_COLUMN_PEAK] == 0 && row->printed[LH_COLUMN_AVERAGE] > 0))
        return LH_UNKNOWN;
    double bits = 8 * row->printed[LH_COLUMN_SIZE] * row->printed[LH_COLUMN_ITERATIONS] * (run->both_ways ? 2 : 1);
    return lh_unless_zero(bits) / row->goodput_bps * LH_NS_PER_S;
}

double lh_perftest_in_flight_bytes(const struct lh_evidence *evidence)
{
    return evidence->goodput_bps / 8 * lh_unless_zero((double)evidence->path.rtt_ns) / LH_NS_PER_S;
}

/* Why no limit can be read from this run, or NULL. */
static const char *obstacle(struct lh_perftest_pick pick)
{
    const struct lh_perftest_run *run = pick.run;
    if (!(pick.row->rounding_bps < 0.1 * pick.row->goodput_bps))
        return run->program == LH_PROGRAM_PERFTEST
                   ? "perftest printed too few digits of so low a rate; --report_gbits prints more."
                   : "So low a rate is printed with too few digits; use larger sizes.";
    if (run->program == LH_PROGRAM_NCCL && !(run->ranks == 2 && run->several_hosts && !run->separate_jobs))
        return run->ranks ? "The bus bandwidth is the rate on the link only with two ranks, one at each end of it."
                          : "The text does not say where the ranks ran: paste the lines with \"Rank\" too.";
    if (run->connection[0] == 'U')
        return "UC and UD are never acknowledged, so the sender's figure says only how fast it sent.";
    if (run->op_known && run->workload.op == LH_OP_ATOMIC)
        return "An atomic moves 8 bytes, so this is a test of how fast the peer answers and not of the path.";
    if (run->dual_port)
        return "The figure is the sum of two ports, and does not say what each carried.";
    if (run->paced)
        return "The command line limits the rate itself.";
    return NULL;
}

static struct lh_observation observation_of(struct lh_perftest_pick pick, const struct lh_evidence *evidence)
{
    struct lh_observation observation = lh_observation_of(evidence, RTT_ERROR);
    /* The text says nothing of the hosts, whose buses may be the limit. */
    observation.bus_bps = LH_RANGE_UNKNOWN;
    if (!pick.row)
        return observation;
    observation.goodput_bps =
        lh_range_around(evidence->goodput_bps, fmin(pick.row->rounding_bps / pick.row->goodput_bps, 1));
    observation.obstacle = obstacle(pick);
    return observation;
}

static double round_trips_of(struct lh_perftest_pick pick, int64_t rtt_ns)
{
    return pick.row ? lh_perftest_duration_ns(pick) / lh_unless_zero((double)rtt_ns) : LH_UNKNOWN;
}

struct lh_observation lh_perftest_observe(struct lh_perftest_pick pick, int64_t rtt_ns, double rate_bps)
{
    const struct lh_perftest_run *run = pick.run;
    struct lh_evidence evidence = evidence_of(run, pick.row, rtt_ns, rate_bps);
    struct lh_observation observation = observation_of(pick, &evidence);
    double round_trips = round_trips_of(pick, rtt_ns);
    bool op_told = run->op_known || run->one_sided_reply != run->ping_pong || run->program != LH_PROGRAM_PERFTEST;
    if (!observation.obstacle && round_trips < SHORTEST_RUN)
        observation.obstacle = "The run was over within a few round trips, before any limit could show.";
    if (!observation.obstacle && !op_told)
        observation.obstacle = "The text does not say which operation ran: paste its title too, or give --op.";
    /* The steady rate lies between the average and the rate while it sent. */
    if (round_trips >= SHORTEST_RUN)
        observation.goodput_bps.high *= round_trips / (round_trips - 1);
    return observation;
}

struct lh_observation lh_perftest_observe_while_sending(struct lh_perftest_pick pick, int64_t rtt_ns, double rate_bps)
{
    struct lh_evidence evidence = evidence_of(pick.run, pick.row, rtt_ns, rate_bps);
    double round_trips = round_trips_of(pick, rtt_ns);
    /* In a shorter run, the error of the round trip is more than twice as large in the rate. */
    if (round_trips >= 1.5)
        evidence.goodput_bps *= round_trips / (round_trips - 1);
    return observation_of(pick, &evidence);
}
