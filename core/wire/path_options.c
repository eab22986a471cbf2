#include "core/wire/path_options.h"

#include "core/wire/usual.h"

#define AT(member) .offset = offsetof(struct lh_path, member)
#define QUEUED(member) .type = LH_OPTION_U64, AT(member), .unit = LH_UNIT_BYTES, .min = 1, .max = 0x1p40
#define FRACTION(member) .type = LH_OPTION_DOUBLE, AT(member), .unit = LH_UNIT_FRACTION
#define RATE(member) .type = LH_OPTION_DOUBLE, AT(member), .unit = LH_UNIT_BPS, .max = LH_RATE_MAX_BPS
#define DCQCN(member, least, most) .type = LH_OPTION_U32, AT(dcqcn.member), .min = (least), .max = (most)

static const char *const ecn_places[] = {"tail", "head", NULL};

const struct lh_option lh_path_nic_options[] = {
    {"ack-every", .type = LH_OPTION_U32, AT(ack_every), .min = 1, .max = LH_WINDOW_MAX, .fallback = "16",
     .help = "packets from one request for an ACK to the next"},
    {"max-requests", .type = LH_OPTION_U32, AT(max_requests), .min = 1, .max = LH_DEPTH_MAX,
     .help = "the NIC's cap on outstanding messages, per QP (default none)"},
    {"recovery", .type = LH_OPTION_CHOICE, AT(recovery), .choices = lh_recovery_names, .value = "NAME",
     .help = "after a loss (default go-back-n, or soft-roce with its window or --ack-every)"},
    {"framing", .type = LH_OPTION_CHOICE, AT(framing), .choices = lh_framing_names, .value = "NAME",
     .help = "the wire format (default roce2, or infiniband for rates such as EDR)"},
    {"rnr", FRACTION(rnr), .max = 1, .help = "of SENDs, which find no receive buffer"},
    {0},
};

const struct lh_option lh_path_congestion_options[] = {
    {"port-rate", .alias = "port", RATE(port_bps), .help = "of the sender's port (default the link's)"},
    {"queue", QUEUED(queue_bytes), .help = "the buffer before the slowest link (default rate x RTT)"},
    {"other", RATE(other_bps), .help = "of other traffic on that link"},
    {"pfc", QUEUED(pfc_bytes), .help = "of queue, above which the switch pauses the sender"},
    {"ecn", QUEUED(ecn.min_bytes), .help = "of queue, above which the switch marks packets"},
    {"ecn-max", QUEUED(ecn.max_bytes), .help = "of queue, above which it marks them all (default --ecn)"},
    {"ecn-chance", FRACTION(ecn.max_chance), .min = 1e-6, .max = 1,
     .help = "of packets marked just below --ecn-max (default 100%)"},
    {"ecn-at", .type = LH_OPTION_CHOICE, AT(ecn.place), .choices = ecn_places, .fallback = "tail",
     .help = "the end of the queue at which it marks"},
    {"marks", FRACTION(marks), .max = 1, .help = "of packets, which are marked whatever the sender does"},
    {"pause", FRACTION(pause), .max = 0.99, .help = "of the time, for which the receiver pauses the sender"},
    {"cc", .type = LH_OPTION_CHOICE, AT(congestion_control), .choices = lh_congestion_control_names,
     .fallback = "dcqcn", .help = "the sender's congestion control"},
    {0},
};

