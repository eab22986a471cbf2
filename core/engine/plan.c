#include "core/engine/plan.h"

#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/wire/overhead.h"
#include "core/wire/timers.h"
#include "core/wire/usual.h"

enum {
    CACHE_LINE_BYTES = 64,
    SHARED_SLOT_BYTES = 32 << 10, /* small messages of different QPs should not all land on one cache line */
    VERIFY_BYTES = 256 << 20,
    BATCH_BYTES = 64 << 10,
    BATCH_MESSAGES = 64,
    INLINE_BYTES = 220,
    SIMULATED_ROUND_PACKETS = 1 << 28, /* seconds of real time; a minute if each has a fate of its own */
};

#define LONGEST_ROUND_NS (600 * LH_NS_PER_S)
#define SHORT_HARDWARE_NS (15 * LH_NS_PER_US)
#define SHORT_SOFTWARE_NS (200 * LH_NS_PER_US)

static bool takes_receives(const struct lh_run_settings *settings)
{
    return settings->workload.op == LH_OP_SEND || settings->uc ||
           (settings->verify && settings->workload.op == LH_OP_WRITE);
}

static uint64_t whole_lines(uint64_t bytes)
{
    return lh_divide_up(bytes, CACHE_LINE_BYTES) * CACHE_LINE_BYTES;
}

struct lh_worker_layout lh_worker_layout(const struct lh_run_plan *plan, enum lh_end end, uint32_t worker)
{
    const struct lh_run_settings *settings = &plan->settings;
    const struct lh_workload *workload = &settings->workload;
    struct lh_worker_layout layout = {.first_qp = workload->qps * worker / settings->threads,
                                      .slot_bytes = whole_lines(workload->size_bytes)};
    layout.qps = workload->qps * (worker + 1) / settings->threads - layout.first_qp;
    if (settings->verify) {
        /* A message can start to land when all the posted receives are taken and none has been checked. */
        layout.slots = (uint64_t)layout.qps * (LH_MAX(workload->depth, plan->receive_depth) + 1);
        layout.slots_at = whole_lines(workload->size_bytes + LH_PATTERN_SHIFTS);
    } else {
        layout.slots = LH_MIN(layout.qps, lh_divide_up(SHARED_SLOT_BYTES, layout.slot_bytes));
    }
    layout.ping_at = layout.slots_at + layout.slots * layout.slot_bytes;

    uint64_t completions = (lh_divide_up(workload->depth, plan->stride) + plan->receive_depth) * layout.qps + 1;
    layout.group = (struct lh_group_settings){
        .qps = layout.qps + (worker == 0 && !plan->is_probe),
        .uc_qps = settings->uc ? layout.qps : 0,
        .depth = lh_run_posts_at(settings, end) ? workload->depth : 1,
        .receive_depth = lh_run_posts_at(settings, lh_other_end(end)) ? plan->receive_depth : 0,
        .completions = (uint32_t)LH_MIN(completions, UINT32_MAX),
        .read_depth = plan->read_depth,
        .buffer_bytes = layout.ping_at + LH_PING_BYTES,
        .inline_bytes = plan->is_probe && workload->size_bytes <= INLINE_BYTES ? (uint32_t)workload->size_bytes : 0,
        .mtu = settings->mtu,
        .ack_timeout = settings->ack_timeout,
        .rnr_timer = LH_RNR_TIMER,
        .tos = plan->marking.tos,
        .flow_label = plan->marking.flow_label,
        .service_level = plan->marking.service_level,
        .first_qp = layout.first_qp,
        .data_qps = layout.qps,
        .strict_ordering = settings->strict_ordering,
        .hugepages = settings->hugepages,
        .by_cm = settings->by_cm,
        .is_probe = plan->probes_path,
        .passive = end == LH_END_SERVER,
    };
    return layout;
}

double lh_run_plan_memory_bytes(const struct lh_run_plan *plan, enum lh_end end)
{
    /* In floating point first, since such numbers could overflow the layout's. */
    const struct lh_workload *workload = &plan->settings.workload;
    double slots_bytes = (double)workload->size_bytes * workload->qps * LH_MAX(workload->depth, plan->receive_depth);
    if (plan->settings.verify && slots_bytes > LH_MEMORY_MAX_BYTES)
        return slots_bytes;
    double bytes = 0;
    for (uint32_t worker = 0; worker < plan->settings.threads; worker++) {
        struct lh_worker_layout layout = lh_worker_layout(plan, end, worker);
        bytes += (double)lh_group_memory_bytes(&layout.group);
    }
    return bytes;
}

