#include <zlib.h>
#include <zstd.h>

#include "capture/decode/record.h"
#include "capture/reading.h"
#include "check.h"
#include "core/base/numbers.h"
#include "support/memory_file.h"

/* 1,700,000,000 s and a half, in each format's way. */
#define HALF_PAST_NS (START_NS + 500 * LH_NS_PER_MS)
#define RECORD "00f15365 0065cd1d 46000000 4a040000" ROCE_ETHERNET
#define SECTION "0a0d0d0a 1c000000 4d3c2b1a 0100 0000 ffffffffffffffff 1c000000"
#define INTERFACE(link_type) "01000000 14000000" link_type "0000 00000000 14000000"
#define INTERFACE_IN(resolution) "01000000 1c000000 0100 0000 00000000 0900 0100" resolution "000000 1c000000"
#define MICROSECONDS "240a0600 20e12518"
#define PACKET(id, time) "06000000 68000000" id time "46000000 4a040000" ROCE_ETHERNET "0000 68000000"
#define PCAPNG SECTION INTERFACE("0100") PACKET("00000000", MICROSECONDS)

static struct reading read_hex(const char *hex)
{
    struct bytes file = bytes_of_hex(hex);
    struct reading reading = read_bytes(file);
    bytes_free(&file);
    return reading;
}

/* No prefix may fail once the magic is there, and each gives no fewer frames than a shorter one. */
static void assert_every_prefix_is_read(struct bytes file)
{
    uint64_t frames = 0;
    for (size_t count = 4; count < file.count; count++) {
        struct reading cut = read_bytes_alone((struct bytes){file.at, count});
        assert_true(cut.finished && cut.totals.packets >= frames && cut.totals.damaged_packets == 0);
        assert_true(cut.totals.truncated_files == 1 || count % 2 == 0); /* no record ends at an odd offset */
        frames = cut.totals.packets;
        reading_free(&cut);
    }
}

TEST(every_format_gives_the_frame_and_its_time)
{
    static const char *const files[] = {
        PCAP_HEADER RECORD,
        "d4c3b2a1 0200 0400 00000000 00000000 00000400 01000000  00f15365 20a10700 46000000 4a040000" ROCE_ETHERNET,
        "a1b23c4d 0002 0004 00000000 00000000 00040000 00000001  6553f100 1dcd6500 00000046 0000044a" ROCE_ETHERNET,
        "a1b2c3d4 0002 0004 00000000 00000000 00040000 24000001  6553f100 0007a120 00000046 0000044a" ROCE_ETHERNET,
        "34cdb2a1 0200 0400 00000000 00000000 00000400 01000000  00f15365 20a10700 46000000 4a040000 "
        "0000000000000000" ROCE_ETHERNET,
        "d4c3b2a1 0200 0400 00000000 00000000 00000400 c5000000  01000000 00000000 48000000 4c040000 "
        "00000080 00f15365 16 04 044c 0000 043c" ROCE_IPV4,
        PCAPNG,
        SECTION INTERFACE_IN("09") PACKET("00000000", "fe9c9717 0065f753"),
        SECTION INTERFACE_IN("81") PACKET("00000000", "00000000 01e2a7ca"),
        SECTION INTERFACE_IN("a0") PACKET("00000000", "00f15365 00000080"),
        SECTION "01000000 20000000 0100 0000 00000000 0e00 0800 00f1536500000000 20000000" PACKET("00000000",
                                                                                                  "00000000 20a10700"),
        SECTION INTERFACE("0100") "02000000 68000000 0000 0700" MICROSECONDS "46000000 4a040000" ROCE_ETHERNET
                                  "0000 68000000",
        "0a0d0d0a 0000001c 1a2b3c4d 0001 0000 ffffffffffffffff 0000001c  00000001 00000014 0001 0000 00000000 00000014"
        "00000006 00000068 00000000 00060a24 1825e120 00000046 0000044a" ROCE_ETHERNET "0000 00000068",
    };
    for (size_t i = 0; i < LH_COUNT_OF(files); i++) {
        struct bytes file = bytes_of_hex(files[i]);
        struct reading got = read_bytes(file);
        assert_true(got.finished && got.count == 1 && got.totals.truncated_files == 0);
        assert_int_equal(got.packets[0].time_ns, HALF_PAST_NS);
        assert_true(got.packets[0].bth.psn == 0xabcdef && got.packets[0].frame == 1 && got.totals.rdma_packets == 1);
        assert_every_prefix_is_read(file);
        reading_free(&got);
        bytes_free(&file);
    }
}

