#include "preload/record/shared.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/numbers.h"

/* No more is mapped than is used, so that a program with mlockall() or a limit on its address space does not notice. */
static struct lh_records *records;
static size_t mapped_records;
static struct lh_boost_settings boost_settings;

static size_t bytes_for(size_t record_count)
{
    return offsetof(struct lh_records, qps) + record_count * sizeof(struct lh_qp_record);
}

/* On another host, or once `watch` has ended, the same path may lead to a file of some other process. */
static int open_memfd(const char *value)
{
    const char *space = strchr(value, ' ');
    if (!space)
        return -1;
    char expected[128];
    char found[sizeof expected] = "";
    snprintf(expected, sizeof expected, "/memfd:%.*s (deleted)", (int)(space - value), value);
    if (readlink(space + 1, found, sizeof found - 1) < 0 || strcmp(found, expected) != 0)
        return -1;
    return open(space + 1, O_RDWR | O_CLOEXEC);
}

void lh_shared_attach(const char *value)
{
    int descriptor = value ? open_memfd(value) : -1;
    if (descriptor < 0)
        return;
    struct lh_records *mapping = mmap(NULL, bytes_for(0), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    if (mapping == MAP_FAILED)
        return;
    if (mapping->size_bytes != sizeof *mapping) {
        munmap(mapping, bytes_for(0));
        return;
    }
    records = mapping;
    mapped_records = 0;
    boost_settings = mapping->boost;
    lh_shared_count(LH_COUNT_PROCESSES);
}

const struct lh_boost_settings *lh_shared_boost_settings(void)
{
    return &boost_settings;
}

void lh_shared_count(enum lh_program_count count)
{
    if (records)
        records->counts[count]++;
}

/* With an old size of 0, mremap() maps the same memory again, and leaves the mapping that is in use. */
static bool map_record(size_t index)
{
    if (index < mapped_records)
        return true;
    size_t count = LH_MIN(2 * index + 16, (size_t)LH_RECORDS_MAX);
    struct lh_records *mapping = mremap(records, 0, bytes_for(count), MREMAP_MAYMOVE);
    if (mapping == MAP_FAILED)
        return false;
    records = mapping;
    mapped_records = count;
    return true;
}

/* Other processes claim records at the same time. */
static bool claim(uint32_t index)
{
    uint8_t state = LH_RECORD_FREE;
    if (records->states[index] != state || !map_record(index) ||
        !atomic_compare_exchange_strong(&records->states[index], &state, LH_RECORD_CLAIMED))
        return false;
    uint32_t used = records->used;
    while (used <= index && !atomic_compare_exchange_weak(&records->used, &used, index + 1))
        continue;
    return true;
}

struct lh_qp_record *lh_shared_open(const struct lh_qp_settings *settings, uint32_t *index)
{
    for (uint32_t i = 0; records && i < LH_RECORDS_MAX; i++) {
        if (!claim(i))
            continue;
        struct lh_qp_record *record = &records->qps[i];
        memset(record, 0, sizeof *record);
        record->guard = LH_RECORD_GUARD;
        record->settings = *settings;
        record->received.fewest_left = -1;
        records->states[i] = LH_RECORD_OPEN;
        *index = i;
        return record;
    }
    lh_shared_count(LH_COUNT_MISSED_QPS);
    return NULL;
}

void lh_shared_close(uint32_t index)
{
    if (records)
        records->states[index] = LH_RECORD_CLOSED;
}
