#include "check.h"

#include <stdlib.h>

#include "core/base/shell.h"
#include "core/base/text_file.h"

#define assert_cleans_to(raw, clean) check_clean(raw, sizeof(raw) - 1, clean)

static void check_clean(const char *raw, size_t size_bytes, const char *clean)
{
    struct lh_error err;
    char *text = lh_text_clean(raw, size_bytes, &err);
    assert_non_null(text);
    assert_string_equal(text, clean);
    free(text);
}

TEST(pasted_text_is_made_plain)
{
    assert_cleans_to("\ufeffx\r\ny\rz", "x\ny\nz");
    assert_cleans_to("1\u00a0Gb\u200b/s \033[1;31mred\033[0m\0!", "1 Gb/s red!");
    assert_cleans_to("", "");
}

TEST(utf16_is_read_in_either_order_and_when_cut_short)
{
    assert_cleans_to("\xff\xfex\0\xb5\0\r\0\n\0", "x\u00b5\n");
    assert_cleans_to("\xfe\xff\0x\0y\0", "xy");
}

TEST(a_file_past_the_limit_is_refused)
{
    struct lh_error err;
    assert_null(lh_text_file_read("/dev/zero", &err));
    assert_contains(err.cause, "64 MiB");
}

TEST(a_word_from_outside_stays_one_word)
{
    assert_string_equal(lh_shell_word("sim:rate=1G,rtt=5ms", "HOST").text, "sim:rate=1G,rtt=5ms");
    assert_string_equal(lh_shell_word("it's $HOME", "FILE").text, "'it'\\''s $HOME'");
    assert_string_equal(lh_shell_word("", "FILE").text, "''");
    assert_string_equal(lh_shell_word("two\nlines", "FILE").text, "FILE");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pasted_text_is_made_plain),
        cmocka_unit_test(utf16_is_read_in_either_order_and_when_cut_short),
        cmocka_unit_test(a_file_past_the_limit_is_refused),
        cmocka_unit_test(a_word_from_outside_stays_one_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
