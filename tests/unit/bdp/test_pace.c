#include "check.h"

#include <stdlib.h>

#include "bdp/pace.h"
#include "core/base/numbers.h"
#include "core/base/random.h"

enum { PACKETS = 120000 };

/* The recurrence as docs/model.md states it, one packet at a time. Gives the pace of the second half. */
static double walk_every_packet_ns(const struct lh_qp_shape *qp)
{
    double *sent = calloc(PACKETS + 1, sizeof *sent);
    double *acked = calloc(PACKETS + 1, sizeof *acked);
    assert_non_null(sent);
    assert_non_null(acked);
    uint64_t spacing = LH_MIN(qp->ack_every, qp->window_packets);
    uint64_t queue = qp->depth * qp->message_packets;
    for (uint64_t i = 1, last_asking = 0; i <= PACKETS; i++) {
        double start = sent[i - 1];
        if (i > qp->window_packets)
            start = fmax(start, acked[i - qp->window_packets]);
        if (i > queue && (i - 1) % qp->message_packets == 0)
            start = fmax(start, acked[i - 1 - queue + qp->message_packets]);
        sent[i] = start + qp->packet_ns;
        if (i % qp->message_packets == 0 || i - last_asking == spacing)
            while (last_asking < i)
                acked[++last_asking] = sent[i] + qp->rtt_ns;
    }
    double pace_ns = (sent[PACKETS] - sent[PACKETS / 2]) / (PACKETS / 2.0);
    free(acked);
    free(sent);
    return pace_ns;
}

static double pace_of(const struct lh_qp_shape *qp)
{
    return lh_pace_ns(qp, lh_pace_by_window_ns(qp));
}

static uint64_t up_to(struct lh_random *random, double most)
{
    return (uint64_t)pow(most + 1, lh_random_fraction(random));
}

TEST(the_solution_matches_a_walk_of_every_packet)
{
    struct lh_random random = {1};
    for (int i = 0; i < 200; i++) {
        struct lh_qp_shape qp = {.rtt_ns = 1e6};
        qp.packet_ns = 10 * (double)up_to(&random, 10000);
        qp.message_packets = up_to(&random, 700);
        qp.window_packets = up_to(&random, 600);
        qp.ack_every = up_to(&random, 300);
        qp.depth = up_to(&random, 128);
        assert_near(pace_of(&qp), walk_every_packet_ns(&qp), 0.02);
    }
}

TEST(a_window_that_reopens_in_steps_is_partly_idle)
{
    /* Of 129 packets, only the first 66 are acknowledged before the sender stops. */
    struct lh_qp_shape qp = {.rtt_ns = 66e6, .message_packets = 1 << 20, .window_packets = 129, .ack_every = 66};
    assert_near(pace_of(&qp), 1e6, 1e-3);
}

TEST(a_read_that_starts_is_answered_whole)
{
    struct lh_qp_shape qp = {.rtt_ns = 192e3, .message_packets = 64, .window_packets = 129, .depth = 16, .read = true};
    assert_near(pace_of(&qp), 1e3, 1e-9);
    assert_near(lh_in_flight_packets(&qp), 192, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_solution_matches_a_walk_of_every_packet),
        cmocka_unit_test(a_window_that_reopens_in_steps_is_partly_idle),
        cmocka_unit_test(a_read_that_starts_is_answered_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
