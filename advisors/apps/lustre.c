/* Lustre over ko2iblnd, between one client or router and one server. */
#include <inttypes.h>

#include "advisors/apps/profile.h"
#include "core/base/numbers.h"

enum { CONNS_PER_PEER, PEER_CREDITS };

/*
 * A credit takes up to 260 send requests, and the module lowers a connection's depth until the QP can be created.
 * mlx5 has 32768 blocks in a send queue, and takes three for each such request.
 */
enum { CREDITS_PER_CONN = 32768 / 3 / 260, CONNS_MAX = 64, PEER_CREDITS_MAX = 255, RPC_MIB = 4 };

static struct lh_app_load load(const uint32_t *knobs)
{
    uint32_t slots = LH_MIN(knobs[PEER_CREDITS], knobs[CONNS_PER_PEER] * CREDITS_PER_CONN);
    return (struct lh_app_load){.qps = knobs[CONNS_PER_PEER], .slots = slots, .size_bytes = LH_MIB};
}

static void write_lines(struct lh_remedy *remedy, const struct lh_app_choice *choice)
{
    const uint32_t *knobs = choice->knobs;
    uint32_t peer_credits = knobs[PEER_CREDITS];
    /* An RPC lasts longer than its bulk transfer, by its own request and reply: allow twice the bytes. */
    uint32_t rpcs = LH_MAX(8, (uint32_t)lh_divide_up(UINT64_C(2) * peer_credits, RPC_MIB));

    lh_remedy_line(remedy, "# on clients, servers and routers alike; then reload ko2iblnd");
    lh_remedy_line(remedy,
                   "echo 'options ko2iblnd peer_credits=%" PRIu32 " peer_credits_hiw=%" PRIu32 " credits=%" PRIu32
                   " concurrent_sends=%" PRIu32 " conns_per_peer=%" PRIu32 "' >/etc/modprobe.d/ko2iblnd-wan.conf",
                   peer_credits, (peer_credits + 1) / 2, LH_MAX(256, 8 * peer_credits), peer_credits,
                   knobs[CONNS_PER_PEER]);
    lh_remedy_line(remedy, "# on the clients; max_dirty_mb may be at most a quarter of the RAM");
    lh_remedy_line(remedy, "lctl set_param 'osc.*.max_pages_per_rpc=%dM' 'osc.*.max_rpcs_in_flight=%" PRIu32 "'",
                   RPC_MIB, rpcs);
    lh_remedy_line(remedy, "lctl set_param 'osc.*.max_dirty_mb=2000'");
    lh_remedy_line(remedy,
                   "lctl set_param 'llite.*.max_read_ahead_mb=1024' 'llite.*.max_read_ahead_per_file_mb=%" PRIu32 "'",
                   LH_MAX(256, rpcs * RPC_MIB));
}

const struct lh_profile lh_profile_lustre = {
    .name = "Lustre",
    .action = "In Lustre, set LNet's credits and the RPCs in flight",
    .beyond = "use more servers or LNet routers, since each pair of peers has its own credits",
    /* The module has no limit on connections, but each takes its own receive buffers. */
    .knobs = {[CONNS_PER_PEER] = {1, CONNS_MAX}, [PEER_CREDITS] = {8, PEER_CREDITS_MAX}},
    .ways = {{.op = LH_OP_WRITE, .round_trips = 2}},
    .load = load,
    .write = write_lines,
    .bounds = {.max_qps = CONNS_MAX, .max_depth = CREDITS_PER_CONN, .max_size_bytes = LH_MIB},
    .max_messages = PEER_CREDITS_MAX,
};