uint64_t lh_run_plan_most_in_flight(const struct lh_run_plan *plan)
{
    const struct lh_workload *workload = &plan->settings.workload;
    return (uint64_t)workload->qps *
           (workload->op == LH_OP_READ ? LH_MIN(workload->depth, plan->read_depth) : workload->depth);
}

int64_t lh_run_plan_patience_ns(const struct lh_run_plan *plan)
{
    /* Time for two resends. A timer that a user has set far too long, or to "never", must not make us hang. */
    int64_t timeout_ns = LH_MIN(lh_ack_timeout_ns(plan->settings.ack_timeout), 8 * plan->rtt_ns + 5 * LH_NS_PER_S);
    return LH_MAX(5 * LH_NS_PER_S, 2 * timeout_ns + 4 * plan->rtt_ns);
}

double lh_run_plan_slowest_batch_ns(const struct lh_run_plan *plan, int64_t rtt_ns)
{
    const struct lh_workload *workload = &plan->settings.workload;
    double packets = (double)lh_message_packets(workload->size_bytes, plan->settings.mtu) * plan->stride;
    double bits = (double)workload->size_bytes * 8 * plan->stride * workload->qps;
    double slowest_bps = fmin(1e6, lh_unless_zero(plan->settings.rate_limit_bps));
    return packets / 16 * (double)rtt_ns + bits / slowest_bps * (double)LH_NS_PER_S;
}

static double at_most(struct lh_adjustments *adjustments, const char *option, enum lh_unit unit, double asked,
                      double most, const char *reason)
{
    if (asked <= most)
        return asked;
    if (adjustments->count < LH_ADJUSTMENTS_MAX)
        adjustments->items[adjustments->count++] =
            (struct lh_adjustment){.option = option, .unit = unit, .asked = asked, .used = most, .reason = reason};
    return most;
}

static bool crosses_subnets(const struct lh_session_facts *facts)
{
    return lh_ports_cross_subnets(&facts->ends[LH_END_CLIENT].port, &facts->ends[LH_END_SERVER].port);
}

static bool check_wishes(const struct lh_session_facts *facts, const struct lh_run_settings *asked,
                         struct lh_error *err)
{
    const struct lh_workload *workload = &asked->workload;
    if (workload->op == LH_OP_ATOMIC || workload->size_bytes == 0 || workload->depth == 0 || workload->qps == 0)
        return lh_fail(err, NULL, "a run needs WRITE, READ or SEND, and a size, a depth and a QP count above 0");
    if (asked->uc && !(facts->ends[LH_END_CLIENT].port.has_uc && facts->ends[LH_END_SERVER].port.has_uc))
        return lh_fail(err, "drop --uc", "the device has no UC QPs");
    if (asked->uc && crosses_subnets(facts))
        return lh_fail(err, "drop --uc", "the ports are in two InfiniBand subnets, which only rdma_cm's RC QPs cross");
    if (asked->uc && (workload->op != LH_OP_WRITE || asked->by_cm || asked->verify || asked->rate_limit_bps <= 0))
        return lh_fail(err, NULL, "UC needs a rate limit, and takes only WRITE, without rdma_cm or verification");
    if (asked->verify && facts->simulated)
        return lh_fail(err, "drop --verify", "a simulated path carries no bytes to verify");
    if (asked->verify && facts->needs_cm && workload->op == LH_OP_WRITE)
        return lh_fail(err, "verify with --op send or --op read",
                       "iWARP has no WRITE with immediate data, so the far end cannot tell when to check one");
    return true;
}

static void fit_workload(const struct lh_session_facts *facts, struct lh_run_settings *settings,
                         struct lh_adjustments *notes)
{
    const struct lh_port_facts *near = &facts->ends[LH_END_CLIENT].port, *far = &facts->ends[LH_END_SERVER].port;
    struct lh_workload *workload = &settings->workload;
    const char *mtu_reason = facts->mtu < facts->port_mtu ? "the path's MTU" : "the ports' MTU";
    settings->mtu = (uint32_t)at_most(notes, "mtu", LH_UNIT_COUNT, settings->mtu ? settings->mtu : facts->mtu,
                                      facts->mtu, mtu_reason);

