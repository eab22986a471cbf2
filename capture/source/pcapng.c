/* pcapng: sections of blocks. Each section has a byte order, and each interface in it a link type and a time unit. */
#include <stdlib.h>

#include "capture/decode/packet.h"
#include "capture/source/format.h"
#include "core/base/clock.h"
#include "core/base/numbers.h"

enum {
    BLOCK_INTERFACE = 1,
    BLOCK_OLD_PACKET = 2,
    BLOCK_SIMPLE_PACKET = 3,
    BLOCK_STATISTICS = 5,
    BLOCK_PACKET = 6,
    BLOCK_JOURNAL = 9,
    BLOCK_CUSTOM = 0x00000bad,
    BLOCK_CUSTOM_NO_COPY = 0x40000bad,
    BLOCK_SECTION = 0x0a0d0d0a,
    BYTE_ORDER_MAGIC = 0x1a2b3c4d,
};

/* A block is its type, its length, a body and the length again. The largest leaves room for a record's options. */
enum { BLOCK_MIN_BYTES = 12, BLOCK_MAX_BYTES = LH_RECORD_MAX_BYTES + (128 << 10), INTERFACES_MAX = 1 << 16 };
enum { PACKET_HEADER_BYTES = 20 };

struct lh_pcapng_interface {
    uint16_t link_type;
    uint32_t snap_bytes;
    uint64_t ticks_per_s;
    uint64_t tick_ns; /* 0 unless that is a whole number */
    int64_t offset_s;
    uint64_t dropped_packets; /* in its latest statistics, which count from the start */
};

struct option {
    uint16_t code, size;
    const uint8_t *value;
};

bool lh_is_pcapng(const uint8_t *magic)
{
    return lh_le32(magic) == BLOCK_SECTION;
}

static uint64_t u64(const struct lh_parser *parser, const uint8_t *p)
{
    return parser->big_endian ? lh_be64(p) : lh_le64(p);
}

static size_t padded(size_t count)
{
    return (count + 3) & ~(size_t)3;
}

static inline bool next_option(const struct lh_parser *parser, struct lh_cursor *body, struct option *option)
{
    const uint8_t *p = lh_cursor_take(body, 4);
    if (!p)
        return false;
    *option = (struct option){.code = lh_parser_u16(parser, p), .size = lh_parser_u16(parser, p + 2)};
    option->value = lh_cursor_take(body, padded(option->size));
    return option->code != 0 && option->value;
}

/* A negative power of ten, or with the top bit of two. 0 if no 64-bit count can have such a unit. */
static uint64_t ticks_per_s_of(uint8_t resolution)
{
    uint64_t ticks = 1;
    for (int i = 0; i < (resolution & 0x7f); i++)
        if (__builtin_mul_overflow(ticks, resolution & 0x80 ? 2 : 10, &ticks))
            return 0;
    return ticks;
}

static enum lh_parse_state add_interface(struct lh_parser *parser, struct lh_cursor body)
{
    enum { RESOLUTION = 9, OFFSET = 14 };
    const uint8_t *p = lh_cursor_take(&body, 8);
    if (!p || parser->pcapng.count == INTERFACES_MAX)
        return LH_PARSE_DAMAGED;
    struct lh_pcapng_interface interface = {
        .link_type = lh_parser_u16(parser, p),
        .snap_bytes = lh_parser_u32(parser, p + 4),
        .ticks_per_s = LH_NS_PER_S / LH_NS_PER_US,
    };
    for (struct option option; next_option(parser, &body, &option);) {
        if (option.code == RESOLUTION && option.size == 1)
            interface.ticks_per_s = ticks_per_s_of(option.value[0]);
        if (option.code == OFFSET && option.size == 8)
            interface.offset_s = (int64_t)u64(parser, option.value);
    }
    if (interface.ticks_per_s == 0)
        return LH_PARSE_DAMAGED;
    if (LH_NS_PER_S % interface.ticks_per_s == 0)
        interface.tick_ns = LH_NS_PER_S / interface.ticks_per_s;

    if (parser->pcapng.count == parser->pcapng.capacity) {
        size_t capacity = 2 * parser->pcapng.capacity + 4;
        struct lh_pcapng_interface *larger = realloc(parser->pcapng.interfaces, capacity * sizeof *larger);
        if (!larger)
            return LH_PARSE_NO_MEMORY;
        parser->pcapng.interfaces = larger;
        parser->pcapng.capacity = capacity;
    }
    parser->pcapng.interfaces[parser->pcapng.count++] = interface;
    parser->has_erf |= interface.link_type == LH_LINK_ERF;
    return LH_PARSE_GOING;
}

