/* The connection manager's messages, which travel as management datagrams (MADs) to QP 1. */
#include "capture/decode/layers.h"

enum { MAD_HEADER_BYTES = 24, MAD_CLASS_CM = 0x07 };

/* `bits` bits that start `skip_bits` into the byte `at` of the message. */
static int64_t field(const struct lh_cursor *message, size_t at, unsigned skip_bits, unsigned bits)
{
    size_t bytes = lh_divide_up(skip_bits + bits, 8);
    const uint8_t *p = lh_cursor_peek(message, at + bytes);
    if (!p)
        return LH_CM_ABSENT;
    uint64_t value = 0;
    for (size_t i = 0; i < bytes; i++)
        value = value << 8 | p[at + i];
    return (int64_t)(value >> (8 * bytes - skip_bits - bits) & ((UINT64_C(1) << bits) - 1));
}

static void read_request(const struct lh_cursor *message, struct lh_cm *cm)
{
    enum { MTU_CODE_256 = 1, MTU_CODE_4096 = 5 };
    cm->qpn = field(message, 32, 0, 24);
    cm->responder_resources = field(message, 35, 0, 8);
    cm->initiator_depth = field(message, 39, 0, 8);
    cm->starting_psn = field(message, 44, 0, 24);
    int64_t mtu_code = field(message, 50, 0, 4);
    if (mtu_code >= MTU_CODE_256 && mtu_code <= MTU_CODE_4096)
        cm->mtu = (int64_t)LH_MTU_MIN << (mtu_code - MTU_CODE_256);
    cm->ack_timeout = field(message, 95, 0, 5);
}

static void read_reply(const struct lh_cursor *message, struct lh_cm *cm)
{
    cm->qpn = field(message, 12, 0, 24);
    cm->starting_psn = field(message, 20, 0, 24);
    cm->responder_resources = field(message, 24, 0, 8);
    cm->initiator_depth = field(message, 25, 0, 8);
}

void lh_decode_cm(struct lh_frame *frame)
{
    const uint8_t *mad = lh_frame_take(frame, MAD_HEADER_BYTES);
    if (!mad || mad[1] != MAD_CLASS_CM || lh_be16(mad + 16) < LH_CM_REQ || lh_be16(mad + 16) > LH_CM_DREP)
        return;
    const struct lh_cursor *message = &frame->in;
    struct lh_cm cm = {.message = (enum lh_cm_message)lh_be16(mad + 16), .local_id = field(message, 0, 0, 32)};
    cm.remote_id = cm.message == LH_CM_REQ ? LH_CM_ABSENT : field(message, 4, 0, 32);
    cm.reject_reason = cm.message == LH_CM_REJ ? field(message, 10, 0, 16) : LH_CM_ABSENT;
    cm.qpn = cm.starting_psn = cm.responder_resources = cm.initiator_depth = cm.mtu = cm.ack_timeout = LH_CM_ABSENT;
    if (cm.message == LH_CM_REQ)
        read_request(message, &cm);
    if (cm.message == LH_CM_REP)
        read_reply(message, &cm);
    frame->packet->kind = LH_PACKET_CM;
    frame->packet->cm = lh_frame_keep(frame, &cm, sizeof cm);
}

const char *lh_cm_reject_text(int64_t reason)
{
    static const char *const texts[] = {
        [1] = "the peer has no QP to spare",
        [3] = "the peer is out of resources",
        [4] = "the handshake timed out",
        [5] = "the peer does not support the request",
        [6] = "the peer does not know the communication id",
        [8] = "nobody listens on that port",
        [9] = "the peer does not offer that transport service",
        [10] = "the peer still holds an earlier connection with that QP",
        [12] = "the peer does not accept the GID",
        [13] = "the peer does not accept the LID",
        [14] = "the peer does not accept the service level",
        [15] = "the peer does not accept the traffic class",
        [26] = "the peer does not accept the path MTU",
        [27] = "the peer serves fewer READs at once than were asked for",
        [28] = "the application refused it",
        [29] = "the peer does not accept the RNR retry count",
        [30] = "the communication id is already in use",
        [35] = "the peer does not support a vendor option",
    };
    return reason >= 0 && reason < (int64_t)LH_COUNT_OF(texts) ? texts[reason] : NULL;
}
