#include "core/engine/channel.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/bytes.h"
#include "core/base/numbers.h"
#include "core/base/units.h"

enum { LENGTH_BYTES = 4, NAP_MS = 100 };

#define GONE_ADVICE "check that it is still running and that the link is up"

struct lh_channel lh_channel_of(int fd, const char *peer)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    int64_t now_ns = lh_clock_now_ns();
    return (struct lh_channel){
        .fd = fd, .peer = peer, .most_bytes = LH_GREETING_MAX_BYTES, .heard_ns = now_ns, .told_ns = now_ns};
}

void lh_channel_close(struct lh_channel *channel)
{
    if (channel->fd >= 0)
        close(channel->fd);
    free(channel->body);
    *channel = (struct lh_channel){.fd = -1};
}

static bool nap_until(int fd, short event)
{
    return poll(&(struct pollfd){.fd = fd, .events = event}, 1, NAP_MS) > 0;
}

/* Gives 0, or an errno value. */
static int connect_socket(int fd, const struct addrinfo *address, const struct lh_progress *progress)
{
    if (connect(fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)
        return errno;
    int64_t until_ns = lh_clock_now_ns() + LH_ADMISSION_NS;
    while (!nap_until(fd, POLLOUT)) {
        if (!lh_progress_report(progress, LH_UNKNOWN, "connecting"))
            return EINTR;
        if (lh_clock_now_ns() > until_ns)
            return ETIMEDOUT;
    }
    int cause = 0;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof(cause)}) == 0 ? cause : errno;
}

