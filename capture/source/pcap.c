/* The classic format: a file header, then for each frame a time, two lengths and the bytes. */
#include "capture/source/format.h"
#include "core/base/clock.h"
#include "core/base/numbers.h"

enum { FILE_HEADER_BYTES = 24, RECORD_HEADER_BYTES = 16 };

static const struct variant {
    uint32_t magic, tick_ns, header_bytes;
} variants[] = {
    {0xa1b2c3d4, LH_NS_PER_US, RECORD_HEADER_BYTES},
    {0xa1b23c4d, 1, RECORD_HEADER_BYTES},
    {0xa1b2cd34, LH_NS_PER_US, RECORD_HEADER_BYTES + 8}, /* "modified pcap", which some routers write */
};

static const struct variant *variant_of(const uint8_t *magic)
{
    for (size_t i = 0; i < LH_COUNT_OF(variants); i++)
        if (variants[i].magic == lh_le32(magic) || variants[i].magic == lh_be32(magic))
            return &variants[i];
    return NULL;
}

bool lh_is_pcap(const uint8_t *magic)
{
    return variant_of(magic) != NULL;
}

static void parse_file_header(struct lh_parser *parser)
{
    const uint8_t *p = lh_parser_need(parser, FILE_HEADER_BYTES, 0);
    if (!p)
        return;
    const struct variant *variant = variant_of(p);
    parser->big_endian = variant->magic == lh_be32(p);
    parser->pcap.tick_ns = variant->tick_ns;
    parser->pcap.header_bytes = variant->header_bytes;
    parser->next.link_type = (uint16_t)lh_parser_u32(parser, p + 20); /* the upper half describes the FCS */
    parser->has_erf = parser->next.link_type == LH_LINK_ERF;
    lh_cursor_take(&parser->stream->window, FILE_HEADER_BYTES);
}

static inline int64_t time_of(const struct lh_parser *parser, const uint8_t *header)
{
    /* Even with a fraction that is out of range, this stays below LH_TIME_MAX_NS. */
    return lh_parser_u32(parser, header) * LH_NS_PER_S +
           (int64_t)lh_parser_u32(parser, header + 4) * parser->pcap.tick_ns;
}

/* Noise in place of a header nearly always has too large a length. A true header follows on from the one before. */
static bool is_believable(const struct lh_parser *parser, const uint8_t *header)
{
    const int64_t day_ns = 86400 * LH_NS_PER_S;
    int64_t step_ns = time_of(parser, header) - parser->next.time_ns;
    return parser->next.frame == 0 || (step_ns > -day_ns && step_ns < day_ns &&
                                       lh_parser_u32(parser, header + 8) <= lh_parser_u32(parser, header + 12));
}

/* The records that lie whole in the window, up to the first that is empty or too large. This is the hot loop,
 * so it is compiled once for each byte order. */
__attribute__((always_inline)) static inline size_t parse_plain_records(struct lh_parser *parser, bool big_endian,
                                                                        struct lh_record *records, size_t most)
{
    struct lh_parser fixed = *parser; /* a copy, which the compiler knows that no store changes */
    fixed.big_endian = big_endian;
    struct lh_cursor in = parser->stream->window;
    size_t count = 0;
    for (const uint8_t *p; count < most && (p = lh_cursor_peek(&in, RECORD_HEADER_BYTES)); count++) {
        uint32_t kept_bytes = lh_parser_u32(&fixed, p + 8);
        if (kept_bytes == 0 || kept_bytes > LH_RECORD_MAX_BYTES ||
            !lh_cursor_take(&in, (size_t)fixed.pcap.header_bytes + kept_bytes))
            break;
        records[count] = (struct lh_record){
            .time_ns = time_of(&fixed, p),
            .bytes = p + fixed.pcap.header_bytes,
            .kept_bytes = kept_bytes,
            .wire_bytes = lh_parser_u32(&fixed, p + 12),
            .frame = fixed.next.frame + (uint32_t)count + 1,
            .file = fixed.next.file,
            .link_type = fixed.next.link_type,
        };
    }
    parser->stream->window = in;
    parser->next.frame += (uint32_t)count;
    if (count > 0)
        parser->next.time_ns = records[count - 1].time_ns;
    return count;
}

/* Deals with what stopped the hot loop. Returns the number of records that this gave: 0 or 1. */
static size_t get_past_obstacle(struct lh_parser *parser, struct lh_record *record)
{
    const uint8_t *p = lh_parser_need(parser, RECORD_HEADER_BYTES, 0);
    if (!p)
        return 0;
    uint32_t kept_bytes = lh_parser_u32(parser, p + 8);
    if (kept_bytes > LH_RECORD_MAX_BYTES) {
        parser->state = is_believable(parser, p) ? LH_PARSE_TOO_LARGE : LH_PARSE_DAMAGED;
        parser->refused_bytes = kept_bytes;
    } else if (kept_bytes == 0 && lh_is_pcap(p)) {
        parse_file_header(parser); /* files joined with cat */
    } else if (kept_bytes == 0 && lh_be64(p) == 0 && lh_be32(p + 12) == 0) {
        parser->state = LH_PARSE_DAMAGED; /* the zeros that a crash leaves at the end of a file */
    } else if ((p = lh_parser_need(parser, (size_t)parser->pcap.header_bytes + kept_bytes, 0)) && kept_bytes == 0) {
        parser->next.frame++;
        *record = parser->next;
        record->time_ns = time_of(parser, p);
        record->wire_bytes = lh_parser_u32(parser, p + 12);
        record->bytes = lh_cursor_take(&parser->stream->window, parser->pcap.header_bytes);
        return 1;
    }
    return 0;
}

size_t lh_pcap_parse(struct lh_parser *parser, struct lh_record *records, size_t most)
{
    if (parser->pcap.tick_ns == 0)
        parse_file_header(parser);
    size_t count = 0;
    while (count == 0 && parser->state == LH_PARSE_GOING) {
        count = parser->big_endian ? parse_plain_records(parser, true, records, most)
                                   : parse_plain_records(parser, false, records, most);
        if (count == 0)
            count = get_past_obstacle(parser, records);
    }
    return count;
}
