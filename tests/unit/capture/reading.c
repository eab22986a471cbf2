#include "capture/reading.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "check.h"
#include "support/memory_file.h"

static void add_packets(struct bytes *packets, struct lh_batch batch)
{
    static struct lh_packet whole[1 << 12];
    size_t count = 0;
    for (const struct lh_packet *model = batch.packets; model < batch.packets + batch.count; model++) {
        assert_true(count + model->repeats < sizeof whole / sizeof *whole);
        whole[count++] = *model;
        for (uint32_t i = 0; i < model->repeats; i++)
            whole[count++] = lh_packet_repeated(model, batch.repeats, i);
        batch.repeats += model->repeats;
    }
    bytes_add(packets, whole, count * sizeof *whole);
}

struct reading read_source(struct lh_source *source)
{
    struct reading reading = {.opened = true};
    struct bytes packets = {0};
    struct lh_batch batch;
    while ((reading.finished = lh_source_next(source, &batch, &reading.err)) && batch.count > 0)
        add_packets(&packets, batch);
    reading.packets = (void *)packets.at;
    reading.count = packets.count / sizeof *reading.packets;
    reading.totals = *lh_source_totals(source);
    lh_source_close(source);
    return reading;
}

static struct reading read_with(uint32_t threads, const char *const *paths, size_t count)
{
    const struct lh_source_options options = {.threads = threads};
    struct reading refused = {0};
    struct lh_source *source = lh_source_open_files(paths, count, &options, &refused.err);
    return source ? read_source(source) : refused;
}

struct reading read_paths(const char *const *paths, size_t count)
{
    struct reading alone = read_with(1, paths, count);
    struct reading threaded = read_with(2, paths, count);
    assert_string_equal(alone.err.cause, threaded.err.cause);
    assert_string_equal(alone.totals.truncation, threaded.totals.truncation);
    assert_int_equal(alone.totals.packets, threaded.totals.packets);
    assert_int_equal(alone.count, threaded.count);
    for (size_t i = 0; i < alone.count; i++) {
        const struct lh_packet *a = &alone.packets[i];
        const struct lh_packet *b = &threaded.packets[i];
        assert_true(a->time_ns == b->time_ns && a->file == b->file && a->frame == b->frame);
        assert_true(i == 0 || a[-1].time_ns <= a->time_ns);
    }
    reading_free(&threaded);
    return alone;
}

struct reading read_bytes_alone(struct bytes file)
{
    const char *path = memory_file(file.at, file.count);
    return read_with(1, &path, 1);
}

struct reading read_bytes(struct bytes file)
{
    const char *path = memory_file(file.at, file.count);
    return read_paths(&path, 1);
}

void reading_free(struct reading *reading)
{
    free(reading->packets);
}

static char folder[] = "/tmp/longhaul-test-XXXXXX";
static char scratch_paths[512][sizeof folder + 8];
static size_t scratch_count;

static void remove_scratch(void)
{
    for (size_t i = 0; i < scratch_count; i++)
        unlink(scratch_paths[i]);
    rmdir(folder);
}

const char *scratch_file(struct bytes file)
{
    if (scratch_count == 0)
        assert_true(mkdtemp(folder) && atexit(remove_scratch) == 0);
    assert_true(scratch_count < sizeof scratch_paths / sizeof *scratch_paths);
    char *path = scratch_paths[scratch_count++];
    snprintf(path, sizeof *scratch_paths, "%s/%zu", folder, scratch_count);
    FILE *out = fopen(path, "w");
    assert_non_null(out);
    assert_true(file.count == 0 || fwrite(file.at, file.count, 1, out) == 1);
    assert_int_equal(fclose(out), 0);
    return path;
}