static void note_statistics(struct lh_parser *parser, struct lh_cursor body)
{
    enum { INTERFACE_DROPS = 5, SYSTEM_DROPS = 7 };
    const uint8_t *p = lh_cursor_take(&body, 12);
    if (!p || lh_parser_u32(parser, p) >= parser->pcapng.count)
        return;
    uint64_t dropped_packets = 0;
    for (struct option option; next_option(parser, &body, &option);) {
        if ((option.code == INTERFACE_DROPS || option.code == SYSTEM_DROPS) && option.size == 8) {
            dropped_packets += u64(parser, option.value);
            parser->drops_known = true;
        }
    }
    struct lh_pcapng_interface *interface = &parser->pcapng.interfaces[lh_parser_u32(parser, p)];
    if (dropped_packets > interface->dropped_packets) {
        parser->dropped_packets += dropped_packets - interface->dropped_packets;
        interface->dropped_packets = dropped_packets;
    }
}

static inline int64_t time_of(const struct lh_pcapng_interface *interface, uint64_t ticks)
{
    int64_t ns;
    bool overflow;
    if (interface->tick_ns != 0) {
        overflow = __builtin_mul_overflow(ticks, interface->tick_ns, &ns);
    } else {
        double fraction = (double)(ticks % interface->ticks_per_s) / (double)interface->ticks_per_s;
        overflow = __builtin_mul_overflow(ticks / interface->ticks_per_s, LH_NS_PER_S, &ns) ||
                   __builtin_add_overflow(ns, llround(fraction * LH_NS_PER_S), &ns);
    }
    int64_t offset_ns;
    if (overflow || __builtin_mul_overflow(interface->offset_s, LH_NS_PER_S, &offset_ns) ||
        __builtin_add_overflow(ns, offset_ns, &ns))
        return LH_TIME_MAX_NS;
    return LH_MAX(0, LH_MIN(ns, LH_TIME_MAX_NS));
}

/* The next frame, at the time of the last and with no bytes. If it stays so, it is counted as damaged. */
static inline void begin_record(struct lh_parser *parser, struct lh_record *record, const uint8_t *anywhere)
{
    *record = (struct lh_record){
        .time_ns = parser->next.time_ns,
        .bytes = anywhere,
        .frame = ++parser->next.frame,
        .file = parser->next.file,
        .link_type = LH_LINK_ETHERNET,
    };
}

static inline void read_packet(struct lh_parser *parser, uint32_t type, struct lh_cursor body, struct lh_record *record)
{
    enum { FLAGS = 2, DIRECTION_MASK = 3 };
    static const uint8_t directions[DIRECTION_MASK + 1] = {[1] = LH_DIRECTION_IN, [2] = LH_DIRECTION_OUT};
    const uint8_t *p = lh_cursor_take(&body, PACKET_HEADER_BYTES);
    if (!p)
        return;
    uint32_t id = type == BLOCK_PACKET ? lh_parser_u32(parser, p) : lh_parser_u16(parser, p);
    uint32_t kept_bytes = lh_parser_u32(parser, p + 12);
    if (id >= parser->pcapng.count || kept_bytes > body.left)
        return;
    const struct lh_pcapng_interface *interface = &parser->pcapng.interfaces[id];
    uint64_t ticks = (uint64_t)lh_parser_u32(parser, p + 4) << 32 | lh_parser_u32(parser, p + 8);
    record->time_ns = parser->next.time_ns = time_of(interface, ticks);
    record->bytes = lh_cursor_take(&body, padded(kept_bytes));
    record->kept_bytes = kept_bytes;
    record->wire_bytes = lh_parser_u32(parser, p + 16);
    record->link_type = interface->link_type;
    record->interface = (uint16_t)id;
    for (struct option option; next_option(parser, &body, &option);)
        if (option.code == FLAGS && option.size == 4)
            record->direction = directions[lh_parser_u32(parser, option.value) & DIRECTION_MASK];
}

