#include <string.h>

#include "check.h"
#include "core/base/numbers.h"
#include "core/engine/quantiles.h"

enum { RTT_NS = 50000000 };

static struct lh_quantiles quantiles;

/* Each of the `count` values from `least` up, once, out of order. 7919 is a prime. */
static void add_range(int64_t least, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        lh_quantiles_add(&quantiles, least + (i + 1) * 7919 % count);
}

TEST(nanoseconds_of_jitter_show_on_a_path_of_milliseconds)
{
    for (int64_t count = 10; count <= 100000; count *= 10) {
        memset(&quantiles, 0, sizeof(quantiles));
        add_range(RTT_NS, count);
        assert_near(lh_quantiles_at(&quantiles, 0), RTT_NS, 0);
        assert_near(lh_quantiles_at(&quantiles, 0.5) - RTT_NS, (double)count / 2 - 1, count < 1024 ? 0 : 0.004);
        assert_near(lh_quantiles_at(&quantiles, 1) - RTT_NS, count - 1, 0);
    }
}

TEST(a_path_may_become_shorter)
{
    memset(&quantiles, 0, sizeof(quantiles));
    assert_false(lh_known(lh_quantiles_at(&quantiles, 0.5)));
    add_range(RTT_NS, 2000);
    add_range(RTT_NS - 8000, 8000);
    assert_near(lh_quantiles_at(&quantiles, 0), RTT_NS - 8000, 0);
    assert_near(RTT_NS - lh_quantiles_at(&quantiles, 0.5), 3001, 0.004);
    assert_near(lh_quantiles_at(&quantiles, 0.9) - RTT_NS, 999, 0.004);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nanoseconds_of_jitter_show_on_a_path_of_milliseconds),
        cmocka_unit_test(a_path_may_become_shorter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
