#include "check.h"

#include <stdlib.h>
#include <string.h>

#include "advisors/perftest/reader.h"
#include "core/base/numbers.h"
#include "core/base/text_file.h"

static bool read_start(const char *text, size_t length, struct lh_perftest_output *output)
{
    struct lh_error err;
    char *copy = strndup(text, length);
    assert_non_null(copy);
    bool was_read = lh_perftest_read(copy, &(struct lh_perftest_hints){0}, output, &err);
    free(copy);
    return was_read;
}

/* A figure that has lost decimals is still right to within the digits that it has kept. */
static void check_same_or_unknown(const struct lh_perftest_row *cut, const struct lh_perftest_row *whole)
{
    if (lh_known(cut->goodput_bps))
        assert_between(cut->goodput_bps - whole->goodput_bps, -2 * cut->rounding_bps - whole->rounding_bps,
                       2 * cut->rounding_bps + whole->rounding_bps);
    if (lh_known(cut->rtt_ns))
        assert_near(cut->rtt_ns, whole->rtt_ns, 1e-4);
}

static void check_every_cut(const char *path)
{
    struct lh_error err;
    struct lh_perftest_output whole;
    char *text = lh_text_file_read(path, &err);
    assert_non_null(text);
    assert_true(read_start(text, strlen(text), &whole));
    assert_true(whole.row_count > 0);
    for (size_t length = 0; text[length]; length++) {
        struct lh_perftest_output cut;
        if (!read_start(text, length, &cut))
            continue;
        assert_true(cut.row_count <= whole.row_count);
        for (size_t i = 0; i < cut.row_count; i++)
            check_same_or_unknown(&cut.rows[i], &whole.rows[i]);
        lh_perftest_output_free(&cut);
    }
    lh_perftest_output_free(&whole);
    free(text);
}

TEST(a_table_cut_at_any_byte_gives_no_wrong_figure)
{
    check_every_cut(LH_TEST_DATA "/perftest/write-bw.txt");
    check_every_cut(LH_TEST_DATA "/perftest/write-lat.txt");
}

TEST(json_cut_at_any_byte_gives_no_wrong_figure)
{
    check_every_cut(LH_TEST_DATA "/perftest/write-bw.json");
    check_every_cut(LH_TEST_DATA "/perftest/send-lat.json");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_cut_at_any_byte_gives_no_wrong_figure),
        cmocka_unit_test(json_cut_at_any_byte_gives_no_wrong_figure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
