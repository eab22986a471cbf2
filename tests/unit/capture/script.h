/* Packets of one connection, written out by the test, and what the inference makes of them. Times are in microseconds.
 */
#pragma once

#include "capture/inference/inference.h"

/* A SEND packet of 1,168 bytes takes 1,250 on the wire, and so a microsecond at 10 Gb/s. */
enum { SCRIPT_PAYLOAD_BYTES = 1168, SCRIPT_PACKETS_MAX = 4096 };

/* Set the first members, and zero the rest. */
struct script {
    uint32_t message_packets;
    bool routed_before, routed_after; /* a router lies between the tap and the sender; the receiver */
    size_t count;
    struct lh_packet packets[SCRIPT_PACKETS_MAX];
};

/* So many packets from `psn` on, one each microsecond. The last of a message asks for an ACK. */
void script_send(struct script *script, int64_t at_us, uint32_t psn, uint32_t count);

/* An ACK for `psn` and all before it; a NAK that asks for `psn`. */
void script_ack(struct script *script, int64_t at_us, uint32_t psn);
void script_nak(struct script *script, int64_t at_us, uint32_t psn, uint8_t syndrome);

/* Stops the sender from one time to the other. */
void script_pause(struct script *script, int64_t from_us, int64_t to_us);

/* Takes out what passed the tap from one time up to, but not at, the other. */
void script_miss(struct script *script, int64_t from_us, int64_t to_us);

struct outcome {
    struct lh_flow_stats stats;
    struct lh_round_trip trip;
    double rtt_us;
    struct lh_range link_bps;
};

struct outcome script_play(struct script *script);
