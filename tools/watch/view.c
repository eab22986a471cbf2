#include "tools/watch/watch.h"

static const struct lh_field qp_fields[] = {
    {"pid", "PID"},
    {"command", "Command", .detail = true},
    {"device", "Device"},
    {"qp", "QP"},
    {"type", "Type", .detail = true},
    {"role", "Role", .detail = true},
    {"peer", "Peer", .detail = true},
    {"op", "Op"},
    {"size_bytes", "Size"},
    {"depth", "Depth"},
    {"read_depth", "Read depth", .detail = true},
    {"mtu", "MTU"},
    {"lanes", "Lanes"},
    {"goodput_bps", "Goodput"},
    {"packets_per_second", "Packets/s", .detail = true},
    {"payload_bytes", "Payload", .detail = true},
    {"completion_ns", "Post to completion", .detail = true},
    {"longest_wait_ns", "Longest wait", .detail = true},
    {"idle_fraction", "Idle"},
    {"send_queue", "Send queue", .detail = true},
    {"ack_timeout_ns", "ACK timeout", .detail = true},
    {"received_bytes", "Received", .detail = true},
    {"fewest_receives_left", "Fewest receives left", .detail = true},
    {"limit", "Limit", .detail = true},
    {0},
};

static const struct lh_field group_fields[] = {
    {"pid", "PID"},
    {"command", "Command"},
    {"device", "Device", .detail = true},
    {"peer", "Peer"},
    {"qps", "QPs"},
    {"goodput_bps", "Goodput"},
    {"rtt_ns", "RTT"},
    {"in_flight_packets", "In flight"},
    {"limit", "Limit"},
    {"confidence", "Confidence", .detail = true},
    {0},
};

static const struct lh_field counter_fields[] = {
    {"device", "Device"}, {"name", "Counter"}, {"rise", "Rose by"}, {"meaning", "Meaning", .detail = true}, {0},
};

static const struct lh_block blocks[] = {
    {LH_BLOCK_TABLE, "Senders", "groups", group_fields, .terminal_rows = 8},
    {LH_BLOCK_TABLE, "QPs", "qps", qp_fields, .terminal_rows = 8},
    {LH_BLOCK_TABLE, "Counters that rose, for the whole port", "counters", counter_fields, .terminal_rows = 8},
    {0},
};

static const char *const by_qp[] = {"device", "qp", "role", "pid", "peer", NULL};

static const struct lh_metric metrics[] = {
    {"watch_goodput", "Goodput of the busiest sender", "goodput_bps"},
    {"watch_rtt", "Its round trip without queueing", "rtt_ns"},
    {"watch_qp_rate", "Packets that one QP sends or answers", "packets_per_second", "qps", by_qp},
    {"watch_qp_goodput", "Goodput of one QP", "goodput_bps", "qps", by_qp},
    {0},
};

const struct lh_view lh_watch_view = {blocks, metrics, "goodput_bps"};