    double size_bytes = at_most(notes, "size", LH_UNIT_BYTES, (double)workload->size_bytes,
                                (double)LH_MIN(near->max_size_bytes, far->max_size_bytes), "the device's limit");
    if (settings->uc)
        size_bytes = fmin(size_bytes, settings->mtu);
    workload->size_bytes = (uint64_t)size_bytes;

    const char *qp_reason = facts->max_qps == facts->caps.qps ? "the server's cap" : "the device's limit";
    workload->qps = (uint32_t)at_most(notes, "qps", LH_UNIT_COUNT, workload->qps, facts->max_qps, qp_reason);
    workload->depth =
        (uint32_t)at_most(notes, "depth", LH_UNIT_COUNT, workload->depth, facts->max_depth, "the device's limit");
    if (workload->op != LH_OP_READ)
        workload->read_depth = 0;
    else if (workload->read_depth == 0)
        workload->read_depth = LH_MIN(LH_USUAL_READS, facts->max_read_depth);
    workload->read_depth = (uint32_t)at_most(notes, "read-depth", LH_UNIT_COUNT, workload->read_depth,
                                             facts->max_read_depth, "the device's limit");

    double threads = LH_MAX(settings->threads, 1);
    if (facts->virtual_time)
        threads = at_most(notes, "threads", LH_UNIT_COUNT, threads, 1, "the simulator, which has one");
    settings->threads = (uint32_t)at_most(notes, "threads", LH_UNIT_COUNT, threads,
                                          LH_MIN(workload->qps, LH_THREADS_MAX), "the QP count");

    if (settings->verify) {
        double slots = floor(VERIFY_BYTES / (double)(workload->qps * whole_lines(workload->size_bytes)));
        workload->depth = (uint32_t)at_most(notes, "depth", LH_UNIT_COUNT, workload->depth, fmax(floor(slots / 2), 1),
                                            "the memory that --verify may pin");
    }
}

/* Whole round trips, so that each interval gets as many bursts. */
int64_t lh_run_usual_duration_ns(const struct lh_session_facts *facts)
{
    /* TCP, under iWARP, takes many round trips to reach its rate. */
    int64_t rtt_ns = LH_MAX(facts->rtt_ns, 1), round_trips = facts->needs_cm ? 60 : 20;
    return LH_MIN(LH_MAX(2 * LH_NS_PER_S, round_trips * rtt_ns) + rtt_ns,
                  facts->caps.run_ns ? facts->caps.run_ns : LH_RUN_MAX_NS);
}

static int64_t usual_interval_ns(const struct lh_session_facts *facts, const struct lh_run_plan *plan)
{
    int64_t duration_ns = plan->settings.duration_ns, wanted_ns = LH_NS_PER_S;
    if (facts->virtual_time) /* nobody watches, and a run that it ends itself is short */
        wanted_ns = plan->duration_was_chosen ? 0 : duration_ns / 20;
    else if (duration_ns > 0)
        wanted_ns = LH_MIN(wanted_ns, (duration_ns - plan->rtt_ns) / 4);
    wanted_ns = LH_MAX(wanted_ns, 2 * LH_NS_PER_MS);
    return plan->rtt_ns * LH_MAX((wanted_ns + plan->rtt_ns / 2) / plan->rtt_ns, 2);
}

static void fit_times(const struct lh_session_facts *facts, struct lh_run_plan *plan, struct lh_adjustments *notes)
{
    struct lh_run_settings *settings = &plan->settings;
    plan->ack_timeout_was_chosen = settings->ack_timeout == 0;
    if (plan->ack_timeout_was_chosen) /* the monitor looks out for a longer queue */
        settings->ack_timeout = LH_MAX(lh_ack_timeout_usual(plan->rtt_ns), settings->least_ack_timeout);

    plan->most_ns = facts->caps.run_ns ? facts->caps.run_ns : LH_RUN_MAX_NS;
    plan->duration_was_chosen = settings->duration_ns == 0 && settings->iterations == 0;
    if (plan->duration_was_chosen)
        settings->duration_ns = lh_run_usual_duration_ns(facts);
    settings->duration_ns = (int64_t)at_most(notes, "time", LH_UNIT_NS, (double)settings->duration_ns,
                                             (double)plan->most_ns, "the server's cap");

    if (settings->interval_ns == 0)
        settings->interval_ns = usual_interval_ns(facts, plan);

    if (facts->caps.rate_bps > 0)
        settings->rate_limit_bps =
            at_most(notes, "rate-limit", LH_UNIT_BPS, settings->rate_limit_bps ? settings->rate_limit_bps : INFINITY,
                    facts->caps.rate_bps, "the server's cap");
}

