/* The parsers of the two file formats. */
#pragma once

#include "capture/decode/record.h"
#include "capture/source/stream.h"

enum lh_parse_state {
    LH_PARSE_GOING,
    LH_PARSE_ENDED,     /* the stream ended between records */
    LH_PARSE_CUT,       /* it ended inside one */
    LH_PARSE_DAMAGED,   /* where the next record starts cannot be known */
    LH_PARSE_TOO_LARGE, /* the next record has `refused_bytes` */
    LH_PARSE_NO_MEMORY,
};

struct lh_pcapng_interface;

/* Starts as zeros but for `stream`, and `next.file`. Its owner frees `pcapng.interfaces`. */
struct lh_parser {
    struct lh_stream *stream;
    enum lh_parse_state state;
    uint32_t refused_bytes;
    bool big_endian;
    struct lh_record next; /* what the next record inherits; `frame` and `time_ns` are the last one's */
    bool has_erf;          /* some records may have that link type */
    bool drops_known;
    uint64_t dropped_packets;
    struct {
        uint32_t tick_ns; /* 0 before the file's header */
        uint32_t header_bytes;
    } pcap;
    struct {
        struct lh_pcapng_interface *interfaces; /* of this section */
        size_t count, capacity;
    } pcapng;
};

/* Gives up to `most` records, which point into the stream's window. Gives none only if the state is no longer
 * LH_PARSE_GOING, and is not to be called then. */
typedef size_t lh_format_parse(struct lh_parser *parser, struct lh_record *records, size_t most);

lh_format_parse lh_pcap_parse, lh_pcapng_parse;

enum { LH_FORMAT_MAGIC_BYTES = 4 };

bool lh_is_pcap(const uint8_t *magic);
bool lh_is_pcapng(const uint8_t *magic);

static inline uint16_t lh_parser_u16(const struct lh_parser *parser, const uint8_t *p)
{
    return parser->big_endian ? lh_be16(p) : lh_le16(p);
}

static inline uint32_t lh_parser_u32(const struct lh_parser *parser, const uint8_t *p)
{
    return parser->big_endian ? lh_be32(p) : lh_le32(p);
}

/* The next `count` bytes, not consumed. NULL if the stream ends first, which sets the state; also, with `given`
 * records that point into the window, if it would have to move. */
static inline const uint8_t *lh_parser_need(struct lh_parser *parser, size_t count, size_t given)
{
    struct lh_stream *stream = parser->stream;
    if (count <= stream->window.left)
        return stream->window.at;
    if (given > 0)
        return NULL;
    const uint8_t *p = lh_stream_need(stream, count);
    if (!p)
        parser->state = stream->window.left == 0 ? LH_PARSE_ENDED : LH_PARSE_CUT;
    return p;
}
