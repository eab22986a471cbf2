#include "capture/decode/decode.h"
#include "capture/frames.h"
#include "check.h"
#include "core/base/numbers.h"

enum { WIRE_BYTES = 1400 };

static struct lh_packet packet;

static void assert_same_packet(const struct lh_packet *a, const struct lh_packet *b)
{
    assert_true(lh_address_equal(&a->source, &b->source) && lh_address_equal(&a->destination, &b->destination));
    assert_true(a->bth.dest_qpn == b->bth.dest_qpn && a->bth.psn == b->bth.psn &&
                a->bth.message_bytes == b->bth.message_bytes);
    assert_true(a->bth.opcode == b->bth.opcode && a->bth.syndrome == b->bth.syndrome && a->bth.flags == b->bth.flags);
    assert_true(a->payload_bytes == b->payload_bytes && a->network_bytes == b->network_bytes && a->ip_id == b->ip_id);
    assert_true(a->tap == b->tap && a->ttl == b->ttl && a->traffic_class == b->traffic_class);
    assert_true(a->kind == b->kind && a->framing == b->framing);
}

/* Decodes into `packet`, and holds the shortcut to the same result. */
static enum lh_decoded decode_bytes(uint16_t link_type, const uint8_t *bytes, size_t count, uint32_t wire_bytes)
{
    static _Alignas(max_align_t) uint8_t memory[LH_DETAILS_MAX_BYTES];
    struct bytes copy = {0};
    bytes_add(&copy, bytes, count);
    const struct lh_record record = {
        .bytes = count > 0 ? copy.at : bytes,
        .kept_bytes = (uint32_t)count,
        .wire_bytes = wire_bytes,
        .link_type = link_type,
    };
    enum lh_decoded decoded = lh_decode(&record, &packet, &(struct lh_details){memory, sizeof memory});
    struct lh_packet plain;
    if (lh_decode_plain(&record, 1, &(struct lh_batch_end){&plain, &(struct lh_passage){0}}) == 1) {
        assert_int_equal(decoded, LH_DECODED_PACKET);
        assert_same_packet(&plain, &packet);
    }
    bytes_free(&copy);
    return decoded;
}

/* Also tries every truncation, none of which may be called damage, and every byte with each bit flipped. */
static enum lh_decoded decode_link(uint16_t link_type, const char *hex)
{
    struct bytes frame = bytes_of_hex(hex);
    enum lh_decoded whole = decode_bytes(link_type, frame.at, frame.count, WIRE_BYTES);
    for (size_t i = 0; i < frame.count; i++) {
        enum lh_decoded cut = decode_bytes(link_type, frame.at, i, WIRE_BYTES);
        assert_true(cut == whole || cut == LH_DECODED_CLIPPED);
        for (int bit = 0; bit < 8; bit++) {
            frame.at[i] ^= (uint8_t)(1 << bit);
            decode_bytes(link_type, frame.at, frame.count, WIRE_BYTES);
            frame.at[i] ^= (uint8_t)(1 << bit);
        }
    }
    decode_bytes(link_type, frame.at, frame.count, WIRE_BYTES);
    bytes_free(&frame);
    return whole;
}

static enum lh_decoded decode(const char *hex)
{
    return decode_link(LH_LINK_ETHERNET, hex);
}

static void assert_address(const struct lh_address *address, const char *expected)
{
    assert_string_equal(lh_address_format(address, (char[LH_ADDRESS_TEXT_BYTES]){0}), expected);
}

#define OUTER(protocol) ETHERNET("0800") "4500 0500 0000 4000 40" protocol "0000 cb007101 cb007102"
#define VXLAN OUTER("11") UDP("12b5", "04ec") "08000000 00002a00"
#define ERF(type) "00000080 00f15365" type "04 0100 0000 0450"
#define SLL(packet_type) packet_type "0001 0006 0200000000010000 0800"
#define SLL2(ifindex) "0800 0000" ifindex "0001 04 06 0200000000010000"
#define FOUR_TAGS "0001 8100 0002 8100 0003 8100 0004"
#define OVER_IPV4(ip_length, udp_length) ETHERNET("0800") IPV4(ip_length, "11") UDP("12b7", udp_length)