static void read_simple_packet(const struct lh_parser *parser, struct lh_cursor body, struct lh_record *record)
{
    const uint8_t *p = lh_cursor_take(&body, 4);
    if (!p || parser->pcapng.count == 0)
        return;
    const struct lh_pcapng_interface *interface = &parser->pcapng.interfaces[0];
    record->bytes = body.at;
    record->wire_bytes = lh_parser_u32(parser, p);
    record->kept_bytes = (uint32_t)LH_MIN(record->wire_bytes, body.left);
    if (interface->snap_bytes != 0)
        record->kept_bytes = LH_MIN(record->kept_bytes, interface->snap_bytes);
    record->link_type = interface->link_type;
}

static inline bool holds_packet(uint32_t type)
{
    return type == BLOCK_PACKET || type == BLOCK_OLD_PACKET || type == BLOCK_SIMPLE_PACKET;
}

static void refuse(struct lh_parser *parser, uint32_t kept_bytes)
{
    parser->state = LH_PARSE_TOO_LARGE;
    parser->refused_bytes = kept_bytes;
}

/* Returns the number of records that the block gave: 0 or 1. */
static inline size_t read_block(struct lh_parser *parser, uint32_t type, struct lh_cursor body,
                                struct lh_record *record)
{
    if (holds_packet(type)) {
        begin_record(parser, record, body.at);
        if (type == BLOCK_SIMPLE_PACKET)
            read_simple_packet(parser, body, record);
        else
            read_packet(parser, type, body, record);
        if (record->kept_bytes <= LH_RECORD_MAX_BYTES)
            return 1;
        parser->next.frame--;
        refuse(parser, record->kept_bytes);
    } else if (type == BLOCK_SECTION) {
        parser->pcapng.count = 0;
    } else if (type == BLOCK_INTERFACE) {
        parser->state = add_interface(parser, body);
    } else if (type == BLOCK_STATISTICS) {
        note_statistics(parser, body);
    } else if (type == BLOCK_JOURNAL || type == BLOCK_CUSTOM || type == BLOCK_CUSTOM_NO_COPY) {
        parser->next.frame++; /* Wireshark numbers these as frames */
    }
    return 0;
}

/* Such a block may hold names or keys, and is passed over; or too large a record; or its length is noise. */
static void pass_large_block(struct lh_parser *parser, uint32_t type, uint32_t length)
{
    if (!holds_packet(type)) {
        if (!lh_stream_skip(parser->stream, length))
            parser->state = LH_PARSE_CUT;
        return;
    }
    const uint8_t *p = lh_parser_need(parser, 8 + PACKET_HEADER_BYTES, 0);
    if (!p)
        return;
    uint32_t kept_bytes = lh_parser_u32(parser, p + (type == BLOCK_SIMPLE_PACKET ? 8 : 20));
    if (kept_bytes > LH_RECORD_MAX_BYTES && kept_bytes < length)
        refuse(parser, kept_bytes);
    else
        parser->state = LH_PARSE_DAMAGED;
}

size_t lh_pcapng_parse(struct lh_parser *parser, struct lh_record *records, size_t most)
{
    size_t count = 0;
    const uint8_t *p;
    while (count < most && parser->state == LH_PARSE_GOING && (p = lh_parser_need(parser, BLOCK_MIN_BYTES, count))) {
        if (lh_is_pcapng(p))
            parser->big_endian = lh_be32(p + 8) == BYTE_ORDER_MAGIC;
        uint32_t type = lh_parser_u32(parser, p);
        uint32_t length = lh_parser_u32(parser, p + 4);
        if (length < BLOCK_MIN_BYTES || length % 4 != 0 ||
            (type == BLOCK_SECTION && lh_parser_u32(parser, p + 8) != BYTE_ORDER_MAGIC)) {
            parser->state = LH_PARSE_DAMAGED;
        } else if (length > BLOCK_MAX_BYTES && count == 0) {
            pass_large_block(parser, type, length);
        } else if (length > BLOCK_MAX_BYTES || !(p = lh_parser_need(parser, length, count))) {
            break;
        } else if (lh_parser_u32(parser, p + length - 4) == length) {
            lh_cursor_take(&parser->stream->window, length);
            count += read_block(parser, type, (struct lh_cursor){p + 8, length - BLOCK_MIN_BYTES}, &records[count]);
        } else {
            parser->state = LH_PARSE_DAMAGED;
            break;
        }
    }
    return count;
}