TEST(pcapng_interfaces_have_their_own_link_types_until_the_next_section)
{
    struct reading got =
        read_hex(SECTION INTERFACE("0100") INTERFACE("6500") PACKET("00000000", MICROSECONDS) /**/
                 "06000000 60000000 01000000" MICROSECONDS "38000000 3c040000" ROCE_IPV4 "0200 0400 02000000 60000000"
                 "ad0b0000 10000000 00000000 10000000" SECTION INTERFACE("6500") /**/
                 "03000000 48000000 3c040000" ROCE_IPV4 "48000000");
    assert_true(got.finished && got.count == 3 && got.totals.packets == 3);
    assert_true(got.packets[1].tap != got.packets[0].tap && got.packets[1].direction == LH_DIRECTION_OUT);
    assert_true(got.packets[2].frame == 4 && got.packets[2].time_ns == HALF_PAST_NS);
    reading_free(&got);
}

#define AT(id, microseconds) PACKET(id "000000", "00000000" microseconds "000000")

TEST(interfaces_that_were_written_in_bursts_are_put_in_order)
{
    struct reading got = read_hex(SECTION INTERFACE("0100") INTERFACE("0100") INTERFACE("0100") /**/
                                  AT("00", "02") AT("00", "04") AT("00", "05") AT("01", "01") AT("01", "03") "0600");
    static const uint32_t frames[] = {4, 1, 5, 2, 3};
    assert_true(got.count == 5 && got.totals.retimed_packets == 0 && got.totals.truncated_files == 1);
    for (size_t i = 0; i < got.count; i++)
        assert_true(got.packets[i].frame == frames[i] && got.packets[i].time_ns == (int64_t)(i + 1) * LH_NS_PER_US);
    reading_free(&got);
}

#define STATISTICS(drops) "05000000 24000000 00000000" MICROSECONDS "0500 0800" drops "24000000"

TEST(pcapng_statistics_give_the_drops)
{
    struct reading got = read_hex(PCAPNG STATISTICS("0300000000000000") STATISTICS("0500000000000000"));
    assert_true(got.totals.drops_known && got.totals.dropped_packets == 5);
    reading_free(&got);
    got = read_hex(PCAPNG);
    assert_false(got.totals.drops_known);
    reading_free(&got);
}

TEST(a_damaged_frame_is_counted_and_the_rest_are_read)
{
    static const char *const files[] = {
        PCAPNG PACKET("07000000", MICROSECONDS) PACKET("00000000", MICROSECONDS),
        PCAP_HEADER RECORD "00f15365 0065cd1d 00000000 00000000" RECORD,
        PCAP_HEADER RECORD "00f15365 0065cd1d 02000000 02000000 0000" RECORD,
    };
    for (size_t i = 0; i < LH_COUNT_OF(files); i++) {
        struct reading got = read_hex(files[i]);
        assert_true(got.count == 2 && got.totals.damaged_packets == 1 && got.packets[1].frame == 3);
        reading_free(&got);
    }
}

TEST(a_file_is_read_up_to_its_damage)
{
    static const char *const files[] = {
        PCAP_HEADER RECORD "00000000 00000000 00000000 00000000",
        PCAP_HEADER RECORD "9c8d7e6f 5a4b3c2d 1e0f9a8b 7c6d5e4f" RECORD,
        PCAPNG "06000000 0d000000 00000000",
        PCAPNG "06000000 0c000000 10000000",
        PCAPNG "06000000 f0ffffff 00000000 0000000000000000 46000000 4a040000",
        PCAPNG INTERFACE_IN("7f"),
    };
    for (size_t i = 0; i < LH_COUNT_OF(files); i++) {
        struct reading got = read_hex(files[i]);
        assert_true(got.finished && got.count == 1);
        assert_string_equal(got.totals.truncation, MEMORY_FILE " is damaged after frame 1");
        reading_free(&got);
    }
}

