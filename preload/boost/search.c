#include "preload/boost/search.h"

#include <errno.h>

#include <string.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/numbers.h"

/* Large requests are held meanwhile. It is long enough for TCP to send a SYN again, which it does after a second. */
#define PATIENCE_NS (2 * LH_NS_PER_S)
#define REMEMBER_SILENCE_NS (60 * LH_NS_PER_S)

/* Hosts that are near, or silent, so that a program's many QPs to one of them need one search. The thread's own. */
static struct known_host {
    struct in6_addr address;
    enum lh_boost_outcome outcome;
    int64_t rtt_ns, until_ns;
} known_hosts[256];

static struct known_host *known_host(const struct in6_addr *address)
{
    return &known_hosts[(address->s6_addr[15] + 31U * address->s6_addr[14]) % LH_COUNT_OF(known_hosts)];
}

static struct sockaddr_storage address_of(const struct in6_addr *host, uint16_t port)
{
    struct sockaddr_storage address = {0};
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = host->s6_addr32[3]};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = *host};
    if (IN6_IS_ADDR_V4MAPPED(host))
        memcpy(&address, &v4, sizeof v4);
    else
        memcpy(&address, &v6, sizeof v6);
    return address;
}

int lh_search_socket(const struct in6_addr *host, uint16_t port, struct sockaddr_storage *address)
{
    *address = address_of(host, port);
    return socket(address->ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* The outcomes of single ports are in rising order of how much they say. */
static void note(struct lh_search *search, enum lh_boost_outcome outcome)
{
    search->outcome = LH_MAX(search->outcome, outcome);
}

/* From the QP's own address, it takes the QP's way. */
static int start_call(struct lh_search *search, uint16_t port)
{
    struct sockaddr_storage address, own = address_of(&search->own_address, 0);
    int fd = lh_search_socket(&search->host, port, &address);
    if (fd < 0) {
        note(search, LH_BOOST_NO_RESOURCES);
        return -1;
    }
    bool binds = !IN6_IS_ADDR_UNSPECIFIED(&search->own_address);
    if ((!binds || bind(fd, (struct sockaddr *)&own, sizeof own) == 0) &&
        (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 || errno == EINPROGRESS))
        return fd;
    note(search, errno == ECONNREFUSED ? LH_BOOST_NO_PEER : LH_BOOST_NO_ANSWER);
    close(fd);
    return -1;
}

static void call_ports(struct lh_search *search)
{
    search->any_listened = false;
    search->start_ns = lh_clock_now_ns();
    for (uint32_t i = 0; i < LH_SEARCH_PORTS; i++) {
        uint16_t port = (uint16_t)(lh_boost_settings()->port + search->first_port + i);
        search->attempts[i] = (struct lh_attempt){.link.fd = start_call(search, port)};
    }
}

bool lh_search_start(struct lh_search *search, const struct lh_boost_qp *qp)
{
    *search = (struct lh_search){.host = lh_boost_settings()->peer, .outcome = LH_BOOST_NO_ADDRESS};
    struct lh_qp_name own, peer;
    if (!lh_boost_qp_names(qp, &own, &peer))
        return false;
    if (IN6_IS_ADDR_UNSPECIFIED(&search->host)) {
        if (!qp->attr.ah_attr.is_global || IN6_IS_ADDR_LINKLOCAL(&peer.address) || IN6_IS_ADDR_SITELOCAL(&peer.address))
            return false;
        search->host = peer.address;
        search->own_address = own.address;
    }
    const struct known_host *known = known_host(&search->host);
    if (IN6_ARE_ADDR_EQUAL(&known->address, &search->host) && lh_clock_now_ns() < known->until_ns) {
        search->outcome = known->outcome;
        search->rtt_ns = known->rtt_ns;
        return false;
    }
    search->outcome = LH_BOOST_NO_PEER;
    search->hello = (struct lh_message){.type = LH_MESSAGE_HELLO,
                                        .hello = {.version = LH_LINK_VERSION,
                                                  .from_qp = own.qp,
                                                  .to_qp = peer.qp,
                                                  .psn = qp->attr.sq_psn,
                                                  .waits_for_rts = qp->attr.min_rnr_timer == 0}};
    lh_link_put_address(search->hello.hello.from_address, &own.address);
    lh_link_put_address(search->hello.hello.to_address, &peer.address);
    call_ports(search);
    return true;
}

void lh_search_close(struct lh_search *search)
{
    for (size_t i = 0; i < LH_SEARCH_PORTS; i++)
        lh_link_close(&search->attempts[i].link);
}

/* The kernel does not time a refusal. */
static void finish_call(struct lh_search *search, struct lh_attempt *attempt, int64_t now_ns)
{
    int fd = attempt->link.fd, cause = 0;

    getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    int64_t timed_ns = cause == 0 ? lh_link_rtt_ns(fd) : 0, rtt_ns = timed_ns ? timed_ns : now_ns - search->start_ns;
    if (cause == 0 || cause == ECONNREFUSED)
        search->rtt_ns = search->rtt_ns ? LH_MIN(search->rtt_ns, rtt_ns) : rtt_ns;
    else
        note(search, LH_BOOST_NO_ANSWER);
    search->any_listened |= cause == 0;
    attempt->connected = cause == 0 && lh_link_open(&attempt->link, fd, true);
    if (attempt->connected)
        lh_link_send(&attempt->link, &search->hello);
    else
        lh_link_close(&attempt->link);
}

/* Whether this is the peer. If it is known not to be, the link is closed. */
static bool hear(struct lh_search *search, struct lh_link *link, struct lh_message *message)
{
    enum lh_link_result result = lh_link_receive(link, message);
    if (result == LH_LINK_NOTHING || (result == LH_LINK_MESSAGE && message->type == LH_MESSAGE_WELCOME))
        return result == LH_LINK_MESSAGE;
    if (result == LH_LINK_WRONG_KEY)
        note(search, LH_BOOST_WRONG_KEY);
    if (result == LH_LINK_MESSAGE && message->type == LH_MESSAGE_DECLINED)
        note(search, LH_BOOST_PEER_DECLINED);
    lh_link_close(link);
    return false;
}

static enum lh_search_result fail(struct lh_search *search, int64_t now_ns)
{
    lh_search_close(search);
    bool near = search->outcome == LH_BOOST_SHORT_LINK;
    if (near || (search->outcome == LH_BOOST_NO_ANSWER && search->rtt_ns == 0))
        *known_host(&search->host) = (struct known_host){search->host, search->outcome, search->rtt_ns,
                                                         near ? INT64_MAX : now_ns + REMEMBER_SILENCE_NS};
    return LH_SEARCH_FAILED;
}

/* Whether any port has still to say its piece. */
static bool wait_for_ports(struct lh_search *search, struct lh_wait *wait)
{
    bool any = false;
    for (struct lh_attempt *attempt = search->attempts; attempt < search->attempts + LH_SEARCH_PORTS; attempt++) {
        any |= attempt->link.fd >= 0;
        if (attempt->link.fd >= 0 && attempt->connected)
            lh_link_wait(&attempt->link, wait);
        else if (attempt->link.fd >= 0)
            lh_wait_for(wait, attempt->link.fd, POLLOUT, &attempt->link.ready);
    }
    return any;
}

enum lh_search_result lh_search_run(struct lh_search *search, struct lh_wait *wait, struct lh_link *link,
                                    struct lh_message *welcome)
{
    int64_t now_ns = lh_clock_now_ns();
    for (struct lh_attempt *attempt = search->attempts; attempt < search->attempts + LH_SEARCH_PORTS; attempt++) {
        if (attempt->link.fd >= 0 && !attempt->connected && attempt->link.ready)
            finish_call(search, attempt, now_ns);
        if (search->rtt_ns != 0 && search->rtt_ns < LH_BOOST_LEAST_RTT_NS && lh_boost_settings()->lanes == 0) {
            search->outcome = LH_BOOST_SHORT_LINK;
            return fail(search, now_ns);
        }
        if (attempt->link.fd >= 0 && attempt->connected && hear(search, &attempt->link, welcome)) {
            *link = attempt->link;
            attempt->link = (struct lh_link){.fd = -1};
            lh_search_close(search);
            return LH_SEARCH_FOUND;
        }
    }
    int64_t deadline_ns = search->start_ns + PATIENCE_NS + 2 * search->rtt_ns;
    if (now_ns >= deadline_ns) {
        note(search, LH_BOOST_NO_ANSWER);
        return fail(search, now_ns);
    }
    if (wait_for_ports(search, wait)) {
        lh_wait_until(wait, deadline_ns);
        return LH_SEARCH_GOES_ON;
    }
    search->first_port += LH_SEARCH_PORTS;
    if (!search->any_listened || search->first_port >= LH_BOOST_PORTS || search->outcome == LH_BOOST_PEER_DECLINED)
        return fail(search, now_ns);
    call_ports(search);
    lh_wait_until(wait, 0);
    return LH_SEARCH_GOES_ON;
}
