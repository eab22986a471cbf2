#include "check.h"

#include "advisors/tune/sweep.h"
#include "core/base/numbers.h"

static const double write_op = LH_OP_WRITE, mtu = 4096, depth = 128, one_qp = 1, sizes[] = {1 << 16, 1 << 17, 1 << 18};

/* Sweeps the three sizes, and gives each run the next of `rates_bps`; a rate of 0 is a failure. Gives the runs made. */
static size_t sweep_sizes(struct lh_sweep *sweep, const double *rates_bps, size_t count, struct lh_findings *findings)
{
    struct lh_sweep_plan plan = {{{1, &write_op}, {1, &mtu}, {3, sizes}, {1, &depth}, {1, &one_qp}}, .repeats = 1};
    struct lh_error err = {.cause = "the peer said no"};
    assert_true(lh_sweep_open(sweep, &plan, &err));
    size_t runs = 0;
    for (struct lh_sweep_point *point; runs < count && (point = lh_sweep_next(sweep)); runs++) {
        struct lh_trial trial = {.asked.workload = point->workload, .seen = lh_observation_blank(LH_ORIGIN_RUN)};
        trial.end = rates_bps[runs] > 0 ? LH_TRIAL_MEASURED : LH_TRIAL_NEVER_STARTED;
        trial.seen.evidence.path = (struct lh_path){.rtt_ns = LH_NS_PER_MS, .mtu = point->mtu};
        trial.seen.evidence.workload = point->workload;
        trial.seen.evidence.goodput_bps = lh_unless_zero(rates_bps[runs]);
        trial.seen = lh_observation_of(&trial.seen.evidence, 0.01);
        lh_sweep_record(sweep, point, &trial, &err);
    }
    lh_sweep_finish(sweep, LH_APP_NONE, findings);
    return runs;
}

TEST(each_point_is_marked_by_what_its_runs_show)
{
    const struct {
        double rates_bps[6];
        size_t given, runs, points;
        enum lh_mark marks[3];
        const char *has, *lacks;
    } cases[] = {
        {{5e9, 9e9, 9.1e9, 1}, 4, 3, 3, {LH_MARK_NONE, LH_MARK_KNEE, LH_MARK_NONE}, "swept", "size-dip"},
        {{9e9, 6e9, 9e9, 9e9, 6e9, 1}, 6, 5, 3, {LH_MARK_KNEE, LH_MARK_SIZE_DIP, LH_MARK_NONE}, "size-dip", "unsteady"},
        {{9e9, 6e9, 9e9, 9e9, 9e9, 1}, 6, 5, 3, {LH_MARK_KNEE, LH_MARK_UNSTEADY, LH_MARK_NONE}, "unsteady", "size-dip"},
        /* Two slow sizes in a row are one dip. */
        {{9e9, 6e9, 6e9, 9e9, 6e9, 1}, 6, 5, 3, {LH_MARK_KNEE, LH_MARK_SIZE_DIP, LH_MARK_NONE}, "size-dip", "unsteady"},
        {{5e9, 0, 9e9, 1}, 4, 3, 3, {LH_MARK_NONE, LH_MARK_FAILED, LH_MARK_NONE}, "run-failed", "size-dip"},
        {{0, 0, 0, 1}, 4, 3, 3, {LH_MARK_FAILED, LH_MARK_FAILED, LH_MARK_FAILED}, "run-failed", "swept"},
        /* Ended early: a dip that was not measured again is not claimed. */
        {{9e9, 6e9}, 2, 2, 2, {LH_MARK_KNEE, LH_MARK_NONE}, "swept", "size-dip"},
    };
    for (size_t i = 0; i < LH_COUNT_OF(cases); i++) {
        struct lh_sweep sweep;
        struct lh_findings findings = {0};
        assert_int_equal(sweep_sizes(&sweep, cases[i].rates_bps, cases[i].given, &findings), cases[i].runs);
        assert_int_equal(sweep.count, cases[i].points);
        for (size_t point = 0; point < sweep.count; point++)
            assert_int_equal(sweep.points[point].mark, cases[i].marks[point]);
        assert_non_null(lh_findings_find(&findings, cases[i].has));
        assert_null(lh_findings_find(&findings, cases[i].lacks));
        lh_findings_free(&findings);
        lh_sweep_close(&sweep);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_point_is_marked_by_what_its_runs_show),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