TEST(a_write_is_the_same_in_every_wrapping)
{
    static const struct {
        uint16_t link_type;
        enum lh_framing framing;
        const char *hex;
    } forms[] = {
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2, ROCE_ETHERNET},
        {LH_LINK_RAW, LH_FRAMING_ROCE2, ROCE_IPV4},
        {LH_LINK_IPV4, LH_FRAMING_ROCE2, ROCE_IPV4},
        {LH_LINK_NULL, LH_FRAMING_ROCE2, "02000000" ROCE_IPV4},
        {LH_LINK_SLL, LH_FRAMING_ROCE2, SLL("0000") ROCE_IPV4},
        {LH_LINK_SLL2, LH_FRAMING_ROCE2, SLL2("00000003") ROCE_IPV4},
        {LH_LINK_ERF, LH_FRAMING_ROCE2, ERF("02") "0000" ROCE_ETHERNET},
        {LH_LINK_ERF, LH_FRAMING_ROCE2, ERF("96") "8300000000000000 0300000000000000" ROCE_IPV4},
        {LH_LINK_IPOIB, LH_FRAMING_ROCE2, IPV6("0000", "00") "0800 0000" ROCE_IPV4},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2_VLAN, ETHERNET("8100") "6064 0800" ROCE_IPV4},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2_VLAN, ETHERNET("88a8") "000a 8100 6064 0800" ROCE_IPV4},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2_VLAN, ETHERNET("8100") FOUR_TAGS "8100" FOUR_TAGS "0800" ROCE_IPV4},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2, ETHERNET("8847") "003e8040 003e9140" ROCE_IPV4},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2, ETHERNET("8847") "003e8140 00000000" ROCE_ETHERNET},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2, ETHERNET("8847") "003e8140" ROCE_ETHERNET},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2, VXLAN ROCE_ETHERNET},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2,
         OUTER("11") UDP("17c1", "04ec") "0100 6558 00002a00 01020300" ROCE_ETHERNET},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2, OUTER("11") UDP("19eb", "04ec") "003e8140" ROCE_IPV4},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2, OUTER("04") ROCE_IPV4},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2, ETHERNET("86dd") IPV6("043c", "04") ROCE_IPV4},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2, OUTER("2f") "0000 0800" ROCE_IPV4},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2, OUTER("2f") "b000 6558 00000000 0000002a 00000001" ROCE_ETHERNET},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2, OUTER("2f") "0000 88be" ROCE_ETHERNET},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2, OUTER("2f") "1000 88be 00000001 1000 0001 00000000" ROCE_ETHERNET},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2, OUTER("2f") "0000 22eb 2000 0001 00000000 0000 0000" ROCE_ETHERNET},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2,
         OUTER("2f") "0000 22eb 2000 0001 00000000 0000 0801 0c00000000000000" ROCE_IPV4},
        /* A mirror that cut the frame, and a first fragment: both hold less than the inner lengths say. */
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2, ETHERNET("0800") IPV4("005e", "2f") "0000 88be" ROCE_ETHERNET},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2, ETHERNET("0800") IPV4_FRAGMENT("0214", "2000", "11") ROCE_UDP},
    };
    for (size_t i = 0; i < LH_COUNT_OF(forms); i++) {
        assert_int_equal(decode_link(forms[i].link_type, forms[i].hex), LH_DECODED_PACKET);
        assert_int_equal(packet.kind, LH_PACKET_RDMA);
        assert_int_equal(packet.framing, forms[i].framing);
        assert_address(&packet.source, "192.0.2.1");
        assert_address(&packet.destination, "198.51.100.1");
        assert_true(packet.bth.opcode == LH_WRITE_FIRST && packet.bth.dest_qpn == 0x11 && packet.bth.psn == 0xabcdef);
        assert_true(packet.bth.flags == LH_BTH_RETH && packet.bth.message_bytes == 65536);
        assert_true(packet.payload_bytes == 1024 && packet.network_bytes == 1084);
        assert_true(packet.ttl == 63 && packet.ip_id == 0x1234 && packet.traffic_class == (26 << 2 | 2));
    }
}

