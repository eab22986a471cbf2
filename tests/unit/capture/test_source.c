#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture/reading.h"
#include "capture/source/writer.h"
#include "check.h"
#include "core/base/numbers.h"

#define S LH_NS_PER_S
#define YEAR (S * 365 * 86400)

static const char *saved(struct bytes file)
{
    const char *path = scratch_file(file);
    bytes_free(&file);
    return path;
}

static struct lh_source *open_path(const char *const *path, uint32_t threads, const struct lh_progress *progress)
{
    struct lh_error err;
    struct lh_source *source = lh_source_open_files(path, 1, &(struct lh_source_options){threads, progress}, &err);
    assert_non_null(source);
    return source;
}

TEST(stamps_are_mended_so_that_time_never_runs_backwards)
{
    static const struct {
        int64_t stamps[5], times[5]; /* from START_NS */
        uint64_t retimed;
    } cases[] = {
        {{0, 10, 5, 7, 20}, {0, 10, 10, 10, 20}, 2},                               /* out of order */
        {{0, 10, 60 * S, 120 * S, 180 * S}, {0, 10, 60 * S, 120 * S, 180 * S}, 0}, /* true silences */
        {{0, 10, 60 * S, 30, 40}, {0, 10, 10, 30, 40}, 1},                         /* one wild stamp */
        {{0, 10, -START_NS, 30, 40}, {0, 10, 10, 30, 40}, 1},                      /* one missing */
        {{-START_NS, 10, 20, 30, 40}, {10, 10, 20, 30, 40}, 1},                    /* the first */
        {{0, 10, 20, 30, 50 * YEAR}, {0, 10, 20, 30, 30}, 1},                      /* the last */
        {{0, 10, -60 * S, -60 * S + 5, -60 * S + 9}, {0, 10, 10, 15, 19}, 1},      /* a clock set back */
        {{0, 10, YEAR, YEAR + 5, 40}, {0, 10, 10, 15, 40}, 1},                     /* set forward, and back */
    };
    for (size_t i = 0; i < LH_COUNT_OF(cases); i++) {
        struct bytes file = bytes_of_hex(PCAP_HEADER);
        for (uint32_t n = 0; n < 5; n++)
            pcap_add(&file, START_NS + cases[i].stamps[n], n);
        struct reading got = read_bytes(file);
        assert_int_equal(got.count, 5);
        for (uint32_t n = 0; n < 5; n++)
            assert_true(got.packets[n].time_ns - START_NS == cases[i].times[n] && got.packets[n].bth.psn == n);
        assert_int_equal(got.totals.retimed_packets, cases[i].retimed);
        reading_free(&got);
        bytes_free(&file);
    }
}

TEST(a_wild_stamp_is_caught_wherever_a_read_ends)
{
    enum { FRAMES = 4000 };
    struct bytes file = bytes_of_hex(PCAP_HEADER);
    for (uint32_t n = 0; n < FRAMES; n++)
        pcap_add(&file, START_NS + n + (n % 3 == 2 ? 3600 * S : 0), n);
    struct reading got = read_bytes(file);
    assert_true(got.count == FRAMES && got.totals.last_ns == START_NS + FRAMES - 1);
    for (uint32_t n = 0; n < FRAMES; n++)
        assert_int_equal(got.packets[n].bth.psn, n);
    reading_free(&got);
    bytes_free(&file);
}

TEST(files_that_overlap_are_merged_by_time)
{
    enum { FILES = 5, FRAMES = 3000 };
    const char *paths[FILES];
    for (int i = 0; i < FILES; i++)
        paths[i] = saved(pcap_of(START_NS + FILES - 1 - i, FILES, FRAMES));
    struct reading got = read_paths(paths, FILES);
    assert_int_equal(got.count, FILES * FRAMES);
    for (uint32_t n = 0; n < got.count; n++) {
        assert_int_equal(got.packets[n].time_ns, START_NS + n);
        assert_true(got.packets[n].file == FILES - 1 - n % FILES && got.packets[n].frame == n / FILES + 1);
    }
    reading_free(&got);
}

TEST(a_rotated_set_in_any_order_needs_few_descriptors)
{
    enum { FILES = 200, FRAMES = 10 };
    const char *paths[FILES + 2] = {saved(bytes_of_hex("")), saved(bytes_of_hex(PCAP_HEADER))};
    for (int i = 0; i < FILES; i++)
        paths[2 + i] = saved(pcap_of(START_NS + (int64_t)(i * 77 % FILES) * FRAMES, 1, FRAMES));
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, before.rlim_max}), 0);
    struct reading got = read_paths(paths, LH_COUNT_OF(paths));
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
    assert_true(got.finished && got.count == (size_t)FILES * FRAMES && got.totals.truncated_files == 1);
    for (uint32_t n = 0; n < got.count; n++)
        assert_int_equal(got.packets[n].time_ns, START_NS + n);
    reading_free(&got);
}

TEST(a_span_leaves_out_the_packets_around_it)
{
    struct bytes file = pcap_of(START_NS, 10, 10000);
    const struct lh_source_options span = {.from_ns = 30000, .to_ns = 50005};
    const char *path = scratch_file(file);
    struct reading got = read_source(lh_source_open_files(&path, 1, &span, &(struct lh_error){0}));
    assert_true(got.count == 2001 && got.packets[0].bth.psn == 3000 && got.totals.packets == 10000);
    reading_free(&got);
    bytes_free(&file);
}

