#include "advisors/watch/from_outside.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "advisors/perftest/settings.h"
#include "core/wire/timers.h"

/* perftest's defaults. Up to the small size it signals one message in a hundred, and so uses only part of its depth. */
enum { PERFTEST_SIZE_BYTES = 65536, PERFTEST_DEPTH = 128, PERFTEST_ACK_TIMEOUT = 14 };
enum { PERFTEST_SMALL_BYTES = 8192, PERFTEST_SIGNAL_EVERY = 100 };

/* Fewer packets than this, or a larger part of them in PSNs, is no reason to speak of a whole port. */
enum { LEAST_PORT_PACKETS = 100 };
#define MOST_ACCOUNTED_SHARE 0.05

struct lh_qp_owner lh_qp_owner_blank(void)
{
    return (struct lh_qp_owner){.tcp_rtt_ns = LH_UNKNOWN, .ack_timeout_ns = LH_UNKNOWN};
}

void lh_qp_owner_name_module(struct lh_qp_owner *owner, const char *module)
{
    static const struct {
        const char *module;
        enum lh_app app;
    } users[] = {
        {"ko2iblnd", LH_APP_LUSTRE},
        {"nvme_rdma", LH_APP_NVMEOF},
        {"nvmet_rdma", LH_APP_NVMEOF},
        {"rpcrdma", LH_APP_NFS},
    };
    snprintf(owner->command, sizeof owner->command, "%s", module);
    for (size_t i = 0; i < LH_COUNT_OF(users); i++)
        if (strcmp(module, users[i].module) == 0)
            owner->app = users[i].app;
}

/*
 * perftest erases the K or the M of -s from its own command line, which leaves two spaces. It pins two messages for
 * each QP, and that tells which it was, unless its buffers are not ordinary pinned memory. 0 if the size is not known.
 */
static uint64_t perftest_size_bytes(const struct lh_perftest_run *run, const char *line, double pinned_bytes)
{
    uint64_t size = run->workload.size_bytes;
    if (run->all_sizes || size == 0)
        return run->all_sizes ? 0 : PERFTEST_SIZE_BYTES;
    if (!strstr(line, "  ") && line[strlen(line) - 1] != ' ')
        return size;
    if (strstr(line, "--use_") || strstr(line, "--odp") || !(pinned_bytes > 0))
        return 0;
    size <<= pinned_bytes >= 2.0 * LH_MAX(run->workload.qps, 1) * (double)(size << 20) ? 20 : 10;
    return size <= LH_SIZE_MAX_BYTES ? size : 0;
}

void lh_qp_owner_read_command_line(struct lh_qp_owner *owner, const char *line, double pinned_bytes)
{
    struct lh_perftest_run run;
    if (strncmp(owner->command, "ib_", 3) != 0 || !lh_settings_read_command(line, &run) ||
        run.kind != LH_PERFTEST_BANDWIDTH || run.workload.op == LH_OP_ATOMIC || run.options_in_doubt)
        return;
    owner->app = LH_APP_PERFTEST;
    owner->op_known = true;
    struct lh_workload *workload = &owner->workload;
    *workload = run.workload;
    workload->size_bytes = perftest_size_bytes(&run, line, pinned_bytes);
    workload->depth = workload->depth ? workload->depth : PERFTEST_DEPTH;
    if (run.posts_in_batches || workload->size_bytes == 0 ||
        (workload->size_bytes <= PERFTEST_SMALL_BYTES && workload->depth > PERFTEST_SIGNAL_EVERY))
        workload->depth = 0;
    if (run.by_cm) /* it then ignores -m, and some releases ignore -u */
        return;
    owner->mtu = run.mtu;
    owner->ack_timeout_ns = (double)lh_ack_timeout_ns(run.ack_timeout ? run.ack_timeout : PERFTEST_ACK_TIMEOUT);
}

int lh_qp_owner_compare(const struct lh_qp_owner *a, const struct lh_qp_owner *b)
{
    if (a->pid != b->pid)
        return a->pid < b->pid ? -1 : 1;
    int order = strcmp(a->command, b->command);
    return order ? order : memcmp(&a->peer, &b->peer, sizeof a->peer);
}

static int by_owner(const void *first, const void *second)
{
    const struct lh_half_seen *a = first, *b = second;
    return a->half != b->half ? (int)a->half - (int)b->half : lh_qp_owner_compare(a->owner, b->owner);
}

static int by_owner_and_rate(const void *first, const void *second)
{
    const struct lh_half_seen *a = first, *b = second;
    double difference = lh_span_packets_per_second(&b->span) - lh_span_packets_per_second(&a->span);
    return by_owner(a, b) ? by_owner(a, b) : (difference > 0) - (difference < 0);
}