TEST(every_network_layer_gives_its_addresses_and_length)
{
    static const struct {
        uint16_t link_type;
        enum lh_framing framing;
        const char *source, *destination;
        uint32_t network_bytes;
        const char *hex;
    } forms[] = {
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2, "192.0.2.1", "198.51.100.1", 1088,
         ETHERNET("0800") "4600 0440 0000 4000 3f11 0000 c0000201 c6336401 01010100" ROCE_UDP},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE2_IPV6, "2001:db8::1", "2001:db8::2", 1104,
         ETHERNET("86dd") IPV6("0428", "11") ROCE_UDP},
        {LH_LINK_IPV6, LH_FRAMING_ROCE2_IPV6, "2001:db8::1", "2001:db8::2", 1128,
         IPV6("0440", "00") "2c01 010c000000000000000000000000 1100 0000 00000001" ROCE_UDP},
        {LH_LINK_ETHERNET, LH_FRAMING_ROCE1, "2001:db8::1", "2001:db8::2", 1096,
         ETHERNET("8915") IPV6("0420", "1b") WRITE_FIRST},
        {LH_LINK_INFINIBAND, LH_FRAMING_INFINIBAND, "LID 4", "LID 258", 1064, "0002 0102 010a 0004" WRITE_FIRST},
        {LH_LINK_ERF, LH_FRAMING_INFINIBAND_GRH, "2001:db8::1", "2001:db8::2", 1104,
         ERF("15") "0003 0102 0114 0004" IPV6("0420", "1b") WRITE_FIRST},
    };
    for (size_t i = 0; i < LH_COUNT_OF(forms); i++) {
        assert_int_equal(decode_link(forms[i].link_type, forms[i].hex), LH_DECODED_PACKET);
        assert_int_equal(packet.framing, forms[i].framing);
        assert_address(&packet.source, forms[i].source);
        assert_address(&packet.destination, forms[i].destination);
        assert_int_equal(packet.network_bytes, forms[i].network_bytes);
        assert_int_equal(packet.payload_bytes, 1024);
    }
}

TEST(payload_leaves_out_each_services_headers_and_the_pad)
{
    /* Each has 100 bytes between the BTH and the ICRC. */
    static const struct {
        const char *hex;
        uint32_t payload_bytes;
        uint8_t flags;
    } packets[] = {
        {OVER_IPV4("0090", "007c") BTH("07") RETH, 100, 0},
        {OVER_IPV4("0090", "007c") "04 30 ffff 00 000011 80 abcdef" RETH, 97, LH_BTH_ACK_REQUEST},
        {OVER_IPV4("0090", "007c") BTH("0b") RETH, 80, LH_BTH_RETH},
        {OVER_IPV4("0090", "007c") BTH("0d") "1f000007", 96, LH_BTH_AETH},
        {OVER_IPV4("0090", "007c") BTH("2a") RETH, 84, LH_BTH_RETH},
        {OVER_IPV4("0090", "007c") BTH("aa") "00000005" RETH, 80, LH_BTH_RETH},
        {OVER_IPV4("0090", "007c") BTH("b0") "1f000007", 96, LH_BTH_AETH},
        {OVER_IPV4("0090", "007c") BTH("65"), 88, 0},
        {OVER_IPV4("0090", "007c") BTH("4a") RETH, 64, 0},
        {OVER_IPV4("0090", "007c") "81 00 ffff 40 000011 00 000000", 0, LH_BTH_BECN},
        {OVER_IPV4("0090", "007c") BTH("e0"), 0, 0},
    };
    for (size_t i = 0; i < LH_COUNT_OF(packets); i++) {
        assert_int_equal(decode(packets[i].hex), LH_DECODED_PACKET);
        assert_int_equal(packet.payload_bytes, packets[i].payload_bytes);
        assert_int_equal(packet.bth.flags, packets[i].flags);
        assert_true(!(packet.bth.flags & LH_BTH_RETH) || packet.bth.message_bytes == 65536);
    }
}

