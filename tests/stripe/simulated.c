#include "simulated.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/base/random.h"
#include "core/transport/sim/sim.h"

enum { PROGRAM_QP = LH_LANES_MAX };

struct driver {
    const struct simulated_run *run;
    struct lh_port *ports[2];
    struct lh_group *groups[2];
    struct lh_stripe stripe;
    struct lh_error err;
    struct lh_random random;
    uint64_t posted, completed, reads_done, passed_bytes;
    uint32_t lanes_asked;
    int64_t lanes_open_ns;
};

static void must(const struct driver *driver, bool done)
{
    if (done)
        return;
    fprintf(stderr, "the simulated run failed: %s\n", driver->err.cause);
    exit(1);
}

static bool post_on(struct driver *driver, uint32_t qp, uint32_t id, uint32_t bytes)
{
    enum lh_op op = driver->run->kind == LH_REQUEST_READ ? LH_OP_READ : LH_OP_WRITE;
    struct lh_request request = {.id = id, .count = 1, .op = op, .size_bytes = bytes};
    must(driver, driver->ports[0]->transport->post(driver->groups[0], qp, &request, 1, &driver->err));
    return true;
}

static bool post(void *context, uint64_t number, uint32_t skip_bytes)
{
    struct driver *driver = context;
    (void)number;
    return post_on(driver, PROGRAM_QP, driver->run->size_bytes - skip_bytes, driver->run->size_bytes - skip_bytes);
}

static void complete(void *context, const struct lh_stripe_request *request)
{
    (void)request;
    ((struct driver *)context)->reads_done++;
}

static bool post_fragment(void *context, const struct lh_fragment *fragment)
{
    return post_on(context, fragment->lane, (uint32_t)fragment->number, fragment->local.bytes);
}

static enum lh_key_kind any_key(void *context, uint32_t key)
{
    (void)context;
    (void)key;
    return LH_KEY_VIRTUAL;
}

static const struct lh_stripe_ops ops = {
    .post = post, .complete = complete, .post_fragment = post_fragment, .remote_key = any_key, .local_key = any_key};

static void open_link(struct driver *driver, const struct lh_sim_path *path)
{
    must(driver, lh_sim_open(path, NULL, &driver->ports[0], &driver->ports[1], &driver->err));
    const struct lh_transport *transport = driver->ports[0]->transport;
    struct lh_group_settings group = {
        .qps = LH_LANES_MAX + 1,
        .depth = LH_MAX(driver->run->depth, LH_LANE_DEPTH),
        .read_depth = driver->run->plain ? driver->run->read_depth : path->max_read_depth,
        .mtu = path->path.mtu,
        .ack_timeout = 18,
    };
    for (int end = 0; end < 2; end++)
        must(driver, (driver->groups[end] = transport->open_group(driver->ports[end], &group, &driver->err)));
    for (int end = 0; end < 2; end++)
        must(driver, transport->connect(driver->groups[end], &driver->ports[!end]->facts.address,
                                        &driver->groups[!end]->address, &driver->err));
}

static void fill_send_queue(struct driver *driver)
{
    const struct simulated_run *run = driver->run;
    for (; driver->posted - driver->completed < run->depth; driver->posted++) {
        uint64_t address = run->one_buffer ? 0 : driver->posted % run->depth * run->size_bytes;
        struct lh_stripe_request request = {.id = driver->posted,
                                            .remote_address = address,
                                            .bytes = run->size_bytes,
                                            .kind = (uint8_t)run->kind,
                                            .signalled = true};
        if (lh_stripe_must_hold(&driver->stripe, &request))
            lh_stripe_hold(&driver->stripe, &request, &(struct lh_sge){address, run->size_bytes, 0}, 1);
        else if (post(driver, driver->posted, 0))
            lh_stripe_passed(&driver->stripe, &request);
    }
}

static void poll_all(struct driver *driver, int64_t now_ns)
{
    struct lh_stripe *stripe = &driver->stripe;
    for (; driver->reads_done > 0; driver->reads_done--)
        lh_stripe_polled(stripe, driver->completed++, &(uint32_t){0});
    struct lh_completion completion;
    while (driver->ports[0]->transport->poll(driver->groups[0], &completion, 1, &driver->err) == 1) {
        must(driver, completion.status == 0 || lh_fail_completion(&driver->err, driver->ports[0], &completion));
        if (completion.qp == PROGRAM_QP) {
            driver->passed_bytes += completion.id;
            lh_stripe_polled(stripe, driver->completed++, &(uint32_t){0});
        } else {
            lh_stripe_fragment_done(stripe, completion.id, 0, now_ns);
        }
    }
}

