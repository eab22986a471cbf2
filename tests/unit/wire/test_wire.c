#include "check.h"

#include "core/base/numbers.h"
#include "core/wire/opcode.h"
#include "core/wire/overhead.h"
#include "core/wire/psn.h"
#include "core/wire/timers.h"

TEST(psns_compare_across_the_wrap)
{
    assert_int_equal(lh_psn_add(LH_PSN_MAX, 3), 2);
    assert_int_equal(lh_psn_add(2, -3), LH_PSN_MAX);
    assert_int_equal(lh_psn_diff(2, LH_PSN_MAX), 3);
    assert_int_equal(lh_psn_diff(LH_PSN_MAX, 2), -3);
    assert_true(lh_psn_diff(LH_PSN_MAX, 0) < 0);
    assert_int_equal(lh_psn_diff(7, 7), 0);
}

TEST(line_goodput_matches_published_figures)
{
    static const struct {
        enum lh_framing framing;
        uint32_t mtu;
        double goodput_bps;
    } cases[] = {
        {LH_FRAMING_ROCE2, 4096, 98.01e9},      {LH_FRAMING_ROCE2, 1024, 92.57e9},
        {LH_FRAMING_ROCE2_VLAN, 2048, 95.95e9}, {LH_FRAMING_ROCE2_IPV6, 1024, 90.92e9},
        {LH_FRAMING_ROCE1, 4096, 97.73e9},      {LH_FRAMING_INFINIBAND, 1024, 97.50e9},
    };
    for (size_t i = 0; i < LH_COUNT_OF(cases); i++) {
        struct lh_path path = {.rate_bps = 100e9, .mtu = cases[i].mtu, .framing = cases[i].framing};
        assert_near(lh_line_goodput_bps(&path, LH_OP_WRITE, 65536), cases[i].goodput_bps, 1e-4);
    }
}

TEST(line_goodput_is_unknown_without_a_rate)
{
    assert_false(lh_known(lh_line_goodput_bps(&(struct lh_path){.mtu = 1024}, LH_OP_WRITE, 65536)));
}

TEST(a_message_pays_for_padding_and_its_own_headers)
{
    assert_int_equal(lh_message_wire_bytes(LH_FRAMING_ROCE2, 1024, LH_OP_WRITE, 2), 4 + 82 + 16);
    assert_int_equal(lh_message_wire_bytes(LH_FRAMING_ROCE2, 1024, LH_OP_SEND, 1025), 1028 + 2 * 82);
    assert_int_equal(lh_message_wire_bytes(LH_FRAMING_ROCE2, 1024, LH_OP_READ, 3072), 3072 + 3 * 82 + 2 * 4);
}

TEST(timers_decode)
{
    assert_int_equal(lh_ack_timeout_ns(14), 67108864);
    assert_int_equal(lh_rnr_timer_ns(0), 655360000);
    assert_int_equal(lh_rnr_timer_ns(12), 640000);
    assert_int_equal(lh_rnr_timer_ns(31), 491520000);
}

TEST(the_ack_timeout_covers_three_round_trips)
{
    assert_int_equal(lh_ack_timeout_for(20e3), 16);
    assert_int_equal(lh_ack_timeout_for(89e6), 16);
    assert_int_equal(lh_ack_timeout_for(90e6), 17);
    assert_int_equal(lh_ack_timeout_for(1e18), 31);
}

TEST(an_opcode_splits_into_service_and_code)
{
    assert_int_equal(lh_service_of(0x2b), LH_SERVICE_UC);
    assert_int_equal(lh_opcode_of(0x2b)->extension_bytes, 20);
    assert_int_equal(lh_service_of(0xe5), LH_SERVICE_VENDOR);
    assert_string_equal(lh_opcode_of(0x11)->name, "acknowledge");
    assert_string_equal(lh_opcode_of(0x14)->name, "fetch-add");
    assert_null(lh_opcode_of(0x15)->name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(psns_compare_across_the_wrap),
        cmocka_unit_test(line_goodput_matches_published_figures),
        cmocka_unit_test(line_goodput_is_unknown_without_a_rate),
        cmocka_unit_test(a_message_pays_for_padding_and_its_own_headers),
        cmocka_unit_test(timers_decode),
        cmocka_unit_test(the_ack_timeout_covers_three_round_trips),
        cmocka_unit_test(an_opcode_splits_into_service_and_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