const struct lh_option lh_path_dcqcn_options[] = {
    {"clamp-tgt-rate", DCQCN(clamp_tgt_rate, 0, 1), .fallback = "0", .help = "1 lowers the target rate at every cut"},
    {"clamp-tgt-rate-after-time-inc", DCQCN(clamp_tgt_rate_after_time_inc, 0, 1), .fallback = "1",
     .help = "1 lowers it at the first cut after a timed raise"},
    {"rpg-time-reset", DCQCN(rpg_time_reset, 1, 131071), .fallback = "300", .help = "microseconds between raises"},
    {"rpg-byte-reset", DCQCN(rpg_byte_reset, 1, 32767), .fallback = "32767",
     .help = "blocks of 64 bytes between raises"},
    {"rpg-threshold", DCQCN(rpg_threshold, 1, 31), .fallback = "1", .help = "raises in a stage"},
    {"rpg-ai-rate", DCQCN(rpg_ai_rate, 1, 1e6), .fallback = "5", .help = "Mb/s that a raise adds in the second stage"},
    {"rpg-hai-rate", DCQCN(rpg_hai_rate, 1, 1e6), .fallback = "50", .help = "Mb/s that a raise adds after that"},
    {"rpg-gd", DCQCN(rpg_gd, 10, 31), .fallback = "11", .help = "a cut takes alpha over 2 to this power"},
    {"rpg-min-dec-fac", DCQCN(rpg_min_dec_fac, 1, 100), .fallback = "50",
     .help = "percent of the rate that a cut keeps at least"},
    {"rpg-min-rate", DCQCN(rpg_min_rate, 1, 1e6), .fallback = "1", .help = "Mb/s below which no cut goes"},
    {"rate-to-set-on-first-cnp", DCQCN(rate_to_set_on_first_cnp, 0, 1e6), .fallback = "0",
     .help = "Mb/s; 0 is the port's rate"},
    {"dce-tcp-g", DCQCN(dce_tcp_g, 0, 1023), .fallback = "1019", .help = "1024ths of alpha that remain after a period"},
    {"dce-tcp-rtt", DCQCN(dce_tcp_rtt, 1, 131071), .fallback = "1", .help = "microseconds in that period"},
    {"rate-reduce-monitor-period", DCQCN(rate_reduce_monitor_period, 0, 1e6), .fallback = "4",
     .help = "microseconds between cuts"},
    {"initial-alpha-value", DCQCN(initial_alpha_value, 0, 1023), .fallback = "1023",
     .help = "alpha at the first CNP, in 1024ths"},
    {"min-time-between-cnps", DCQCN(min_time_between_cnps, 0, 4095), .fallback = "4",
     .help = "microseconds, over all QPs"},
    {0},
};

enum lh_recovery lh_path_usual_recovery(const struct lh_path *path)
{
    bool soft_roce = path->ack_every == LH_SOFT_ROCE_ACK_EVERY || path->window_packets == LH_SOFT_ROCE_WINDOW_PACKETS;
    return soft_roce ? LH_RECOVERY_SOFT_ROCE : LH_RECOVERY_GO_BACK_N;
}

static bool check_thresholds(const struct lh_path *path, struct lh_error *err)
{
    const struct lh_ecn *ecn = &path->ecn;
    if (ecn->max_bytes != 0 && (ecn->min_bytes == 0 || ecn->max_bytes < ecn->min_bytes))
        return lh_fail(err, "give ecn the lower threshold, and ecn-max the upper", "ecn-max needs an ecn below it");
    if (ecn->max_chance != 0 && ecn->max_bytes == 0)
        return lh_fail(err, "add the upper threshold", "ecn-chance does nothing without ecn-max");
    uint64_t queue_bytes = lh_path_queue_bytes(path);
    if (path->pfc_bytes >= queue_bytes || ecn->min_bytes >= queue_bytes)
        return lh_fail(err, "leave room in the queue above the threshold", "%s is not below queue",
                       path->pfc_bytes >= queue_bytes ? "pfc" : "ecn");
    return true;
}

bool lh_path_check(const struct lh_path *path, struct lh_error *err)
{
    if (path->hosts <= 1 && path->port_bps != 0 && path->port_bps < path->rate_bps)
        return lh_fail(err, "give the slowest hop as rate, even if that is the port", "port is slower than rate");
    if (path->other_bps >= path->rate_bps)
        return lh_fail(err, "leave some of the link for the sender", "other is not below rate");
    if (lh_framing_is_infiniband(path->framing) && (path->pause > 0 || path->pfc_bytes > 0))
        return lh_fail(err, "leave it out, or set framing to roce2", "%s: InfiniBand has no pause frames",
                       path->pause > 0 ? "pause" : "pfc");
    return check_thresholds(path, err);
}