TEST(pcap_files_joined_with_cat_are_one_capture)
{
    struct reading got = read_hex(PCAP_HEADER RECORD "a1b2c3d4 0002 0004 00000000 00000000 00040000 00000065"
                                                     "6553f100 0007a120 00000038 0000043c" ROCE_IPV4);
    assert_true(got.count == 2 && got.totals.packets == 2 && got.totals.truncated_files == 0);
    reading_free(&got);
}

TEST(a_record_at_the_limit_is_read)
{
    struct bytes file = bytes_of_hex(PCAP_HEADER "00f15365 0065cd1d 00001000 00001000" ROCE_ETHERNET);
    bytes_add(&file, NULL, LH_RECORD_MAX_BYTES - ROCE_ETHERNET_KEPT_BYTES);
    bytes_add_hex(&file, RECORD);
    struct reading got = read_bytes(file);
    assert_true(got.finished && got.count == 2);
    reading_free(&got);
    bytes_free(&file);
}

TEST(a_large_block_that_is_no_packet_is_passed_over)
{
    struct bytes file = bytes_of_hex(PCAPNG "0a000000 00002000");
    bytes_add(&file, NULL, (2 << 20) - 12);
    bytes_add_hex(&file, "00002000" PACKET("00000000", MICROSECONDS));
    struct reading got = read_bytes(file);
    assert_true(got.finished && got.count == 2);
    reading_free(&got);
    bytes_free(&file);
}

#define THREE_TAGS "8100 0001 8100 0002 8100 0003"

TEST(past_a_limit_the_refusal_names_it)
{
    static const struct {
        const char *hex, *cause;
    } files[] = {
        {PCAP_HEADER RECORD "00f15365 0065cd1d 01001000 01001000",
         "frame 2 of " MEMORY_FILE " has 1048577 bytes, and the limit for one record is 1 MiB"},
        {PCAPNG "06000000 20002000 00000000" MICROSECONDS "00002000 00002000",
         "frame 2 of " MEMORY_FILE " has 2097152"},
        {PCAP_HEADER "00f15365 0065cd1d 32000000 32000000" ETHERNET(THREE_TAGS THREE_TAGS THREE_TAGS) "0800",
         "frame 1 of " MEMORY_FILE " nests tags and tunnels deeper than the limit of 8"},
    };
    for (size_t i = 0; i < LH_COUNT_OF(files); i++) {
        struct reading got = read_hex(files[i].hex);
        assert_false(got.finished);
        assert_contains(got.err.cause, files[i].cause);
        reading_free(&got);
    }
}

TEST(a_foreign_file_is_named_for_what_it_is)
{
    static const struct {
        const char *content, *cause, *remedy;
    } files[] = {
        {"", "is empty", "tcpdump"},
        {"\3757zXZ", "compressed with xz", "xz -dc"},
        {"PK\3\4", "zip archive", "extract"},
        {"GMBU", "Network Monitor", "editcap"},
        {" #bytes     #iterations    BW peak[MB/sec]\n", "perftest's output", "longhaul explain"},
        {"12:00:00.1 IP a.49152 > b.4791: UDP, length 1040\n", "tcpdump prints", "tcpdump -w"},
        {"hi", "seems to be text", "pcapng"},
        {"\1\2\3\4\5", "binary data", "editcap"},
    };
    for (size_t i = 0; i < LH_COUNT_OF(files); i++) {
        struct bytes file = {0};
        bytes_add(&file, files[i].content, strlen(files[i].content));
        struct reading got = read_bytes(file);
        assert_false(got.opened);
        assert_contains(got.err.cause, files[i].cause);
        assert_contains(got.err.remedy, files[i].remedy);
        bytes_free(&file);
    }
}

static void add_gzip(struct bytes *file, uint8_t *content, size_t count)
{
    struct bytes packed = {0};
    bytes_add(&packed, NULL, count + 1024);
    z_stream gzip = {.avail_in = (uInt)count, .next_out = packed.at, .avail_out = (uInt)packed.count};
    gzip.next_in = content;
    assert_int_equal(deflateInit2(&gzip, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY), Z_OK);
    assert_int_equal(deflate(&gzip, Z_FINISH), Z_STREAM_END);
    bytes_add(file, packed.at, gzip.total_out);
    deflateEnd(&gzip);
    bytes_free(&packed);
}

