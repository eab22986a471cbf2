#include "preload/boost/link.h"

#include <errno.h>
#include <linux/tcp.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "core/base/bytes.h"
#include "core/base/clock.h"
#include "preload/boost/boost.h"

/* A peer that has left so much unread is not reading. */
enum { WORDS = sizeof(struct lh_message) / sizeof(uint32_t), OUT_MAX_BYTES = 1 << 20, KEEPALIVE_S = 60 };

static void queue(struct lh_link *link, const void *bytes, size_t count)
{
    uint8_t *out = link->out_bytes < OUT_MAX_BYTES ? realloc(link->out, link->out_bytes + count) : NULL;
    if (!out) {
        link->broken = true;
        return;
    }
    memcpy(out + link->out_bytes, bytes, count);
    link->out = out;
    link->out_bytes += count;
}

/* The keepalives are for firewalls, which forget a connection that is quiet. */
bool lh_link_open(struct lh_link *link, int fd, bool is_caller)
{
    *link = (struct lh_link){.fd = fd, .is_caller = is_caller, .ready = true};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_S}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    uint8_t *nonce = link->nonces[!is_caller];
    if (getrandom(nonce, LH_LINK_NONCE_BYTES, 0) != LH_LINK_NONCE_BYTES)
        return false;
    queue(link, nonce, LH_LINK_NONCE_BYTES);
    return !link->broken;
}

void lh_link_close(struct lh_link *link)
{
    if (link->fd >= 0)
        close(link->fd);
    free(link->out);
    *link = (struct lh_link){.fd = -1};
}

static void hash(const struct lh_link *link, bool from_caller, uint64_t number, const uint8_t *body, uint8_t *result)
{
    uint8_t heading[1 + sizeof number] = {from_caller};
    lh_put_be(heading + 1, number, sizeof number);
    crypto_generichash_state state;
    crypto_generichash_init(&state, lh_boost_settings()->key, LH_BOOST_KEY_BYTES, LH_LINK_HASH_BYTES);
    crypto_generichash_update(&state, (const uint8_t *)"longhaul boost", strlen("longhaul boost"));
    crypto_generichash_update(&state, heading, sizeof heading);
    crypto_generichash_update(&state, link->nonces[0], LH_LINK_NONCE_BYTES);
    if (!from_caller || number > 0)
        crypto_generichash_update(&state, link->nonces[1], LH_LINK_NONCE_BYTES);
    crypto_generichash_update(&state, body, sizeof(struct lh_message));
    crypto_generichash_final(&state, result, LH_LINK_HASH_BYTES);
}

void lh_link_send(struct lh_link *link, const struct lh_message *message)
{
    uint32_t words[WORDS];
    memcpy(words, message, sizeof words);
    uint8_t frame[sizeof link->in];
    for (size_t i = 0; i < WORDS; i++)
        lh_put_be(frame + 4 * i, words[i], 4);
    hash(link, link->is_caller, link->sent++, frame, frame + sizeof words);
    queue(link, frame, sizeof frame);
}

static void flush(struct lh_link *link)
{
    ssize_t sent = link->out_bytes ? send(link->fd, link->out, link->out_bytes, MSG_NOSIGNAL | MSG_DONTWAIT) : 0;
    if (sent > 0) {
        link->out_bytes -= (size_t)sent;
        memmove(link->out, link->out + sent, link->out_bytes);
        /* An ACK that waited for our answer would spoil the peer's round trip. Linux forgets this at each send. */
        setsockopt(link->fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    }
    link->broken |= sent < 0 && errno != EAGAIN;
}

/* Whether `in` has so many bytes now. */
static bool fill(struct lh_link *link, size_t bytes)
{
    ssize_t got = link->ready ? recv(link->fd, link->in + link->in_bytes, bytes - link->in_bytes, MSG_DONTWAIT) : -1;
    link->broken |= link->ready && (got == 0 || (got < 0 && errno != EAGAIN));
    link->in_bytes += got > 0 ? (size_t)got : 0;
    link->ready = link->in_bytes == bytes;
    if (link->ready)
        link->in_bytes = 0;
    return link->ready;
}

enum lh_link_result lh_link_receive(struct lh_link *link, struct lh_message *message)
{
    if (!link->has_peer_nonce && fill(link, LH_LINK_NONCE_BYTES)) {
        memcpy(link->nonces[link->is_caller], link->in, LH_LINK_NONCE_BYTES);
        link->has_peer_nonce = true;
    }
    if (!link->has_peer_nonce || !fill(link, sizeof link->in))
        return link->broken ? LH_LINK_CLOSED : LH_LINK_NOTHING;
    uint8_t expected[LH_LINK_HASH_BYTES];
    hash(link, !link->is_caller, link->received++, link->in, expected);
    if (sodium_memcmp(expected, link->in + sizeof *message, sizeof expected) != 0)
        return LH_LINK_WRONG_KEY;
    uint32_t words[WORDS];
    for (size_t i = 0; i < WORDS; i++)
        words[i] = lh_be32(link->in + 4 * i);
    memcpy(message, words, sizeof words);
    return message->count <= LH_LINK_LIST ? LH_LINK_MESSAGE : LH_LINK_CLOSED;
}

void lh_link_wait(struct lh_link *link, struct lh_wait *wait)
{
    flush(link);
    lh_wait_for(wait, link->fd, link->out_bytes ? POLLIN | POLLOUT : POLLIN, &link->ready);
    if (link->broken)
        lh_wait_until(wait, 0);
}

int64_t lh_link_rtt_ns(int fd)
{
    struct tcp_info info = {0};
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_min_rtt == UINT32_MAX ? 0 : info.tcpi_min_rtt * LH_NS_PER_US;
}

void lh_link_put_address(uint32_t words[4], const struct in6_addr *address)
{
    for (size_t i = 0; i < 4; i++)
        words[i] = lh_be32(address->s6_addr + 4 * i);
}
