#include "check.h"

#include "core/base/numbers.h"
#include "core/base/units.h"

TEST(quantities_are_read_as_people_write_them)
{
    static const struct {
        const char *text;
        enum lh_unit unit;
        double value;
    } cases[] = {
        {"40G", LH_UNIT_BPS, 40e9},       {"40Gbps", LH_UNIT_BPS, 40e9},
        {" 40 Gb/s ", LH_UNIT_BPS, 40e9}, {"40\u00a0Gb/s", LH_UNIT_BPS, 40e9},
        {"100GbE", LH_UNIT_BPS, 100e9},   {"100mbit", LH_UNIT_BPS, 100e6},
        {"edr", LH_UNIT_BPS, 100e9},      {"QDR", LH_UNIT_BPS, 32e9},
        {"5GB/s", LH_UNIT_BPS, 40e9},     {"1MiB/s", LH_UNIT_BPS, 8388608},
        {"2.5e9", LH_UNIT_BPS, 2.5e9},    {"100000", LH_UNIT_BPS, 1e5},
        {"9b/s", LH_UNIT_BPS, 9},         {"0", LH_UNIT_BPS, 0},
        {"64K", LH_UNIT_BYTES, 65536},    {"1MiB", LH_UNIT_BYTES, 1048576},
        {"1.5kb", LH_UNIT_BYTES, 1536},   {"2 B", LH_UNIT_BYTES, 2},
        {"5ms", LH_UNIT_NS, 5e6},         {"20\u00b5s", LH_UNIT_NS, 20e3},
        {".5s", LH_UNIT_NS, 5e8},         {"10", LH_UNIT_SECONDS, 10e9},
        {"2min", LH_UNIT_SECONDS, 120e9}, {"1000km", LH_UNIT_METRES, 1e6},
        {"10mi", LH_UNIT_METRES, 16093},  {"0.01%", LH_UNIT_FRACTION, 1e-4},
        {"1e-4", LH_UNIT_FRACTION, 1e-4}, {"0x68", LH_UNIT_COUNT, 104},
        {"010", LH_UNIT_COUNT, 10},
    };
    for (size_t i = 0; i < LH_COUNT_OF(cases); i++) {
        struct lh_error err;
        double value = 0;
        assert_true(lh_unit_parse(cases[i].text, cases[i].unit, &value, &err));
        assert_near(value, cases[i].value, 1e-12);
    }
}

TEST(nonsense_is_refused_with_its_cause)
{
    static const struct {
        const char *text;
        enum lh_unit unit;
        const char *cause;
    } cases[] = {
        {"5", LH_UNIT_NS, "needs a unit"},    {"100", LH_UNIT_METRES, "needs a unit"},
        {"-1G", LH_UNIT_BPS, "negative"},     {"99999", LH_UNIT_BPS, "needs a unit"},
        {"0.4", LH_UNIT_BPS, "needs a unit"}, {"", LH_UNIT_BPS, "not a rate"},
        {"nan", LH_UNIT_BPS, "not a rate"},   {"inf", LH_UNIT_NS, "not a time"},
        {"40GB", LH_UNIT_BPS, "'GB'"},        {"5ms", LH_UNIT_BPS, "'ms'"},
        {"1,5ms", LH_UNIT_NS, "',5ms'"},      {"1 5ms", LH_UNIT_NS, "not a time"},
        {"1e999", LH_UNIT_BPS, "too large"},  {"0x10", LH_UNIT_BYTES, "not a size"},
        {"1.5", LH_UNIT_COUNT, "whole"},      {"0.3K", LH_UNIT_BYTES, "whole"},
    };
    for (size_t i = 0; i < LH_COUNT_OF(cases); i++) {
        struct lh_error err;
        double value = 0;
        assert_false(lh_unit_parse(cases[i].text, cases[i].unit, &value, &err));
        assert_contains(err.cause, cases[i].cause);
        assert_contains(err.remedy, "write ");
    }
}

TEST(a_value_past_its_limit_is_refused_by_naming_the_limit)
{
    struct lh_error err;
    double value = 0;
    assert_true(lh_unit_parse_within("10T", LH_UNIT_BPS, 1, 10e12, &value, &err));
    assert_false(lh_unit_parse_within("10.001T", LH_UNIT_BPS, 1, 10e12, &value, &err));
    assert_contains(err.cause, "limit of 10 Tb/s");
}

TEST(figures_have_three_significant_digits)
{
    assert_string_equal(lh_format_rate(838.86e6).text, "839 Mb/s");
    assert_string_equal(lh_format_rate(999.7e6).text, "1 Gb/s");
    assert_string_equal(lh_format_rate(100e9).text, "100 Gb/s");
    assert_string_equal(lh_format_time(67108864).text, "67.1 ms");
    assert_string_equal(lh_format_size(65536).text, "64 KiB");
    assert_string_equal(lh_format_size(1000).text, "1000 B");
    assert_string_equal(lh_format_count(4096).text, "4096");
    assert_string_equal(lh_format_count(1234567).text, "1,234,567");
    assert_string_equal(lh_format_fraction(1e-4).text, "0.01%");
    assert_string_equal(lh_format_time(LH_UNKNOWN).text, "unknown");
}

TEST(a_size_on_a_command_line_stays_exact)
{
    assert_string_equal(lh_format_argument(1048576, LH_UNIT_BYTES).text, "1M");
    assert_string_equal(lh_format_argument(1000000, LH_UNIT_BYTES).text, "1000000");
    assert_string_equal(lh_format_argument(500, LH_UNIT_BPS).text, "500b/s");
    assert_string_equal(lh_format_argument(2.5e9, LH_UNIT_BPS).text, "2.5G");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantities_are_read_as_people_write_them),
        cmocka_unit_test(nonsense_is_refused_with_its_cause),
        cmocka_unit_test(a_value_past_its_limit_is_refused_by_naming_the_limit),
        cmocka_unit_test(figures_have_three_significant_digits),
        cmocka_unit_test(a_size_on_a_command_line_stays_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
