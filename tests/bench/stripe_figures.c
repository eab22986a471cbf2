/* stripe_figures simulated | null: boost's logic at the real size. See boost.py. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "simulated.h"

enum { SIZE_BYTES = 100000000, DEPTH = 32, IN_FLIGHT_MAX = 1 << 18, TICK_NS = 50000, RTT_NS = 20000000 };
#define LINE_BYTES_PER_NS 50.0

static void on_simulator(const char *path, double rate_bps, uint32_t plain_round_trips)
{
    struct simulated_run run = {
        .path = path, .size_bytes = SIZE_BYTES, .depth = DEPTH, .round_trips = 60, .one_buffer = true};
    struct simulated_result boosted = simulate(&run);
    run.plain = true;
    run.round_trips = plain_round_trips;
    printf("| %s | %.2f | %.1f | %.1f%% | %u |\n", path, simulate(&run).goodput_bps / 1e9, boosted.goodput_bps / 1e9,
           100 * boosted.goodput_bps / (rate_bps * 1024 / 1106), boosted.lanes);
}

/* A device that only notes when each fragment would complete, on a link of 400 Gb/s of payload. */
struct null_device {
    int64_t now_ns, done_ns[IN_FLIGHT_MAX];
    double link_free_ns;
    uint64_t posted, completed, tails;
};

static bool post(void *context, uint64_t number, uint32_t skip_bytes)
{
    (void)number, (void)skip_bytes;
    ((struct null_device *)context)->tails++;
    return true;
}

static bool post_fragment(void *context, const struct lh_fragment *fragment)
{
    struct null_device *device = context;
    device->link_free_ns =
        LH_MAX(device->link_free_ns, (double)device->now_ns) + fragment->local.bytes / LINE_BYTES_PER_NS;
    device->done_ns[device->posted++ % IN_FLIGHT_MAX] = (int64_t)device->link_free_ns + RTT_NS;
    return true;
}

static enum lh_key_kind any_key(void *context, uint32_t key)
{
    (void)context, (void)key;
    return LH_KEY_VIRTUAL;
}

static void run_for(struct lh_stripe *stripe, struct null_device *device, int64_t time_ns)
{
    struct lh_stripe_request request = {.bytes = SIZE_BYTES, .signalled = true};
    for (int64_t end_ns = device->now_ns + time_ns; device->now_ns < end_ns; device->now_ns += TICK_NS) {
        while (device->completed < device->posted &&
               device->done_ns[device->completed % IN_FLIGHT_MAX] <= device->now_ns)
            lh_stripe_fragment_done(stripe, device->completed++, 0, device->now_ns);
        for (; device->tails > 0; device->tails--)
            lh_stripe_polled(stripe, 0, &(uint32_t){0});
        while (lh_stripe_room(stripe) > 0)
            lh_stripe_hold(stripe, &request, &(struct lh_sge){.bytes = SIZE_BYTES}, 1);
        lh_stripe_advance(stripe, device->now_ns);
    }
}

static void on_null_device(void)
{
    static const struct lh_stripe_ops ops = {.post = post, .post_fragment = post_fragment, .remote_key = any_key};
    static struct null_device device;
    struct lh_stripe stripe;
    if (!lh_stripe_open(&stripe, &(struct lh_stripe_settings){DEPTH, 1, 1, 512 << 10}, &ops, &device))
        exit(1);
    lh_stripe_set_path(&stripe, (struct lh_stripe_rights){.write = true}, RTT_NS, 0);
    if (!lh_stripe_set_lanes(&stripe, LH_LANES_MAX))
        exit(1);
    run_for(&stripe, &device, LH_NS_PER_S);
    double least_share = 1, gigabits = 0, fragments = 0;
    for (int turn = 0; turn < 10; turn++) {
        uint64_t bytes = stripe.striped_bytes, completed = device.completed;
        int64_t start_ns = lh_clock_cpu_ns();
        run_for(&stripe, &device, LH_NS_PER_S);
        least_share = LH_MIN(least_share, (double)(lh_clock_cpu_ns() - start_ns) / 1e9);
        gigabits = 8e-9 * (double)(stripe.striped_bytes - bytes);
        fragments = (double)(device.completed - completed);
    }
    printf("| %.0f | %.2f | %.1f%% |\n", gigabits, fragments / 1e6, 100 * least_share);
    lh_stripe_close(&stripe);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "null") == 0) {
        on_null_device();
        return 0;
    }
    on_simulator("sim:rate=40G,rtt=5ms,mtu=1024,window=512", 40e9, 1000);
    on_simulator("sim:rate=400G,rtt=20ms,mtu=1024,window=512", 400e9, 1000);
    return 0;
}
