#include "capture/frames.h"

#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "core/base/bytes.h"
#include "core/base/clock.h"

void bytes_add(struct bytes *bytes, const void *more, size_t count)
{
    if (count == 0)
        return;
    uint8_t *larger = realloc(bytes->at, bytes->count + count);
    assert_non_null(larger);
    if (more)
        memcpy(larger + bytes->count, more, count);
    else
        memset(larger + bytes->count, 0, count);
    *bytes = (struct bytes){larger, bytes->count + count};
}

void bytes_add_hex(struct bytes *bytes, const char *hex)
{
    uint8_t values[1024];
    size_t count = 0;
    for (hex += strspn(hex, " "); *hex; hex += 2 + strspn(hex + 2, " ")) {
        assert_true(strspn(hex, "0123456789abcdef") >= 2 && count < sizeof values);
        values[count++] = (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
    }
    bytes_add(bytes, values, count);
}

struct bytes bytes_of_hex(const char *hex)
{
    struct bytes bytes = {0};
    bytes_add_hex(&bytes, hex);
    return bytes;
}

void bytes_free(struct bytes *bytes)
{
    free(bytes->at);
    *bytes = (struct bytes){0};
}

enum { RECORD_BYTES = 16 + ROCE_ETHERNET_KEPT_BYTES };

static void put_record(uint8_t *at, const struct bytes *frame, int64_t time_ns, uint32_t psn)
{
    const uint32_t header[] = {(uint32_t)(time_ns / LH_NS_PER_S), (uint32_t)(time_ns % LH_NS_PER_S),
                               ROCE_ETHERNET_KEPT_BYTES, ROCE_ETHERNET_WIRE_BYTES};
    for (size_t i = 0; i < sizeof header; i++)
        at[i] = (uint8_t)(header[i / 4] >> 8 * (i % 4));
    memcpy(at + sizeof header, frame->at, frame->count);
    lh_put_be(at + sizeof header + 51, psn, 3);
}

static void add_records(struct bytes *file, int64_t first_ns, int64_t step_ns, uint32_t first_psn, uint32_t count)
{
    struct bytes frame = bytes_of_hex(ROCE_ETHERNET);
    size_t start = file->count;
    bytes_add(file, NULL, (size_t)count * RECORD_BYTES);
    for (uint32_t i = 0; i < count; i++)
        put_record(file->at + start + (size_t)i * RECORD_BYTES, &frame, first_ns + i * step_ns, first_psn + i);
    bytes_free(&frame);
}

void pcap_add(struct bytes *file, int64_t time_ns, uint32_t psn)
{
    add_records(file, time_ns, 0, psn, 1);
}

struct bytes pcap_of(int64_t first_ns, int64_t step_ns, uint32_t count)
{
    struct bytes file = bytes_of_hex(PCAP_HEADER);
    add_records(&file, first_ns, step_ns, 0, count);
    return file;
}