static struct lh_watched_qp watched_of(const struct lh_qp_owner *owner, const struct lh_track_span *span)
{
    struct lh_watched_qp qp = lh_watched_qp_blank();
    qp.pid = owner->pid;
    snprintf(qp.command, sizeof qp.command, "%s", owner->command);
    qp.app = owner->app;
    qp.peer = owner->peer;
    qp.tcp_rtt_ns = owner->tcp_rtt_ns;
    qp.start_ns = span->start_ns;
    qp.end_ns = span->end_ns;
    qp.observation.counted_ns = (double)(span->end_ns - span->start_ns);
    qp.observation.evidence.by_cm = owner->by_cm;
    return qp;
}

static void set_goodput(struct lh_watched_qp *qp, const struct lh_track_span *span, double packets,
                        const struct lh_payload *payload)
{
    struct lh_observation *seen = &qp->observation;
    qp->packets_per_second = 1e9 * packets / seen->counted_ns;
    qp->payload_bytes = packets * payload->bytes;
    seen->evidence.events.data_packets = packets;
    seen->evidence.goodput_bps = 8 * qp->packets_per_second * payload->bytes;
    seen->goodput_bps = lh_range_around(8 * qp->packets_per_second, span->error);
    seen->goodput_bps.low *= payload->range_bytes.low;
    seen->goodput_bps.high *= payload->range_bytes.high;
    seen->evidence.path.mtu = payload->mtu;
    seen->evidence.workload.size_bytes = payload->size_bytes;
    seen->evidence.workload.op = payload->is_read ? LH_OP_READ : LH_OP_WRITE;
    if (!lh_known(payload->bytes))
        seen->obstacle = "The port carries other traffic too, so its counters do not show how large these packets are. "
                         "'longhaul watch -- COMMAND' sees that from inside.";
}

/* A command line's size and MTU give a packet's payload exactly. They count only if the port's counters allow it. */
static bool take_command_line(const struct lh_qp_owner *owner, const struct lh_port_framing *framing,
                              struct lh_payload *payload)
{
    uint32_t mtu = owner->mtu ? LH_MIN(owner->mtu, framing->mtu) : framing->mtu;
    uint64_t size_bytes = owner->workload.size_bytes;
    if (!owner->op_known || size_bytes == 0 || mtu == 0)
        return owner->op_known;
    double bytes = (double)size_bytes / (double)lh_message_packets(size_bytes, mtu);
    if (!lh_range_holds(payload->range_bytes, bytes))
        return false;
    *payload = (struct lh_payload){bytes, lh_range_exactly(bytes), owner->workload.op == LH_OP_READ, mtu};
    return true;
}

static void take_settings(const struct lh_qp_owner *owner, struct lh_evidence *evidence)
{
    uint32_t qps = evidence->workload.qps;
    evidence->workload = owner->workload;
    evidence->workload.qps = qps;
    evidence->ack_timeout_ns = owner->ack_timeout_ns;
}

/* QPs of one program and peer that are about as busy, and so taken to do the same. One is traced for all. */
struct siblings {
    double packets_per_second;
    const struct lh_half_seen *traced;
};

static bool are_siblings(const struct lh_half_seen *fastest, const struct lh_half_seen *other)
{
    return by_owner(fastest, other) == 0 &&
           8 * lh_span_packets_per_second(&other->span) >= lh_span_packets_per_second(&fastest->span);
}

static void take_staircase(const struct siblings *siblings, struct lh_watched_qp *qp)
{
    const struct lh_staircase *staircase = siblings->traced->staircase;
    struct lh_observation *seen = &qp->observation;
    seen->rtt_ns = staircase->rtt_ns;

    /* The trace is a short part of the time. If the QP was slower in the rest, it may have been idle then. */
    double pace = qp->packets_per_second / staircase->packets_per_second;
    double all_bps = seen->goodput_bps.low * siblings->packets_per_second / qp->packets_per_second;
    seen->link_bps.low = fmax(all_bps * staircase->link_speedup / fmax(pace, 1), 0);
    if (!(pace < 2))
        return;
    qp->regular_share = staircase->regular_share * fmin(pace, 1 / pace);
    seen->loaded_rtt_ns = staircase->loaded_rtt_ns;
    if (lh_known(staircase->loaded_rtt_ns.high))
        seen->evidence.loaded_rtt_ns = (staircase->loaded_rtt_ns.low + staircase->loaded_rtt_ns.high) / 2;
    if (lh_known(staircase->idle_share.high))
        seen->time_share[LH_LIMIT_SENDER] = (struct lh_range){
            staircase->idle_share.low / fmax(pace, 1), 1 - (1 - staircase->idle_share.high) * fmin(pace, 1 / pace)};
}

