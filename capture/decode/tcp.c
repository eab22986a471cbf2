/* TCP segments, which may carry iWARP. */
#include "capture/decode/layers.h"

enum { TCP_BYTES = 20, WINDOW_SCALE_MAX = 14, SACK_BYTES = 8 };
enum { OPTION_END = 0, OPTION_PAD = 1, OPTION_WINDOW_SCALE = 3, OPTION_SACK = 5 };

static void note_option(struct lh_tcp *tcp, uint8_t kind, const uint8_t *value, size_t size)
{
    if (kind == OPTION_WINDOW_SCALE && size == 1)
        tcp->window_scale = (int8_t)LH_MIN(value[0], WINDOW_SCALE_MAX);
    else if (kind == OPTION_SACK && size >= SACK_BYTES)
        tcp->sacks_ahead = (int32_t)(lh_be32(value) - tcp->ack) > 0;
}

static void read_options(struct lh_cursor options, struct lh_tcp *tcp)
{
    const uint8_t *kind;
    while ((kind = lh_cursor_take(&options, 1)) && *kind != OPTION_END) {
        if (*kind == OPTION_PAD)
            continue;
        const uint8_t *length = lh_cursor_take(&options, 1);
        const uint8_t *value = length && *length >= 2 ? lh_cursor_take(&options, *length - 2U) : NULL;
        if (!value)
            return;
        note_option(tcp, *kind, value, *length - 2U);
    }
}

enum lh_decoded lh_decode_tcp(struct lh_frame *frame)
{
    const uint8_t *p = lh_frame_take(frame, TCP_BYTES);
    if (!p)
        return lh_frame_lacks(frame, TCP_BYTES);
    size_t header_bytes = 4 * (size_t)(p[12] >> 4);
    if (header_bytes < TCP_BYTES || header_bytes - TCP_BYTES > frame->sent_bytes)
        return LH_DECODED_DAMAGED;
    size_t option_bytes = header_bytes - TCP_BYTES;

    struct lh_tcp tcp = {
        .source_port = lh_be16(p),
        .destination_port = lh_be16(p + 2),
        .seq = lh_be32(p + 4),
        .ack = lh_be32(p + 8),
        .flags = p[13],
        .window = lh_be16(p + 14),
        .window_scale = -1,
        .options_cut = option_bytes > frame->in.left,
    };
    struct lh_packet *packet = frame->packet;
    packet->payload_bytes = (uint32_t)(frame->sent_bytes - option_bytes);
    struct lh_cursor options = {frame->in.at, LH_MIN(option_bytes, frame->in.left)};
    read_options(options, &tcp);
    lh_frame_take(frame, options.left);
    tcp.kept_bytes = (uint32_t)LH_MIN(frame->in.left, LH_TCP_KEPT_MAX_BYTES);
    tcp.payload = lh_frame_keep(frame, frame->in.at, tcp.kept_bytes);

    packet->kind = LH_PACKET_TCP;
    packet->framing = LH_FRAMING_IWARP;
    packet->tcp = lh_frame_keep(frame, &tcp, sizeof tcp);
    return LH_DECODED_PACKET;
}
