/*
 * The TCP connection between the libraries at the two ends of a QP. Nothing here blocks.
 *
 * Each end first sends 16 random bytes, and then messages of one size: 32-bit words in network order, and a keyed
 * BLAKE2b hash. The hash covers the sender's role, the message's number and both random strings, so a message proves
 * the user's key for this connection alone. Only the first, LH_MESSAGE_HELLO, is sent before the other end's string has
 * come. It could be replayed, and so changes nothing.
 */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include "preload/boost/service.h"

enum { LH_LINK_VERSION = 1, LH_LINK_LIST = 64, LH_LINK_NONCE_BYTES = 16, LH_LINK_HASH_BYTES = 32 };

enum lh_message_type {
    LH_MESSAGE_HELLO = 1, /* is this QP yours, and connected to mine? */
    LH_MESSAGE_NOT_MINE,
    LH_MESSAGE_DECLINED,
    LH_MESSAGE_WELCOME,
    LH_MESSAGE_OPEN,   /* `list` has the numbers of new lanes */
    LH_MESSAGE_OPENED, /* and here those of the lanes that answer them, which may be fewer */
    LH_MESSAGE_ASK,    /* `list` has rkeys */
    LH_MESSAGE_ANSWER, /* the same, with their kinds */
    LH_MESSAGE_FORGET, /* `list` has an rkey that has ended; if it is empty, any may have */
};

struct lh_message {
    uint32_t type;
    union {
        struct {
            uint32_t version, from_qp, to_qp, from_address[4], to_address[4];
            uint32_t psn;           /* the first that the sender's QP used */
            uint32_t waits_for_rts; /* it wants to know rnr_retry */
        } hello;
        struct {
            uint32_t access, read_depth, retries_rnr_for_ever;
        } welcome;
        struct {
            uint32_t psn, read_depth, send_queue;
        } open;
        struct {
            uint32_t address_high, address_low, rkey, slots; /* of the ring of lengths; no slots is none */
            uint32_t fell_short;
        } opened;
        struct {
            uint32_t kinds[LH_LINK_LIST / 16]; /* two bits for each */
        } answer;
    };
    uint32_t count, list[LH_LINK_LIST];
};

struct lh_link {
    int fd; /* -1 if it is closed */
    bool is_caller, ready;
    bool has_peer_nonce;
    uint8_t nonces[2][LH_LINK_NONCE_BYTES]; /* the caller's, then the other's */
    uint64_t sent, received;                /* messages */
    size_t in_bytes;
    uint8_t in[sizeof(struct lh_message) + LH_LINK_HASH_BYTES];
    size_t out_bytes;
    uint8_t *out;
    bool broken;
};

/* Takes over a connected socket, even if it fails. */
bool lh_link_open(struct lh_link *link, int fd, bool is_caller);
void lh_link_close(struct lh_link *link);

/* A failure shows in the next lh_link_receive(). */
void lh_link_send(struct lh_link *link, const struct lh_message *message);

enum lh_link_result { LH_LINK_NOTHING, LH_LINK_MESSAGE, LH_LINK_WRONG_KEY, LH_LINK_CLOSED };

enum lh_link_result lh_link_receive(struct lh_link *link, struct lh_message *message);

/* Sends what it can, and has the thread wake when there is more to do. */
void lh_link_wait(struct lh_link *link, struct lh_wait *wait);

/* The shortest round trip that TCP has seen, which leaves out how late this thread woke; 0 if there was none. */
int64_t lh_link_rtt_ns(int fd);

void lh_link_put_address(uint32_t words[4], const struct in6_addr *address);
