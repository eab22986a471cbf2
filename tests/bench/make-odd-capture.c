/* Writes a capture that is as awkward as it can be in one way, to show that time and memory still follow its size.
 *
 *   make-odd-capture SHAPE PACKETS > odd.pcap
 *   make-odd-capture --list
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/bytes.h"
#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "core/base/random.h"
#include "core/wire/opcode.h"

enum { RC_OPCODES = LH_ACKNOWLEDGE + 1, SYNDROME_ACK = LH_SYNDROME_ACK | LH_SYNDROME_NO_CREDITS };
enum { MTU = 1024, TAGS_MAX = 8, RECORD_MAX_BYTES = 1 << 20 };

/* A shape changes what it needs from one packet to the next. */
struct packet {
    uint64_t time_ns;
    uint32_t host, qpn, psn;
    uint32_t message_bytes, tags, pad_bytes;
    uint8_t opcode, syndrome;
    bool asks;
};

struct maker {
    struct packet packet;
    uint64_t index, count;
    struct lh_random random;
    uint32_t sent; /* the next new PSN */
};

static uint64_t below(struct maker *maker, uint64_t end)
{
    return lh_random_next(&maker->random) % end;
}

static void flows(struct maker *maker)
{
    maker->packet.qpn++;
}

static void hosts(struct maker *maker)
{
    maker->packet.host++;
}

/* Were the flow table's hash not seeded, these keys would all start their search in a sixteenth of its slots. */
static void colliding_keys(struct maker *maker)
{
    const uint64_t first_route = UINT64_C(1) << 35;
    do
        maker->packet.qpn++;
    while (lh_mix64(first_route | maker->packet.qpn) & 0x3c000);
}

/* Every QP waits to be paired with its answers, and no answer fits any. */
static void stray_answers(struct maker *maker)
{
    bool answer = maker->index >= maker->count / 2;
    maker->packet.qpn++;
    maker->packet.opcode = answer ? LH_ACKNOWLEDGE : LH_WRITE_ONLY;
    maker->packet.psn = answer ? 1 << 22 : 0;
}

/* Sends a packet, and acknowledges an earlier one, by turns. */
static void converse(struct maker *maker, uint32_t step, uint32_t lag)
{
    bool answer = maker->index % 2;
    maker->sent += answer ? 0 : step;
    maker->packet.opcode = answer ? LH_ACKNOWLEDGE : LH_WRITE_ONLY;
    maker->packet.psn = maker->sent - (answer ? lag : 0);
}

/* As many flows as can each fill a log. */
static void busy_flows(struct maker *maker)
{
    uint64_t qps = maker->count / 1000 + 1;
    converse(maker, maker->index / 2 % qps == 0, 1);
    maker->packet.qpn = (uint32_t)(2 + maker->index / 2 % qps);
}

/* QPs that take turns packet by packet, so that there is no burst. Each 32nd packet of a QP is acknowledged. */
static void interleaved(struct maker *maker)
{
    enum { QPS = 48, ACK_EVERY = 32, WINDOW = 512 };
    uint64_t turn = maker->index / QPS % (ACK_EVERY + 1);
    maker->sent += maker->index % QPS == 0 && turn < ACK_EVERY;
    maker->packet.qpn = (uint32_t)(2 + maker->index % QPS);
    maker->packet.opcode = turn < ACK_EVERY ? LH_WRITE_MIDDLE : LH_ACKNOWLEDGE;
    maker->packet.asks = turn == ACK_EVERY - 1;
    maker->packet.psn = (maker->packet.qpn << 18) + maker->sent - (turn < ACK_EVERY ? 0 : WINDOW);
}

static void psn_holes(struct maker *maker)
{
    converse(maker, 1 + (uint32_t)below(maker, 1 << 17), (uint32_t)below(maker, 1 << 18));
}

static void psn_leaps(struct maker *maker)
{
    converse(maker, (uint32_t)below(maker, 1 << 24), 0);
}

static void huge_reads(struct maker *maker)
{
    converse(maker, 1 << 19, 0);
    maker->packet.opcode = maker->index % 2 ? LH_READ_RESPONSE_FIRST : LH_READ_REQUEST;
    maker->packet.message_bytes = UINT32_MAX - (uint32_t)below(maker, UINT32_MAX / 2);
}

static void no_answers(struct maker *maker)
{
    maker->packet.psn++;
}

/* Half of all packets are in flight at once, and then each is acknowledged. */
static void huge_window(struct maker *maker)
{
    maker->packet.opcode = maker->index < maker->count / 2 ? LH_WRITE_ONLY : LH_ACKNOWLEDGE;
    maker->packet.psn = (uint32_t)(maker->index % (maker->count / 2 + 1));
    maker->packet.time_ns -= 990;
}

static void resend_storm(struct maker *maker)
{
    converse(maker, 1, 1000);
    maker->packet.time_ns += 30 * LH_NS_PER_US;
    maker->packet.syndrome = below(maker, 2) ? LH_SYNDROME_SEQUENCE_NAK : SYNDROME_ACK;
    if (maker->packet.opcode == LH_WRITE_ONLY && below(maker, 2))
        maker->packet.psn = maker->sent-- - (uint32_t)below(maker, 1000);
}

static void one_instant(struct maker *maker)
{
    converse(maker, 1, 100);
    maker->packet.time_ns = 0;
}

/* Silences that are each just believable, from 1970 until the format ends, and from there again. */
static void centuries(struct maker *maker)
{
    converse(maker, 1, 100);
    maker->packet.time_ns += below(maker, 29 * 86400 * LH_NS_PER_S) >> below(maker, 24);
}

static void random_times(struct maker *maker)
{
    converse(maker, 1, 100);
    maker->packet.time_ns = below(maker, UINT32_MAX * LH_NS_PER_S);
}

