#include "bdp/walk/walk.h"

#include "bdp/walk/walker.h"
#include "core/base/numbers.h"

/* These bound the time. A slowed QP takes steps however little it sends, so fewer of those are walked. */
enum { STEPS_MAX = 300000, FEW_QPS = 32, SAMPLES = 64 };

/* The walk lasts for the longer of so many round trips and so many ACK timeouts. */
enum { LENGTH_RTTS = 200, LENGTH_TIMEOUTS = 32 };

/* A QP fails at its eighth timeout in a row. The start of a run varies little, so this margin is enough there. */
enum { FATAL_TIMEOUTS = 6 };

/* One neighbour has a smaller buffer and a faster port, by this share. The other has a slightly slower port. */
#define NEIGHBOUR_SHARE 0.95

/* After so many round trips without a mishap, the QPs that are sending are in their steady state. */
enum { SETTLING_RTTS = 3 };

/* A port that never rests is still filling the queue. */
static bool has_settled(const struct lh_walker *w)
{
    double loaded_rtt_ns = w->load.qp.rtt_ns + w->queue_packets * w->load.queued_ns;
    return w->now_ns - w->mishap_ns > SETTLING_RTTS * loaded_rtt_ns &&
           (w->port_idle_ns > w->mishap_ns || lh_load_burst_share(&w->load) == 0);
}

static bool waits_for_timeout(const struct lh_walker *w, const struct lh_walk_qp *qp)
{
    return qp->answers == 0 && isfinite(qp->deadline_ns) && !lh_walker_sendable_packets(w, qp);
}

/* Passes over the steady time before the next timeout or loss, by bringing those nearer. */
static void skip(struct lh_walker *w, double most_ns)
{
    uint32_t sending = w->load.qps;
    double skip_ns = most_ns;
    for (const struct lh_walk_qp *qp = w->qps; qp < w->qps + w->load.qps; qp++)
        if (waits_for_timeout(w, qp)) {
            sending--;
            skip_ns = fmin(skip_ns, qp->deadline_ns - w->now_ns);
        }
    double pace_ns = lh_load_pace_ns(&w->load, sending);
    skip_ns = fmax(fmin(skip_ns, w->packets_to_loss * pace_ns), 0);
    for (struct lh_walk_qp *qp = w->qps; qp < w->qps + w->load.qps; qp++)
        if (waits_for_timeout(w, qp)) {
            qp->deadline_ns -= skip_ns;
            lh_walker_schedule(w, qp);
        }
    w->skipped_ns += skip_ns;
    w->delivered_packets += skip_ns / pace_ns;
    w->packets_to_loss = fmax(w->packets_to_loss - skip_ns / pace_ns, 0);
    w->mishap_ns = w->now_ns;
}

static bool is_marked(const struct lh_path *path)
{
    return path->congestion_control != LH_CONGESTION_NONE && (path->ecn.min_bytes || path->marks > 0);
}

static double length_ns(const struct lh_load *load)
{
    double round_ns = fmax(load->qp.rtt_ns, lh_load_pace_ns(load, load->qps) * (double)load->qp.message_packets);
    return fmax(LENGTH_RTTS * round_ns, LENGTH_TIMEOUTS * load->timeout_ns);
}

static struct lh_load scaled(struct lh_load load, uint32_t qps)
{
    double times = (double)load.qps / qps;
    load.qps = qps;
    load.link_ns *= times;
    load.port_ns *= times;
    load.paced_ns *= times;
    load.queued_ns *= times;
    load.buffer_packets /= times;
    return load;
}

/*
 * A step is small beside the wire and the queue, but the answers to all that can be on the way must fit their ring.
 * The order in which QPs take turns decides an overflow, so steps grow only to reach a timeout or DCQCN's slow raises.
 */
static uint64_t step_packets(const struct lh_walker *w)
{
    const struct lh_load *load = &w->load;
    double wire = load->qp.rtt_ns / load->link_ns;
    double threshold = lh_unless_zero((double)w->path->ecn.min_bytes) * w->share / load->wire_bytes;
    double on_the_way = fmin(lh_in_flight_packets(&load->qp) * load->qps, wire + load->buffer_packets);
    double small = fmin(on_the_way / 64, fmin(load->buffer_packets, threshold) / 8);
    bool far_to_go = is_marked(w->path) || w->most_timeouts > 0;
    for (const struct lh_walk_qp *qp = w->qps; qp < w->qps + load->qps; qp++)
        far_to_go |= waits_for_timeout(w, qp);
    double needed = far_to_go ? length_ns(load) / 2 / lh_load_pace_ns(load, load->qps) / STEPS_MAX : 1;
    return (uint64_t)fmax(fmax(fmin(small, needed), 4 * on_the_way / LH_WALK_ANSWERS_MAX), 1);
}