static const char *type_name(uint32_t type)
{
    return type == LH_QP_RC ? "RC" : type == LH_QP_UC ? "UC" : type == LH_QP_UD ? "UD" : "XRC";
}

static struct lh_watched_qp qp_of(const struct lh_half_seen *seen, const struct siblings *siblings,
                                  const struct lh_port_framing *framing)
{
    const struct lh_track_span *span = &seen->span;
    struct lh_watched_qp qp = watched_of(seen->owner, span);
    qp.qp = seen->qp->number;
    qp.type = type_name(seen->qp->type);
    qp.peer_qp = lh_unless_zero(seen->qp->peer_number);
    qp.longest_wait_ns = span->longest_wait_ns;
    qp.responder = seen->half == LH_RESPONDER;

    double port_per_second = 1e9 * span->port.psns[seen->half] / qp.observation.counted_ns;
    double share = fmin(siblings->packets_per_second / port_per_second, 1);
    struct lh_payload payload = lh_payload_of(&span->port, framing, seen->half, share);
    bool by_command_line = !qp.responder && take_command_line(seen->owner, framing, &payload);
    set_goodput(&qp, span, span->packets, &payload);
    if (by_command_line)
        take_settings(seen->owner, &qp.observation.evidence);
    if (siblings->traced)
        take_staircase(siblings, &qp);
    qp.observation.evidence.unreliable = seen->qp->type == LH_QP_UC || seen->qp->type == LH_QP_UD;
    if (qp.observation.evidence.unreliable)
        qp.observation.stops = LH_STOPS_NEVER;
    return qp;
}

void lh_outside_qps(struct lh_half_seen *halves, size_t count, const struct lh_port_framing *framing,
                    struct lh_watched_qp *qps)
{
    qsort(halves, count, sizeof *halves, by_owner_and_rate);
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct siblings siblings = {0};
        for (; end < count && are_siblings(&halves[first], &halves[end]); end++) {
            const struct lh_half_seen *seen = &halves[end];
            siblings.packets_per_second += lh_span_packets_per_second(&seen->span);
            if (seen->staircase && (!siblings.traced || seen->span.packets > siblings.traced->span.packets))
                siblings.traced = seen;
        }
        for (size_t i = first; i < end; i++)
            qps[i] = qp_of(&halves[i], &siblings, framing);
    }
}

bool lh_outside_port(const struct lh_track_span *span, const struct lh_port_framing *framing, bool live,
                     const struct lh_qp_owner *owner, uint32_t qp_count, struct lh_watched_qp *qp)
{
    const struct lh_traffic *traffic = &span->port.traffic;
    double psns = span->port.psns[LH_REQUESTER] + span->port.psns[LH_RESPONDER];
    if (span->packets < LEAST_PORT_PACKETS || psns > MOST_ACCOUNTED_SHARE * span->packets ||
        (live && !(traffic->resends > 0)))
        return false;
    *qp = watched_of(owner, span);
    qp->whole_port = true;
    qp->observation.evidence.workload.qps = qp_count;
    double arrivals = traffic->packets[LH_RECEIVED] - fmax(traffic->other_packets[LH_RECEIVED], 0);
    qp->observation.unanswered = traffic->resends > 0 && arrivals == 0;
    if (live || qp->observation.unanswered) {
        qp->payload_bytes = qp->packets_per_second = qp->observation.evidence.goodput_bps = 0;
        return true;
    }

    double sent_bytes = lh_payload_bytes(traffic, framing, LH_SENT);
    double received_bytes = lh_payload_bytes(traffic, framing, LH_RECEIVED);
    bool reads = owner->op_known && owner->workload.op == LH_OP_READ;
    qp->responder = (received_bytes > sent_bytes) != reads;
    double packets = traffic->packets[received_bytes > sent_bytes ? LH_RECEIVED : LH_SENT];
    double bytes = fmax(sent_bytes, received_bytes) / packets;
    struct lh_range range_bytes = {fmax(bytes - LH_MORE_HEADER_BYTES, 0), bytes};
    set_goodput(qp, span, packets, &(struct lh_payload){bytes, range_bytes, reads});
    if (owner->op_known && !qp->responder)
        take_settings(owner, &qp->observation.evidence);
    if (qp_count == 0)
        qp->observation.obstacle = "The kernel does not list the QPs that carry this traffic.";
    return true;
}