/* Any opcode, syndrome and gap, at PSNs close enough to be taken for a few long connections. */
static void noise(struct maker *maker)
{
    struct packet *packet = &maker->packet;
    maker->sent += (uint32_t)below(maker, 3);
    packet->time_ns += below(maker, LH_NS_PER_S) >> below(maker, 30);
    packet->qpn = 2 + (uint32_t)below(maker, 3);
    packet->psn = maker->sent - (uint32_t)(below(maker, 1 << 12) >> below(maker, 20));
    packet->opcode = (uint8_t)below(maker, RC_OPCODES);
    packet->syndrome = below(maker, 8) ? SYNDROME_ACK : (uint8_t)below(maker, 128);
    packet->message_bytes = (uint32_t)(below(maker, 1 << 20) >> below(maker, 20));
    packet->asks = below(maker, 2);
}

static void deepest_tags(struct maker *maker)
{
    converse(maker, 1, 100);
    maker->packet.tags = TAGS_MAX;
}

/* One record in ten thousand. */
static void largest_records(struct maker *maker)
{
    converse(maker, 1, 100);
    maker->packet.pad_bytes = maker->index % 10000 ? 0 : RECORD_MAX_BYTES;
}

static const struct shape {
    const char *name;
    void (*next)(struct maker *maker);
} shapes[] = {
    {"flows", flows},
    {"hosts", hosts},
    {"colliding-keys", colliding_keys},
    {"stray-answers", stray_answers},
    {"busy-flows", busy_flows},
    {"interleaved", interleaved},
    {"psn-holes", psn_holes},
    {"psn-leaps", psn_leaps},
    {"huge-reads", huge_reads},
    {"no-answers", no_answers},
    {"huge-window", huge_window},
    {"resend-storm", resend_storm},
    {"one-instant", one_instant},
    {"centuries", centuries},
    {"random-times", random_times},
    {"noise", noise},
    {"deepest-tags", deepest_tags},
    {"largest-records", largest_records},
};

/* IPv4, UDP, the BTH and sixteen bytes more. Gives the IP length. */
static uint32_t put_headers(uint8_t *ip, const struct packet *packet)
{
    const struct lh_opcode *opcode = lh_opcode_of(packet->opcode);
    bool has_payload = packet->opcode != LH_ACKNOWLEDGE && packet->opcode != LH_READ_REQUEST;
    uint32_t ip_bytes = 44U + opcode->extension_bytes + (has_payload ? MTU : 0);
    lh_put_be(ip, 0x45000000 | ip_bytes, 4);
    lh_put_be(ip + 4, 0x400040110000, 8);
    lh_put_be(ip + (opcode->response ? 16 : 12), 0x0a000000 + packet->host, 4);
    lh_put_be(ip + (opcode->response ? 12 : 16), 0xc6336401, 4);
    lh_put_be(ip + 20, 0xc0000000 | LH_ROCE2_UDP_PORT, 4);
    lh_put_be(ip + 24, (ip_bytes - 20) << 16, 4);
    lh_put_be(ip + 28, (uint32_t)packet->opcode << 24 | 0xffff, 4);
    lh_put_be(ip + 32, packet->qpn & 0xffffff, 4);
    lh_put_be(ip + 36, (uint32_t)packet->asks << 31 | (packet->psn & 0xffffff), 4);
    ip[40] = packet->syndrome;
    lh_put_be(ip + 52, packet->message_bytes, 4);
    return ip_bytes;
}

static void emit(const struct packet *packet)
{
    static uint8_t frame[RECORD_MAX_BYTES];
    uint32_t link_bytes = 14 + 4 * packet->tags;
    for (uint32_t at = 12; at < link_bytes; at += 4)
        lh_put_be(frame + at, at + 2 < link_bytes ? 0x8100 : 0x0800, 2);
    uint32_t wire_bytes = LH_MAX(link_bytes + put_headers(frame + link_bytes, packet), packet->pad_bytes);
    uint32_t kept_bytes = LH_MAX(LH_MIN(wire_bytes, link_bytes + 56), packet->pad_bytes);
    const uint32_t header[] = {(uint32_t)(packet->time_ns / LH_NS_PER_S), (uint32_t)(packet->time_ns % LH_NS_PER_S),
                               kept_bytes, wire_bytes};
    fwrite_unlocked(header, sizeof header, 1, stdout);
    fwrite_unlocked(frame, kept_bytes, 1, stdout);
}

static int write_capture(const struct shape *shape, uint64_t count)
{
    const uint32_t header[] = {0xa1b23c4d, 0x00040002, 0, 0, RECORD_MAX_BYTES, 1};
    fwrite(header, sizeof header, 1, stdout);
    struct maker maker = {
        .packet = {.qpn = 2, .message_bytes = MTU, .opcode = LH_WRITE_ONLY, .syndrome = SYNDROME_ACK, .asks = true},
        .count = count,
    };
    for (; maker.index < count; maker.index++) {
        maker.packet.time_ns += LH_NS_PER_US;
        shape->next(&maker);
        emit(&maker.packet);
    }
    return fflush(stdout) != 0;
}

int main(int argc, char **argv)
{
    bool lists = argc == 2 && strcmp(argv[1], "--list") == 0;
    for (const struct shape *shape = shapes; shape < shapes + LH_COUNT_OF(shapes); shape++) {
        if (lists)
            puts(shape->name);
        else if (argc == 3 && strcmp(argv[1], shape->name) == 0)
            return write_capture(shape, strtoull(argv[2], NULL, 10));
    }
    if (!lists)
        fputs("usage: make-odd-capture (SHAPE PACKETS > FILE | --list)\n", stderr);
    return lists ? 0 : 2;
}