/* Fewer QPs on a share of the link behave alike, as long as their share of the queue holds the bursts of several. */
static uint32_t walked_qps(const struct lh_path *path, const struct lh_load *load)
{
    enum { BURSTS = 8 };
    double needed = BURSTS * lh_in_flight_packets(&load->qp) / load->buffer_packets * load->qps;
    return (uint32_t)fmin(is_marked(path) ? FEW_QPS : fmin(fmax(needed, 2 * FEW_QPS), LH_WALK_QPS_MAX), load->qps);
}

static void start(struct lh_walker *w, const struct lh_path *path, const struct lh_load *load)
{
    w->path = path;
    w->load = scaled(*load, walked_qps(path, load));
    w->share = (double)w->load.qps / load->qps;
    w->nic = (struct lh_dcqcn_nic){lh_path_dcqcn(path), lh_path_port_bps(path)};
    lh_walker_draw_loss(w);
    w->next_post_ns = load->paced_ns > 0 ? 0 : INFINITY;
    for (struct lh_walk_qp *qp = w->qps; qp < w->qps + w->load.qps; qp++) {
        qp->deadline_ns = INFINITY;
        lh_walker_schedule(w, qp);
    }
}

/* The packets that had been delivered by some times. */
struct progress {
    struct sample {
        double ns, packets;
    } samples[2 * SAMPLES + 2];
    size_t count;
};

static double delivered_by(const struct progress *progress, double ns)
{
    const struct sample *after = progress->samples + 1;
    while (after < progress->samples + progress->count - 1 && after->ns < ns)
        after++;
    const struct sample *before = after - 1;
    return after->packets - (after->packets - before->packets) * fmax((after->ns - ns) / (after->ns - before->ns), 0);
}

static struct lh_walk sum_up(const struct lh_walker *w, const struct progress *progress)
{
    enum { PARTS = 4 };
    double part_ns = lh_walker_elapsed_ns(w) / PARTS;
    struct lh_walk walk = {.lowest = INFINITY,
                           .overflowed = w->overflow_at_ns > part_ns,
                           .slowed = w->slowed_at_ns > part_ns,
                           .resent_early = w->early_at_ns > part_ns,
                           .ever_overflowed = w->overflow_at_ns > 0,
                           .gave_up = w->most_timeouts >= FATAL_TIMEOUTS || w->danger_at_ns > part_ns};
    for (int part = 0; part < PARTS; part++) {
        double packets = delivered_by(progress, (part + 1) * part_ns) - delivered_by(progress, part * part_ns);
        double rate = packets / part_ns / w->share;
        walk.rate += part > 0 ? rate / (PARTS - 1) : 0;
        walk.lowest = fmin(walk.lowest, rate);
        walk.highest = fmax(walk.highest, rate);
    }
    return walk;
}

static struct lh_walk walk_once(const struct lh_path *path, const struct lh_load *load)
{
    struct lh_walker w = {0};
    start(&w, path, load);
    double end_ns = length_ns(load);
    struct progress progress = {.count = 1};
    for (uint32_t steps = 0; steps < STEPS_MAX && lh_walker_elapsed_ns(&w) < end_ns;) {
        w.step = step_packets(&w);
        double until_ns = lh_walker_elapsed_ns(&w) + end_ns / SAMPLES;
        for (uint32_t end = steps + STEPS_MAX / SAMPLES + 1; steps < end && lh_walker_elapsed_ns(&w) < until_ns;
             steps++) {
            lh_walker_step(&w);
            if (has_settled(&w))
                skip(&w, end_ns / 4);
        }
        progress.samples[progress.count++] = (struct sample){lh_walker_elapsed_ns(&w), w.delivered_packets};
    }
    return sum_up(&w, &progress);
}

/* An overflow can settle or collapse by the smallest change, so the range takes in two neighbours of the load. */
struct lh_walk lh_walk_load(const struct lh_path *path, const struct lh_load *load)
{
    struct lh_walk walk = walk_once(path, load);
    struct lh_load neighbours[] = {*load, *load};
    neighbours[0].buffer_packets *= NEIGHBOUR_SHARE;
    neighbours[0].port_ns *= NEIGHBOUR_SHARE;
    neighbours[1].port_ns += (load->link_ns - load->port_ns) * (1 - NEIGHBOUR_SHARE) / 4;
    for (size_t i = 0; walk.ever_overflowed && !walk.slowed && i < LH_COUNT_OF(neighbours); i++) {
        struct lh_walk other = walk_once(path, &neighbours[i]);
        walk.lowest = fmin(walk.lowest, other.lowest);
        walk.highest = fmax(walk.highest, other.highest);
        walk.gave_up |= other.gave_up;
    }
    return walk;
}