static void add_zstd(struct bytes *file, uint8_t *content, size_t count)
{
    struct bytes packed = {0};
    bytes_add(&packed, NULL, ZSTD_compressBound(count));
    bytes_add_hex(file, "502a4d18 04000000 00000000"); /* a frame to skip */
    bytes_add(file, packed.at, ZSTD_compress(packed.at, packed.count, content, count, 1));
    bytes_free(&packed);
}

static void (*const compressors[])(struct bytes *, uint8_t *, size_t) = {add_gzip, add_zstd};

TEST(compressed_members_are_one_stream)
{
    enum { FRAMES = 60000, SPLIT = 1000003 }; /* more than any ring holds, and inside a record */
    struct bytes plain = pcap_of(START_NS, 100, FRAMES);
    for (size_t i = 0; i < LH_COUNT_OF(compressors); i++) {
        struct bytes file = {0};
        compressors[i](&file, plain.at, SPLIT);
        compressors[i](&file, plain.at + SPLIT, plain.count - SPLIT);
        struct reading got = read_bytes(file);
        assert_true(got.finished && got.count == FRAMES && got.totals.truncated_files == 0);
        for (uint32_t n = 0; n < FRAMES; n++)
            assert_true(got.packets[n].bth.psn == n && got.packets[n].time_ns == START_NS + 100 * n);
        reading_free(&got);
        bytes_free(&file);
    }
    bytes_free(&plain);
}

TEST(compressed_data_that_is_cut_anywhere_never_passes_for_whole)
{
    struct bytes plain = pcap_of(START_NS, 100, 3);
    for (size_t i = 0; i < LH_COUNT_OF(compressors); i++) {
        struct bytes file = {0};
        compressors[i](&file, plain.at, plain.count);
        for (size_t count = 0; count < file.count; count++) {
            struct reading got = read_bytes_alone((struct bytes){file.at, count});
            assert_true(!got.opened || (got.finished && got.totals.truncated_files == 1));
            reading_free(&got);
        }
        bytes_free(&file);
    }
    bytes_free(&plain);
}

TEST(gzip_may_be_padded_but_must_match_its_checksum)
{
    struct bytes plain = pcap_of(START_NS, 100, 3);
    struct bytes file = {0};
    add_gzip(&file, plain.at, plain.count);
    bytes_add(&file, NULL, 100);
    struct reading got = read_bytes(file);
    assert_true(got.count == 3 && got.totals.truncated_files == 0);
    reading_free(&got);
    file.at[file.count - 108] ^= 1;
    got = read_bytes(file);
    assert_string_equal(got.totals.truncation, MEMORY_FILE " has damaged gzip data after frame 3");
    reading_free(&got);
    bytes_free(&file);
    bytes_free(&plain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_gives_the_frame_and_its_time),
        cmocka_unit_test(pcapng_interfaces_have_their_own_link_types_until_the_next_section),
        cmocka_unit_test(interfaces_that_were_written_in_bursts_are_put_in_order),
        cmocka_unit_test(pcapng_statistics_give_the_drops),
        cmocka_unit_test(a_damaged_frame_is_counted_and_the_rest_are_read),
        cmocka_unit_test(a_file_is_read_up_to_its_damage),
        cmocka_unit_test(pcap_files_joined_with_cat_are_one_capture),
        cmocka_unit_test(a_record_at_the_limit_is_read),
        cmocka_unit_test(a_large_block_that_is_no_packet_is_passed_over),
        cmocka_unit_test(past_a_limit_the_refusal_names_it),
        cmocka_unit_test(a_foreign_file_is_named_for_what_it_is),
        cmocka_unit_test(compressed_members_are_one_stream),
        cmocka_unit_test(compressed_data_that_is_cut_anywhere_never_passes_for_whole),
        cmocka_unit_test(gzip_may_be_padded_but_must_match_its_checksum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