bool lh_channel_connect(struct lh_channel *channel, const char *host, uint32_t port, const struct lh_progress *progress,
                        struct lh_error *err)
{
    *channel = (struct lh_channel){.fd = -1};
    char service[16];
    snprintf(service, sizeof(service), "%u", port);
    struct addrinfo *addresses;
    int cause = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (cause != 0)
        return lh_fail(err,
                       "give a bare host name or IP address, with any port in --port; or a simulated path, such as "
                       "sim:rate=40G,rtt=5ms",
                       "cannot find the host '%s': %s", host, gai_strerror(cause));
    for (const struct addrinfo *at = addresses; at && channel->fd < 0 && cause != EINTR; at = at->ai_next) {
        int fd = socket(at->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        cause = fd < 0 ? errno : connect_socket(fd, at, progress);
        if (cause == 0)
            *channel = lh_channel_of(fd, "the server");
        else if (fd >= 0)
            close(fd);
    }
    freeaddrinfo(addresses);
    if (cause == EINTR)
        return lh_fail_interrupted(err);
    const char *remedy = cause == ECONNREFUSED ? "start 'longhaul serve' there, or add --ssh to have it started"
                                               : "check the route, and that the firewalls pass this TCP port";
    return cause == 0 || lh_fail(err, remedy, "no server answers at %s, port %u: %s", host, port, strerror(cause));
}

static bool fail_lost(const struct lh_channel *channel, int cause, struct lh_error *err)
{
    if (cause == 0 || cause == ECONNRESET || cause == EPIPE)
        return lh_fail(err, GONE_ADVICE, "%s closed the connection", channel->peer);
    return lh_fail(err, GONE_ADVICE, "lost the connection to %s: %s", channel->peer, strerror(cause));
}

static bool send_all(struct lh_channel *channel, const void *bytes, size_t size, int flags, struct lh_error *err)
{
    int64_t until_ns = lh_clock_now_ns() + LH_SILENCE_NS;
    for (size_t sent = 0; sent < size;) {
        ssize_t count = send(channel->fd, (const char *)bytes + sent, size - sent, flags | MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count >= 0)
            sent += (size_t)count;
        else if (errno != EAGAIN && errno != EINTR)
            return fail_lost(channel, errno, err);
        else
            nap_until(channel->fd, POLLOUT);
        if (sent < size && lh_clock_now_ns() > until_ns)
            return fail_lost(channel, ETIMEDOUT, err);
    }
    return true;
}

bool lh_channel_send(struct lh_channel *channel, json_t *message, struct lh_error *err)
{
    char *text = message ? json_dumps(message, JSON_COMPACT | JSON_REAL_PRECISION(15)) : NULL;
    json_decref(message);
    if (!text)
        return lh_fail_memory(err);
    size_t size = strlen(text);
    uint8_t length[LENGTH_BYTES];
    lh_put_be(length, size, LENGTH_BYTES);
    bool fits = size <= channel->most_bytes ||
                lh_fail(err, "lower --qps", "a control message of %zu bytes is above the limit of %s", size,
                        lh_format_size((double)channel->most_bytes).text);
    bool sent = fits && send_all(channel, length, LENGTH_BYTES, MSG_MORE, err) && send_all(channel, text, size, 0, err);
    free(text);
    channel->told_ns = lh_clock_now_ns();
    return sent;
}

static bool fail_foreign(const struct lh_channel *channel, const char *sign, struct lh_error *err)
{
    return lh_fail(err, "check the port, and that longhaul runs at both ends",
                   "%s does not speak longhaul's protocol: %s", channel->peer, sign);
}

static bool begin_body(struct lh_channel *channel, struct lh_error *err)
{
    size_t size = lh_be32(channel->length);
    if (size == 0 || size > channel->most_bytes) {
        char sign[96];
        snprintf(sign, sizeof(sign), "it announced a message of %zu bytes, and the limit is %s", size,
                 lh_format_size((double)channel->most_bytes).text);
        return fail_foreign(channel, sign, err);
    }
    channel->body = malloc(size);
    return channel->body || lh_fail_memory(err);
}

static bool end_body(struct lh_channel *channel, json_t **message, struct lh_error *err)
{
    json_t *parsed = json_loadb(channel->body, channel->read_bytes - LENGTH_BYTES, JSON_REJECT_DUPLICATES, NULL);
    free(channel->body);
    channel->body = NULL;
    channel->read_bytes = 0;
    channel->heard_ns = lh_clock_now_ns();
    if (!json_is_string(json_object_get(parsed, "type"))) {
        json_decref(parsed);
        return fail_foreign(channel, "a message is no JSON object with a type", err);
    }
    *message = parsed;
    return true;
}

bool lh_channel_read(struct lh_channel *channel, json_t **message, struct lh_error *err)
{
    *message = NULL;
    for (;;) {
        size_t whole = channel->body ? LENGTH_BYTES + lh_be32(channel->length) : LENGTH_BYTES;
        if (channel->read_bytes == whole) {
            if (channel->body)
                return end_body(channel, message, err);
            if (!begin_body(channel, err))
                return false;
            continue;
        }
        void *into = channel->body ? (void *)(channel->body + channel->read_bytes - LENGTH_BYTES)
                                   : (void *)(channel->length + channel->read_bytes);
        ssize_t count = recv(channel->fd, into, whole - channel->read_bytes, MSG_DONTWAIT);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            return true;
        channel->closed = count == 0 && channel->read_bytes == 0;
        if (count <= 0)
            return fail_lost(channel, count == 0 ? 0 : errno, err);
        channel->read_bytes += (size_t)count;
    }
}

void lh_channel_wait(const struct lh_channel *channel)
{
    nap_until(channel->fd, POLLIN);
}

bool lh_channel_beat(struct lh_channel *channel, struct lh_error *err)
{
    return lh_clock_now_ns() - channel->told_ns < LH_HEARTBEAT_NS ||
           lh_channel_send(channel, json_pack("{ss}", "type", "alive"), err);
}

bool lh_fail_late(struct lh_error *err, const struct lh_channel *channel, const char *what, int64_t waited_ns)
{
    return lh_fail(err, GONE_ADVICE, "%s %s for %s", channel->peer, what, lh_format_time((double)waited_ns).text);
}

bool lh_channel_check_heard(const struct lh_channel *channel, int64_t patience_ns, struct lh_error *err)
{
    return lh_clock_now_ns() - channel->heard_ns <= patience_ns ||
           lh_fail_late(err, channel, "has been silent", patience_ns);
}

int64_t lh_channel_rtt_ns(const struct lh_channel *channel)
{
    struct tcp_info info = {0};
    getsockopt(channel->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)});
    return info.tcpi_rtt * LH_NS_PER_US;
}