TEST(a_bad_path_is_refused_before_anything_is_read)
{
    const char *good = saved(pcap_of(START_NS, 1, 1));
    assert_contains(read_paths((const char *[]){good, "/nonexistent"}, 2).err.cause,
                    "cannot open /nonexistent: No such");
    assert_contains(read_paths((const char *[]){"/"}, 1).err.cause, "/ is a folder");
    assert_contains(read_paths((const char *[]){"-", "-"}, 2).err.cause, "standard input is named 2 times");
}

TEST(a_file_may_shrink_or_grow_while_it_is_read)
{
    struct bytes file = pcap_of(START_NS, 1, 10000);
    const char *path = scratch_file(file);
    struct lh_source *source = open_path(&path, 1, NULL);
    struct lh_batch batch;
    assert_true(lh_source_next(source, &batch, &(struct lh_error){0}));
    assert_int_equal(truncate(path, 24 + 5000 * 86), 0);
    struct reading got = read_source(source);
    assert_true(got.finished && got.totals.packets == 5000);
    assert_contains(got.totals.truncation, "shrank while it was read after frame 5000");
    reading_free(&got);

    source = open_path(&path, 1, NULL);
    assert_true(lh_source_next(source, &batch, &(struct lh_error){0}));
    FILE *more = fopen(path, "a");
    assert_true(more && fwrite(file.at + 24 + 5000 * 86, 86 * 10 + 7, 1, more) == 1 && fclose(more) == 0);
    got = read_source(source);
    assert_true(got.finished && got.totals.packets == 5010);
    assert_contains(got.totals.truncation, "ends inside a record after frame 5010");
    reading_free(&got);
    bytes_free(&file);
}

static bool stop_on_second_call(void *context, double fraction, const char *status)
{
    int *calls = context;
    assert_false(lh_known(fraction));
    assert_contains(status, "packets");
    return ++*calls < 2;
}

TEST(a_pipe_that_falls_silent_can_be_stopped_and_loses_nothing)
{
    int ends[2];
    struct bytes file = pcap_of(START_NS, 1, 100);
    assert_true(pipe(ends) == 0 && write(ends[1], file.at, file.count - 7) > 0);
    char name[32];
    snprintf(name, sizeof name, "/dev/fd/%d", ends[0]);
    const char *path = name;
    int calls = 0;
    const struct lh_progress progress = {stop_on_second_call, &calls};
    struct reading got = read_source(open_path(&path, 2, &progress));
    assert_true(got.finished && got.totals.stopped && got.count == 99 && got.totals.truncated_files == 0);
    reading_free(&got);
    close(ends[0]);
    close(ends[1]);
    bytes_free(&file);
}

static bool stop_at_once(void *context, double fraction, const char *status)
{
    (void)context, (void)fraction, (void)status;
    return false;
}

TEST(a_long_file_can_be_stopped_or_dropped_half_way)
{
    enum { FRAMES = 100000 };
    const char *path = saved(pcap_of(START_NS, 1, FRAMES));
    struct reading got = read_source(open_path(&path, 2, &(struct lh_progress){stop_at_once, NULL}));
    assert_true(got.finished && got.totals.stopped && got.count < FRAMES && got.count == got.totals.packets);
    reading_free(&got);
    lh_source_close(open_path(&path, 2, NULL));
}

TEST(what_is_written_is_read_back_cut_to_the_snap_length)
{
    struct bytes frame = bytes_of_hex(ROCE_ETHERNET);
    const struct lh_record record = {START_NS + 1, frame.at, (uint32_t)frame.count, ROCE_ETHERNET_WIRE_BYTES};
    const char *path = scratch_file(frame);
    struct lh_error err;
    struct lh_writer *writer = lh_writer_open(path, LH_LINK_ETHERNET, 60, &err);
    assert_true(writer && lh_writer_add(writer, &record, &err) && lh_writer_close(writer, &err));
    struct reading got = read_paths(&path, 1);
    assert_true(got.count == 1 && got.packets[0].time_ns == START_NS + 1 && got.packets[0].bth.flags == 0);
    assert_int_equal(got.totals.wire_bytes, ROCE_ETHERNET_WIRE_BYTES);
    reading_free(&got);
    bytes_free(&frame);
}

TEST(a_full_disk_is_an_error)
{
    struct lh_error err;
    assert_null(lh_writer_open("/dev/full", LH_LINK_ETHERNET, 128, &err));
    assert_string_equal(err.cause, "cannot write /dev/full: No space left on device");

    struct lh_writer *writer = lh_writer_open(saved(bytes_of_hex("")), LH_LINK_ETHERNET, 128, &err);
    assert_true(writer && lh_writer_add(writer, &(struct lh_record){0, (uint8_t[128]){0}, 128, 128}, &err));
    struct rlimit before;
    assert_true(getrlimit(RLIMIT_FSIZE, &before) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, before.rlim_max}), 0);
    bool whole = lh_writer_close(writer, &err);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_false(whole);
    assert_contains(err.remedy, "free some space");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stamps_are_mended_so_that_time_never_runs_backwards),
        cmocka_unit_test(a_wild_stamp_is_caught_wherever_a_read_ends),
        cmocka_unit_test(files_that_overlap_are_merged_by_time),
        cmocka_unit_test(a_rotated_set_in_any_order_needs_few_descriptors),
        cmocka_unit_test(a_span_leaves_out_the_packets_around_it),
        cmocka_unit_test(a_bad_path_is_refused_before_anything_is_read),
        cmocka_unit_test(a_file_may_shrink_or_grow_while_it_is_read),
        cmocka_unit_test(a_pipe_that_falls_silent_can_be_stopped_and_loses_nothing),
        cmocka_unit_test(a_long_file_can_be_stopped_or_dropped_half_way),
        cmocka_unit_test(what_is_written_is_read_back_cut_to_the_snap_length),
        cmocka_unit_test(a_full_disk_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
