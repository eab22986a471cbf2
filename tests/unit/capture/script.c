#include "script.h"

#include <stdlib.h>

#include "check.h"

enum { SENDER_QP = 0x11, RECEIVER_QP = 0x22, FIRST_TTL = 64 };

static int64_t time_of(int64_t at_us)
{
    return LH_NS_PER_S + at_us * LH_NS_PER_US;
}

static struct lh_packet *add(struct script *script, int64_t at_us, bool back)
{
    assert_true(script->count < SCRIPT_PACKETS_MAX);
    struct lh_packet *packet = &script->packets[script->count++];
    *packet = (struct lh_packet){
        .time_ns = time_of(at_us),
        .frame = (uint32_t)script->count,
        .ttl = FIRST_TTL - (back ? script->routed_after : script->routed_before),
        .kind = LH_PACKET_RDMA,
        .framing = LH_FRAMING_ROCE2,
    };
    lh_address_set_ipv4(back ? &packet->destination : &packet->source, (const uint8_t[]){192, 0, 2, 1});
    lh_address_set_ipv4(back ? &packet->source : &packet->destination, (const uint8_t[]){192, 0, 2, 2});
    return packet;
}

void script_send(struct script *script, int64_t at_us, uint32_t psn, uint32_t count)
{
    static const uint8_t opcodes[2][2] = {{LH_SEND_MIDDLE, LH_SEND_LAST}, {LH_SEND_FIRST, LH_SEND_ONLY}};
    for (uint32_t i = 0; i < count; i++) {
        bool first = (psn + i) % script->message_packets == 0, last = (psn + i + 1) % script->message_packets == 0;
        struct lh_packet *packet = add(script, at_us + i, false);
        packet->payload_bytes = SCRIPT_PAYLOAD_BYTES;
        packet->bth = (struct lh_bth){.dest_qpn = RECEIVER_QP,
                                      .psn = psn + i,
                                      .opcode = opcodes[first][last],
                                      .flags = last ? LH_BTH_ACK_REQUEST : 0};
    }
}

void script_nak(struct script *script, int64_t at_us, uint32_t psn, uint8_t syndrome)
{
    add(script, at_us, true)->bth = (struct lh_bth){
        .dest_qpn = SENDER_QP, .psn = psn, .opcode = LH_ACKNOWLEDGE, .syndrome = syndrome, .flags = LH_BTH_AETH};
}

void script_ack(struct script *script, int64_t at_us, uint32_t psn)
{
    script_nak(script, at_us, psn, LH_SYNDROME_ACK);
}

void script_pause(struct script *script, int64_t from_us, int64_t to_us)
{
    static const struct lh_pause stop = {.priorities = 1, .quanta = {UINT16_MAX}}, resume = {.priorities = 1};
    for (int resumes = 0; resumes < 2; resumes++) {
        struct lh_packet *packet = add(script, resumes ? to_us : from_us, true);
        packet->kind = LH_PACKET_PAUSE;
        packet->pause = resumes ? &resume : &stop;
    }
}

void script_miss(struct script *script, int64_t from_us, int64_t to_us)
{
    size_t kept = 0;
    for (size_t i = 0; i < script->count; i++)
        if (script->packets[i].time_ns < time_of(from_us) || script->packets[i].time_ns >= time_of(to_us))
            script->packets[kept++] = script->packets[i];
    script->count = kept;
}

static int earliest_first(const void *left, const void *right)
{
    const struct lh_packet *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return (a->frame > b->frame) - (a->frame < b->frame);
}

struct outcome script_play(struct script *script)
{
    struct lh_error err;
    struct outcome outcome;
    size_t flow_count;
    qsort(script->packets, script->count, sizeof *script->packets, earliest_first);
    struct lh_tracker *tracker = lh_tracker_new(1, NULL);
    assert_non_null(tracker);
    assert_true(lh_tracker_add(tracker, &(struct lh_batch){.packets = script->packets, .count = script->count}, &err));
    const struct lh_flow *flow = *lh_tracker_flows(tracker, &flow_count);
    assert_int_equal(flow_count, 1);
    struct lh_inference *inference = lh_inference_new(0, NULL);
    assert_true(inference && lh_inference_measure(inference, &flow, 1) &&
                lh_inference_finish(inference, flow, &outcome.stats, NULL));
    outcome.trip = lh_inference_round_trip(inference, flow);
    outcome.rtt_us = outcome.trip.rtt_ns / LH_NS_PER_US;
    outcome.link_bps = lh_rates_of(lh_inference_path(inference, flow), flow)->link_bps;
    lh_inference_free(inference);
    lh_tracker_free(tracker);
    return outcome;
}
