/* The flow tracker and all that follows it, on a few hosts and QPs. Each eight bytes of input are one packet. */
#include <stdlib.h>

#include "advisors/analysis/traffic.h"
#include "advisors/rules/rules.h"
#include "capture/decode/record.h"
#include "capture/flows/tracker.h"
#include "capture/timeline/timeline.h"
#include "core/base/numbers.h"
#include "core/wire/psn.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { RECORD_BYTES = 8, STREAMS = 4 };

/* PSNs and times go by steps, so that a small change to the input keeps the rest of it plausible. */
struct maker {
    int64_t time_ns;
    uint32_t psns[STREAMS];
    struct lh_tcp tcp;
    struct lh_pause pause;
    struct lh_passage repeats[32];
};

static void make_tcp(struct lh_packet *packet, struct maker *maker, const uint8_t *record, uint32_t sequence)
{
    static const uint8_t request[20] = "MPA ID Req Frame\0\1";
    static const uint8_t write[16] = {0x04, 0x0a, 0xc1, 0x40};
    bool opens = record[1] == 0;
    maker->tcp =
        (struct lh_tcp){opens ? request : write, packet->payload_bytes ? (opens ? sizeof request : sizeof write) : 0,
                        .seq = sequence * 1040,  .ack = sequence * 1040,
                        .window = record[6],     .flags = record[1] == 1 ? LH_TCP_SYN : LH_TCP_ACK};
    packet->kind = LH_PACKET_TCP;
    packet->framing = LH_FRAMING_IWARP;
    packet->payload_bytes = packet->payload_bytes ? 1040 : 0;
    packet->tcp = &maker->tcp;
}

static void add_repeats(struct lh_packet *packet, struct maker *maker, const uint8_t *record)
{
    packet->repeats = record[6] % LH_COUNT_OF(maker->repeats);
    for (size_t i = 0; i < packet->repeats; i++) {
        maker->time_ns = LH_MIN(maker->time_ns + 8 * (int64_t)record[5], LH_TIME_MAX_NS);
        maker->repeats[i] = (struct lh_passage){.time_ns = maker->time_ns, .ip_id = packet->ip_id};
    }
}

static struct lh_packet make_packet(struct maker *maker, const uint8_t *record)
{
    uint8_t choice = record[0];
    bool back = choice & 4;
    uint32_t *psn = &maker->psns[choice & 3];
    int64_t step = (int8_t)record[2] * (choice & 8 ? INT64_C(30000) : 1);
    uint32_t sequence = lh_psn_add(*psn, step);
    *psn = back ? *psn : lh_psn_add(sequence, 1);
    maker->time_ns = LH_MIN(maker->time_ns + ((int64_t)record[3] << record[4] % 54), LH_TIME_MAX_NS);

    struct lh_packet packet = {maker->time_ns, .payload_bytes = record[5] & 1 ? 1024 : record[5],
                               .ttl = (uint8_t)(64 - (record[7] & 1)), .ip_id = record[7] >> 1};
    lh_address_set_ipv4(&packet.source, (const uint8_t[]){192, 0, 2, back});
    lh_address_set_ipv4(&packet.destination, (const uint8_t[]){192, 0, 2, !back});
    const struct lh_opcode *opcode = lh_opcode_of(record[1]);
    packet.bth = (struct lh_bth){
        .dest_qpn = 2U + (choice & 3),
        .psn = sequence,
        .message_bytes = (uint32_t)record[6] << record[7] % 25,
        .opcode = record[1],
        .syndrome = record[6],
        .flags = (uint8_t)((choice >> 4 & 1) | (opcode->reth ? LH_BTH_RETH : 0) | (opcode->aeth ? LH_BTH_AETH : 0)),
    };
    if (choice >> 5 == 6) {
        make_tcp(&packet, maker, record, sequence);
    } else if (choice >> 5 == 7) {
        maker->pause = (struct lh_pause){.priorities = 1, .quanta = {lh_be16(record + 5)}};
        packet.kind = LH_PACKET_PAUSE;
        packet.pause = &maker->pause;
    } else if (choice >> 5 == 5 && !back) {
        add_repeats(&packet, maker, record);
        *psn = lh_psn_add(*psn, packet.repeats);
    }
    return packet;
}

static void judge_flows(const struct lh_tracker *tracker, struct lh_inference *inference)
{
    size_t count;
    struct lh_flow *const *flows = lh_tracker_flows(tracker, &count);
    for (size_t i = 0; i < count; i++) {
        struct lh_flow_stats stats;
        struct lh_timeline *timeline = NULL;
        struct lh_phase phases[LH_PHASES_MAX];
        struct lh_flow_totals totals = {0};
        const struct lh_flow *flow = flows[i];
        if (!lh_inference_measure(inference, &flow, 1) ||
            !lh_inference_finish(inference, flows[i], &stats, i == 0 ? &timeline : NULL))
            abort();
        if (timeline)
            lh_timeline_phases(timeline, phases);
        free(timeline);
        lh_totals_add(&totals, flows[i], &stats);
        struct lh_traffic traffic = lh_traffic_of(&totals, inference, lh_tracker_notes(tracker), true);
        if (traffic.evidence.path.rtt_ns < 0 || traffic.evidence.goodput_bps < 0 || traffic.longest_stall_ns < 0)
            abort();
        struct lh_findings findings = {0};
        if (i == 0)
            lh_rules_apply(&traffic.evidence, &traffic.verdict, LH_APP_NONE, &findings);
        lh_findings_free(&findings);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct lh_error err;
    struct maker maker = {0};
    struct lh_inference *inference = lh_inference_new(0, NULL);
    struct lh_log_reader reader = lh_inference_reader(inference);
    struct lh_tracker *tracker = inference ? lh_tracker_new(1, &reader) : NULL;
    bool ok = tracker != NULL;
    for (size_t at = 0; ok && at + RECORD_BYTES <= size; at += RECORD_BYTES) {
        struct lh_packet packet = make_packet(&maker, data + at);
        ok = lh_tracker_add(tracker, &(struct lh_batch){&packet, 1, maker.repeats}, &err);
    }
    if (ok)
        judge_flows(tracker, inference);
    lh_tracker_free(tracker);
    lh_inference_free(inference);
    return 0;
}