TEST(no_change_within_a_burst_escapes_the_shortcut)
{
    static const char *const frames[] = {
        OVER_IPV4("042c", "0418") BTH("07") RETH,
        ETHERNET("8100") "6064 0800" IPV4("042c", "11") UDP("12b7", "0418") BTH("07") RETH,
        ROCE_ETHERNET,
    };
    static const size_t psn_ends[] = {53, 57, 53};
    size_t repeated = 0;
    for (size_t i = 0; i < LH_COUNT_OF(frames); i++) {
        struct bytes first = bytes_of_hex(frames[i]);
        for (size_t bit = 0; bit < 8 * first.count; bit++) {
            struct bytes second = bytes_of_hex(frames[i]);
            second.at[psn_ends[i]]++;
            second.at[bit / 8] ^= (uint8_t)(1 << bit % 8);
            const struct lh_record burst[] = {
                {1, first.at, (uint32_t)first.count, WIRE_BYTES, .frame = 1, .link_type = LH_LINK_ETHERNET},
                {2, second.at, (uint32_t)second.count, WIRE_BYTES, .frame = 2, .link_type = LH_LINK_ETHERNET},
            };
            struct lh_packet packets[2];
            struct lh_passage repeat;
            size_t count = lh_decode_plain(burst, 2, &(struct lh_batch_end){packets, &repeat});
            assert_int_equal(count, 1 + lh_decode_plain(&burst[1], 1, &(struct lh_batch_end){&packet, &repeat}));
            repeated += packets[0].repeats;
            if (packets[0].repeats)
                packets[1] = lh_packet_repeated(&packets[0], &repeat, 0);
            if (count == 2) {
                assert_same_packet(&packets[1], &packet);
                assert_true(packets[1].time_ns == 2 && packets[1].frame == 2);
            }
            bytes_free(&second);
        }
        bytes_free(&first);
    }
    /* Free to change: two MACs, the IP id, two checksums, and the sixteen bytes after the BTH. */
    assert_int_equal(repeated, 2 * 8 * (12 + 2 + 4 + 16));
}

TEST(a_nak_gives_its_syndrome_only_if_that_was_captured)
{
    decode(OVER_IPV4("0030", "001c") BTH("11") "60000007 00000000");
    assert_true(packet.bth.flags == LH_BTH_AETH && packet.bth.syndrome == 0x60);
    assert_int_equal(decode(OVER_IPV4("0030", "001c") BTH("11") "60"), LH_DECODED_PACKET);
    assert_int_equal(packet.bth.flags, 0);
}

TEST(what_is_skipped_is_told_apart)
{
    static const struct {
        enum lh_decoded decoded;
        const char *hex;
    } frames[] = {
        {LH_DECODED_OTHER, ETHERNET("0806") "0001 0800"},
        {LH_DECODED_OTHER, ETHERNET("0800") IPV4("0040", "11") UDP("0035", "002c")},
        {LH_DECODED_OTHER, ETHERNET("0800") IPV4("0054", "01") "0800 0000 00000000"},
        {LH_DECODED_DAMAGED, ETHERNET("0800") IPV4("0010", "11") ROCE_UDP},
        {LH_DECODED_DAMAGED, ETHERNET("0800") IPV6("0428", "11") ROCE_UDP},
        {LH_DECODED_DAMAGED, OVER_IPV4("0100", "0428") WRITE_FIRST},
        {LH_DECODED_DAMAGED, OVER_IPV4("0030", "001c") WRITE_FIRST},
        {LH_DECODED_DAMAGED, OVER_IPV4("2014", "2000") WRITE_FIRST},
        {LH_DECODED_DAMAGED, OVER_IPV4("043c", "0428") BTH("1f") RETH},
        {LH_DECODED_DAMAGED, OVER_IPV4("043c", "0428") "07 01 ffff 00 000011 00 abcdef" RETH},
        {LH_DECODED_CLIPPED, OVER_IPV4("043c", "0428") "0700ffff"},
        {LH_DECODED_FRAGMENT, ETHERNET("0800") IPV4_FRAGMENT("043c", "0040", "11") ROCE_UDP},
        {LH_DECODED_FRAGMENT, ETHERNET("86dd") IPV6("0430", "2c") "1100 0200 00000001" ROCE_UDP},
        {LH_DECODED_TOO_DEEP, VXLAN ETHERNET("8100") FOUR_TAGS "8100" FOUR_TAGS "0800" ROCE_IPV4},
    };
    for (size_t i = 0; i < LH_COUNT_OF(frames); i++)
        assert_int_equal(decode(frames[i].hex), frames[i].decoded);
    assert_int_equal(decode_link(105, ROCE_ETHERNET), LH_DECODED_UNKNOWN_LINK);
    assert_int_equal(decode_bytes(LH_LINK_ETHERNET, (const uint8_t[10]){0}, 10, 10), LH_DECODED_DAMAGED);
}