/*
 * A slot of the send queue stays taken until the last message of its batch completes. So a batch is a small part of the
 * depth, and takes 1% of the round trip on the wire; but on a short path the processor matters more than the depth.
 */
static uint32_t thrifty_stride(const struct lh_session_facts *facts, const struct lh_run_plan *plan)
{
    const struct lh_run_settings *settings = &plan->settings;
    const struct lh_port_facts *port = &facts->ends[LH_END_CLIENT].port;
    bool is_short = plan->rtt_ns < (port->rate_bps > 0 ? SHORT_HARDWARE_NS : SHORT_SOFTWARE_NS);
    uint64_t stride = settings->workload.depth / (is_short ? 4 : 16);
    stride = LH_MIN(stride, LH_MIN(BATCH_BYTES / settings->workload.size_bytes, BATCH_MESSAGES));
    if (!is_short && port->rate_bps > 0) {
        double wire_bytes = (double)lh_message_wire_bytes(port->framing, settings->mtu, settings->workload.op,
                                                          settings->workload.size_bytes);
        double pipe_bytes = port->rate_bps / 8 * (double)plan->rtt_ns / (double)LH_NS_PER_S;
        stride = LH_MIN(stride, lh_to_u32(pipe_bytes / 100 / wire_bytes));
    }
    if (settings->rate_limit_bps > 0) { /* a batch is a burst: no more than 10 us of the rate */
        double burst_bytes = settings->rate_limit_bps / 8 * 10e-6;
        stride = LH_MIN(stride, (uint64_t)burst_bytes / settings->workload.size_bytes);
    }
    return settings->verify ? 1 : (uint32_t)LH_MAX(stride, 1);
}

static void fit_queues(const struct lh_session_facts *facts, struct lh_run_plan *plan, struct lh_adjustments *notes)
{
    struct lh_run_settings *settings = &plan->settings;
    struct lh_workload *workload = &settings->workload;
    plan->read_depth = workload->read_depth ? workload->read_depth : facts->needs_cm ? facts->max_read_depth : 1;

    uint32_t completions =
        LH_MIN(facts->ends[LH_END_CLIENT].port.max_completions, facts->ends[LH_END_SERVER].port.max_completions);
    uint32_t room = (LH_MAX(completions, 1) - 1) / (uint32_t)lh_divide_up(workload->qps, settings->threads);
    uint32_t batches = LH_MAX(takes_receives(settings) ? room / 3 : room, 1);
    if (facts->needs_cm && workload->op != LH_OP_READ) /* on iWARP each batch ends in a READ */
        batches = LH_MIN(batches, plan->read_depth);

    /* Longer batches keep the depth, as long as there are eight of them. */
    bool may_batch = batches >= 8 && !settings->verify && !settings->uc;
    if (!may_batch)
        workload->depth = (uint32_t)at_most(notes, "depth", LH_UNIT_COUNT, workload->depth,
                                            (double)batches * thrifty_stride(facts, plan),
                                            "the size of the device's completion queue");
    plan->stride = LH_MAX(thrifty_stride(facts, plan), (uint32_t)lh_divide_up(workload->depth, batches));

    if (takes_receives(settings)) {
        uint32_t wanted = settings->verify
                              ? 2 * workload->depth
                              : LH_MAX((settings->uc ? 8192 : 1024) / workload->qps, 2 * LH_MIN(workload->depth, 2048));
        plan->receive_depth = LH_MIN(wanted, LH_MIN(2 * LH_MAX(room / 3, 1), facts->max_depth));
    }
}

/* A run goes on until every QP has completed, whatever --time says, so it must not take unbidden hours. */
static bool check_effort(const struct lh_session_facts *facts, const struct lh_run_settings *settings,
                         struct lh_error *err)
{
    const struct lh_workload *workload = &settings->workload;
    double round_bytes = (double)workload->size_bytes * workload->qps;
    double packets = (double)lh_message_packets(workload->size_bytes, settings->mtu) * workload->qps;
    if (facts->virtual_time && packets > SIMULATED_ROUND_PACKETS)
        return lh_fail(err, "lower --size or --qps",
                       "one message on each QP makes %s packets, and the simulator's limit is %s",
                       lh_format_count(packets).text, lh_format_count(SIMULATED_ROUND_PACKETS).text);