/* Lanes work a round trip after they are asked for. */
static void open_lanes(struct driver *driver, int64_t now_ns, int64_t rtt_ns)
{
    struct lh_stripe *stripe = &driver->stripe;
    if (driver->lanes_asked > stripe->lanes && now_ns >= driver->lanes_open_ns)
        must(driver, lh_stripe_set_lanes(stripe, driver->lanes_asked) || lh_fail_memory(&driver->err));
    if (stripe->wants_lanes && driver->lanes_asked == stripe->lanes && stripe->throttle.lanes > stripe->lanes) {
        driver->lanes_asked = stripe->throttle.lanes;
        driver->lanes_open_ns = now_ns + rtt_ns;
    }
}

/* It ends early for a completion, and is then late, as a thread is. */
static void sleep_until(struct driver *driver, int64_t due_ns)
{
    const struct lh_transport *transport = driver->ports[0]->transport;
    must(driver, transport->wait(driver->groups[0], due_ns, -1, &driver->err));
    uint64_t late_ns = lh_random_next(&driver->random) % (uint64_t)(driver->run->lateness_ns + 1);
    int64_t wake_ns = lh_port_now_ns(driver->ports[0]) + (int64_t)late_ns;
    while (lh_port_now_ns(driver->ports[0]) < wake_ns)
        must(driver, transport->wait(driver->groups[1], wake_ns, -1, &driver->err));
}

static uint64_t count_losses(const struct driver *driver)
{
    uint64_t losses = 0;
    for (int end = 0; end < 2; end++) {
        struct lh_counters counters;
        driver->ports[end]->transport->read_counters(driver->ports[end], &counters);
        for (size_t i = 0; i < counters.count; i++)
            if (strstr("out_of_sequence implied_nak_seq_err local_ack_timeout_err", counters.items[i].name))
                losses += counters.items[i].value;
    }
    return losses;
}

struct simulated_result simulate(const struct simulated_run *run)
{
    struct driver driver = {.run = run};
    struct lh_stripe *stripe = &driver.stripe;
    struct lh_sim_path path;
    must(&driver, lh_sim_parse(run->path, &path, &driver.err));
    open_link(&driver, &path);
    struct lh_stripe_settings settings = {
        .depth = run->depth, .max_sges = 1, .read_depth = run->read_depth, .window_bytes = 512 * path.path.mtu};
    must(&driver, lh_stripe_open(stripe, &settings, &ops, &driver) || lh_fail_memory(&driver.err));
    lh_stripe_set_path(stripe, (struct lh_stripe_rights){.write = true, .read = true}, path.path.rtt_ns, run->most_bps);
    if (run->plain)
        lh_stripe_pass_all(stripe);

    /* The rate is taken from one delivery to another, since a plain QP delivers whole requests, and seldom. */
    int64_t end_ns = run->round_trips * path.path.rtt_ns, first_ns = 0, last_ns = 0;
    uint64_t first_bytes = 0, last_bytes = 0;
    for (int64_t now_ns = 0; now_ns < end_ns; now_ns = lh_port_now_ns(driver.ports[0])) {
        int64_t due_ns;
        do {
            poll_all(&driver, now_ns);
            fill_send_queue(&driver);
            open_lanes(&driver, now_ns, path.path.rtt_ns);
            due_ns = lh_stripe_advance(stripe, now_ns);
        } while (driver.reads_done > 0);
        if (stripe->striped_bytes + driver.passed_bytes > last_bytes) {
            last_bytes = stripe->striped_bytes + driver.passed_bytes;
            last_ns = now_ns;
        }
        if (now_ns <= end_ns / 2) {
            first_bytes = last_bytes;
            first_ns = last_ns;
        }
        if (driver.lanes_asked > stripe->lanes)
            due_ns = LH_MIN(due_ns, driver.lanes_open_ns);
        sleep_until(&driver, LH_MIN(due_ns, end_ns));
    }
    struct simulated_result result = {
        .goodput_bps = 8e9 * (double)(last_bytes - first_bytes) / (double)(last_ns - first_ns),
        .lanes = stripe->lanes,
        .losses = count_losses(&driver),
    };
    lh_stripe_close(stripe);
    for (int end = 0; end < 2; end++) {
        lh_group_close(driver.groups[end]);
        lh_port_close(driver.ports[end]);
    }
    return result;
}