TEST(copies_seen_at_other_places_have_other_taps)
{
    decode_link(LH_LINK_SLL2, SLL2("00000003") ROCE_IPV4);
    uint16_t tap = packet.tap;
    assert_int_equal(packet.direction, LH_DIRECTION_OUT);
    decode_link(LH_LINK_SLL2, SLL2("00000004") ROCE_IPV4);
    assert_int_not_equal(packet.tap, tap);
    decode_link(LH_LINK_SLL, SLL("0000") ROCE_IPV4);
    assert_int_equal(packet.direction, LH_DIRECTION_IN);
    decode(ROCE_ETHERNET);
    tap = packet.tap;
    decode(VXLAN ROCE_ETHERNET);
    assert_int_not_equal(packet.tap, tap);
}

#define MAD(attribute)                                                                                                 \
    OVER_IPV4("0134", "0120")                                                                                          \
    "64 00 ffff 00 000001 00 000005  80010000 00000001  01070203 00000000 0000000000000009" attribute "0000 00000000"
#define ZEROS_16 "00000000000000000000000000000000"
#define REQ_START MAD("0010") "aabbccdd 00000000 000000000106485d" ZEROS_16 "000011 10 000000 04"

TEST(a_cm_request_gives_the_connections_settings)
{
    decode(REQ_START "00000000 123456 a6 ffff 35 f0 00000000" ZEROS_16 ZEROS_16 "00000000 000000 98");
    const struct lh_cm *cm = packet.cm;
    assert_true(packet.kind == LH_PACKET_CM && cm->message == LH_CM_REQ);
    assert_true(cm->local_id == 0xaabbccdd && cm->remote_id == LH_CM_ABSENT);
    assert_true(cm->qpn == 0x11 && cm->starting_psn == 0x123456 && cm->mtu == 1024 && cm->ack_timeout == 19);
    assert_true(cm->responder_resources == 16 && cm->initiator_depth == 4);

    decode(REQ_START);
    assert_true(packet.cm->qpn == 0x11 && packet.cm->starting_psn == LH_CM_ABSENT && packet.cm->mtu == LH_CM_ABSENT);
}

TEST(cm_answers_name_both_ends)
{
    decode(MAD("0013") "00000002 00000001 00000000 000022 00 00000000 654321 00 08 02 00 e0");
    assert_true(packet.cm->message == LH_CM_REP && packet.cm->local_id == 2 && packet.cm->remote_id == 1);
    assert_true(packet.cm->qpn == 0x22 && packet.cm->starting_psn == 0x654321);
    assert_true(packet.cm->responder_resources == 8 && packet.cm->initiator_depth == 2);
    decode(MAD("0012") "00000000 00000001 0000 0008");
    assert_string_equal(lh_cm_reject_text(packet.cm->reject_reason), "nobody listens on that port");
    assert_null(lh_cm_reject_text(LH_CM_ABSENT));
    decode(MAD("0015") "00000002 00000001 000011 00");
    assert_true(packet.cm->message == LH_CM_DREQ && packet.cm->qpn == LH_CM_ABSENT);
    decode(MAD("0040") "00000002");
    assert_int_equal(packet.kind, LH_PACKET_RDMA);
}

TEST(pause_frames_give_a_time_for_each_priority)
{
    decode(ETHERNET("8808") "0101 0008 0000 0000 0000 ffff 0000 0000 0000 0000");
    assert_true(packet.kind == LH_PACKET_PAUSE && packet.pause->priorities == 8);
    assert_true(packet.pause->quanta[3] == 0xffff && packet.pause->quanta[4] == 0);
    assert_address(&packet.source, "02:00:00:00:00:01");
    decode(ETHERNET("8808") "0001 0100");
    assert_true(packet.pause->priorities == 0xff && packet.pause->quanta[7] == 256);
}