    double port_bps = fmin(lh_unless_zero(facts->ends[LH_END_CLIENT].port.rate_bps),
                           lh_unless_zero(facts->ends[LH_END_SERVER].port.rate_bps));
    double round_ns = round_bytes * 8 / port_bps * (double)LH_NS_PER_S;
    if (round_ns > (double)LH_MAX(settings->duration_ns, LONGEST_ROUND_NS))
        return lh_fail(err, "lower --size or --qps, or give a --time that covers it",
                       "one message on each QP makes %s, which takes %s at the port's %s",
                       lh_format_size(round_bytes).text, lh_format_time(round_ns).text, lh_format_rate(port_bps).text);
    return true;
}

bool lh_run_plan_make(const struct lh_session_facts *facts, const struct lh_run_settings *asked,
                      struct lh_run_plan *plan, struct lh_adjustments *adjustments, struct lh_error *err)
{
    *plan = (struct lh_run_plan){.settings = *asked, .marking = facts->marking, .rtt_ns = LH_MAX(facts->rtt_ns, 1)};
    plan->settings.by_cm |= facts->needs_cm || crosses_subnets(facts);
    if (!check_wishes(facts, asked, err))
        return false;
    fit_workload(facts, &plan->settings, adjustments);
    fit_times(facts, plan, adjustments);
    fit_queues(facts, plan, adjustments);
    return check_effort(facts, &plan->settings, err);
}

static bool is_sound(const struct lh_run_plan *plan, const struct lh_port_facts *port)
{
    const struct lh_run_settings *settings = &plan->settings;
    const struct lh_workload *workload = &settings->workload;
    bool queues = workload->depth >= 1 && workload->depth <= port->max_depth && plan->stride >= 1 &&
                  plan->stride <= workload->depth && (plan->stride == 1 || !settings->verify) &&
                  plan->read_depth >= 1 && plan->read_depth <= port->max_read_depth &&
                  plan->receive_depth <= port->max_depth && (plan->receive_depth > 0) == takes_receives(settings);
    bool messages = workload->size_bytes >= 1 && workload->size_bytes <= port->max_size_bytes &&
                    lh_is_power_of_two(settings->mtu) && settings->mtu >= LH_MTU_MIN && settings->mtu <= port->mtu;
    bool times = plan->rtt_ns >= 1 && plan->most_ns >= 1 && settings->interval_ns >= LH_NS_PER_MS &&
                 (settings->rate_limit_bps == 0 || settings->rate_limit_bps >= 1);
    bool kinds = (!settings->uc || (workload->op == LH_OP_WRITE && !settings->by_cm && settings->rate_limit_bps > 0)) &&
                 (!plan->is_probe || (settings->direction == LH_RUN_FORWARD && settings->threads == 1));
    return queues && messages && times && kinds && settings->threads >= 1 && settings->threads <= workload->qps;
}

bool lh_run_plan_check(const struct lh_run_plan *plan, const struct lh_port_facts *port, const struct lh_caps *caps,
                       struct lh_error *err)
{
    const struct lh_run_settings *settings = &plan->settings;
    if (!is_sound(plan, port))
        return lh_fail(err, "use the same version of longhaul at both ends", "the run's settings do not fit together");
    if (caps->qps && settings->workload.qps > LH_MAX(caps->qps, plan->is_probe ? LH_PROBE_QPS : 0))
        return lh_fail(err, "lower --qps, or raise the server's --max-qps", "%u QPs are above the cap of %u",
                       settings->workload.qps, caps->qps);
    if (caps->run_ns && plan->most_ns > caps->run_ns)
        return lh_fail(err, "lower --time, or raise the server's --max-time", "the run may last beyond the cap of %s",
                       lh_format_time((double)caps->run_ns).text);
    if (caps->rate_bps && !(settings->rate_limit_bps > 0 && settings->rate_limit_bps <= caps->rate_bps))
        return lh_fail(err, "give --rate-limit, or raise the server's --max-rate",
                       "the run is not within the cap of %s", lh_format_rate(caps->rate_bps).text);
    double memory_bytes = lh_run_plan_memory_bytes(plan, LH_END_SERVER);
    double most_bytes = caps->memory_bytes ? (double)caps->memory_bytes : LH_MEMORY_MAX_BYTES;
    if (memory_bytes > most_bytes)
        return lh_fail(err, "lower --size, --depth, --qps or --threads, or raise the server's --max-memory",
                       "the run would pin %s, above the cap of %s", lh_format_size(memory_bytes).text,
                       lh_format_size(most_bytes).text);
    return true;
}
