#include "capture/decode/iwarp.h"
#include "capture/frames.h"
#include "check.h"

#define REQUEST "4d504120494420526571204672616d65"
#define REPLY "4d504120494420526570204672616d65"

static struct lh_mpa_start start;
static struct lh_fpdu fpdu;

/* Gives both parsers every prefix, and the whole last. True if either took the whole. */
static bool parse(const char *hex)
{
    struct bytes whole = bytes_of_hex(hex);
    bool taken = false;
    for (size_t count = 0; count <= whole.count; count++) {
        struct bytes prefix = {0};
        bytes_add(&prefix, whole.at, count);
        taken = lh_mpa_start_parse(prefix.at, count, &start) || lh_fpdu_parse(prefix.at, count, &fpdu);
        bytes_free(&prefix);
    }
    bytes_free(&whole);
    return taken;
}

TEST(a_start_frame_gives_its_flags_and_length)
{
    assert_true(parse(REQUEST "50 02 0004 8010 4008"));
    assert_true(!start.rejected && start.stream_bytes == 24);
    assert_true(parse(REPLY "a0 01 0004 8010 4008"));
    assert_true(start.rejected);
}

TEST(a_frame_is_padded_to_four_bytes_before_its_crc)
{
    assert_true(parse("040f c1 40"));
    assert_true(fpdu.opcode == LH_RDMAP_WRITE && fpdu.last && fpdu.payload_bytes == 1025 && fpdu.stream_bytes == 1048);
    assert_true(parse("0076 01 43"));
    assert_true(fpdu.opcode == LH_RDMAP_SEND && !fpdu.last && fpdu.payload_bytes == 100 && fpdu.stream_bytes == 124);
}

TEST(a_read_request_carries_no_payload)
{
    assert_true(parse("002e 41 41 00000000 00000001 00000001 00000000 00000011 0000000000000000 00010000"));
    assert_true(fpdu.opcode == LH_RDMAP_READ_REQUEST && fpdu.payload_bytes == 0);
}

TEST(other_bytes_are_no_frame)
{
    assert_false(parse("474554202f20485454502f312e310d0a486f73743a"));
    assert_false(parse("040f 41 40")); /* a WRITE must be tagged */
    assert_false(parse("0004 c1 40")); /* shorter than its own header */
    assert_false(parse("040f c2 40"));
    assert_false(parse("040f 41 4f"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_start_frame_gives_its_flags_and_length),
        cmocka_unit_test(a_frame_is_padded_to_four_bytes_before_its_crc),
        cmocka_unit_test(a_read_request_carries_no_payload),
        cmocka_unit_test(other_bytes_are_no_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