TEST(too_big_names_the_packet_that_did_not_fit)
{
    decode(OUTER("01") "0304 0000 0000 03e8" ROCE_IPV4);
    const struct lh_too_big *too_big = packet.too_big;
    assert_true(packet.kind == LH_PACKET_TOO_BIG && too_big->mtu == 1000 && too_big->ip_bytes == 1084);
    assert_true(too_big->roce);
    assert_address(&packet.source, "203.0.113.1");
    assert_address(&too_big->destination, "198.51.100.1");
    decode(ETHERNET("86dd") IPV6("0100", "3a") "0200 0000 00000500" IPV6("05b4", "06"));
    assert_true(packet.too_big->mtu == 1280 && packet.too_big->ip_bytes == 1500 && packet.too_big->tcp);
    assert_false(packet.too_big->roce);
}

#define TCP(words_and_flags) "c001 485d 00000064 000000c8" words_and_flags "0200 0000 0000"

TEST(tcp_gives_its_options_and_payload)
{
    decode(ETHERNET("0800") IPV4("003c", "06") TCP("a012") "020405b4 01 030307 0101 080a 00000005 00000006");
    const struct lh_tcp *tcp = packet.tcp;
    assert_true(packet.kind == LH_PACKET_TCP && tcp->flags == (LH_TCP_SYN | LH_TCP_ACK) && packet.payload_bytes == 0);
    assert_true(tcp->seq == 100 && tcp->ack == 200 && tcp->window == 512 && tcp->destination_port == 18525);
    assert_true(tcp->window_scale == 7 && !tcp->sacks_ahead && !tcp->options_cut);

    decode(ETHERNET("0800") IPV4("0098", "06") TCP("8010") "0101 050a 00000010 00000020 616263");
    assert_false(packet.tcp->sacks_ahead); /* it reports a duplicate */
    assert_true(packet.payload_bytes == 100 && packet.tcp->kept_bytes == 3 && packet.tcp->window_scale == -1);
    assert_memory_equal(packet.tcp->payload, "abc", 3);
    decode(ETHERNET("0800") IPV4("0034", "06") TCP("8010") "0101 050a 00000100 00000200");
    assert_true(packet.tcp->sacks_ahead);

    decode(ETHERNET("0800") IPV4("003c", "06") TCP("a002") "020405b4 01");
    assert_true(packet.tcp->options_cut && packet.tcp->window_scale == -1);
}

TEST(tcp_length_ignores_padding_and_survives_offload)
{
    decode(ETHERNET("0800") IPV4("0028", "06") TCP("5010") "000000000000");
    assert_true(packet.payload_bytes == 0 && packet.tcp->kept_bytes == 0);
    decode(ETHERNET("0800") IPV4("0000", "06") TCP("5010") "61");
    assert_int_equal(packet.payload_bytes, WIRE_BYTES - 54);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_is_the_same_in_every_wrapping),
        cmocka_unit_test(every_network_layer_gives_its_addresses_and_length),
        cmocka_unit_test(payload_leaves_out_each_services_headers_and_the_pad),
        cmocka_unit_test(no_change_within_a_burst_escapes_the_shortcut),
        cmocka_unit_test(a_nak_gives_its_syndrome_only_if_that_was_captured),
        cmocka_unit_test(what_is_skipped_is_told_apart),
        cmocka_unit_test(copies_seen_at_other_places_have_other_taps),
        cmocka_unit_test(a_cm_request_gives_the_connections_settings),
        cmocka_unit_test(cm_answers_name_both_ends),
        cmocka_unit_test(pause_frames_give_a_time_for_each_priority),
        cmocka_unit_test(too_big_names_the_packet_that_did_not_fit),
        cmocka_unit_test(tcp_gives_its_options_and_payload),
        cmocka_unit_test(tcp_length_ignores_padding_and_survives_offload),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
