/* One frame, after two bytes that give its link type. The decoder's shortcut must agree with its layers. */
#include <stdlib.h>

#include "capture/decode/decode.h"
#include "capture/decode/iwarp.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool is_same(const struct lh_packet *a, const struct lh_packet *b)
{
    return lh_address_equal(&a->source, &b->source) && lh_address_equal(&a->destination, &b->destination) &&
           a->kind == b->kind && a->framing == b->framing && a->tap == b->tap && a->ttl == b->ttl &&
           a->ip_id == b->ip_id && a->traffic_class == b->traffic_class && a->payload_bytes == b->payload_bytes &&
           a->network_bytes == b->network_bytes && a->bth.opcode == b->bth.opcode && a->bth.flags == b->bth.flags &&
           a->bth.dest_qpn == b->bth.dest_qpn && a->bth.psn == b->bth.psn &&
           a->bth.message_bytes == b->bth.message_bytes && a->bth.syndrome == b->bth.syndrome;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static _Alignas(max_align_t) uint8_t memory[LH_DETAILS_MAX_BYTES];
    if (size < 2 || size > LH_RECORD_MAX_BYTES)
        return 0;
    const struct lh_record record = {
        .link_type = lh_be16(data),
        .bytes = data + 2,
        .kept_bytes = (uint32_t)size - 2,
        .wire_bytes = 1500,
    };
    struct lh_packet packet;
    struct lh_packet plain;
    bool decoded = lh_decode(&record, &packet, &(struct lh_details){memory, sizeof memory}) == LH_DECODED_PACKET;
    if (lh_decode_plain(&record, 1, &(struct lh_batch_end){&plain, &(struct lh_passage){0}}) == 1 &&
        !(decoded && is_same(&packet, &plain)))
        abort();
    if (decoded && (packet.payload_bytes > packet.network_bytes ||
                    (packet.kind == LH_PACKET_TCP && packet.tcp->kept_bytes > packet.payload_bytes)))
        abort();

    struct lh_fpdu fpdu;
    if (lh_fpdu_parse(record.bytes, record.kept_bytes, &fpdu) && fpdu.payload_bytes >= fpdu.stream_bytes)
        abort();
    lh_mpa_start_parse(record.bytes, record.kept_bytes, &(struct lh_mpa_start){0});
    return 0;
}
