/*
 * Finds the process that has a QP's peer. Boosted processes take the lowest free ports, so the search tries a few ports
 * at a time, and goes on only while something listens on them.
 */
#pragma once

#include <sys/socket.h>

#include "preload/boost/link.h"
#include "preload/boost/qp.h"

enum { LH_SEARCH_PORTS = 8 };

struct lh_search {
    struct in6_addr host, own_address;
    struct lh_message hello;
    uint32_t first_port; /* of those that are being tried, from the first of all */
    int64_t start_ns, rtt_ns;
    struct lh_attempt {
        bool connected;
        struct lh_link link;
    } attempts[LH_SEARCH_PORTS];
    bool any_listened;
    enum lh_boost_outcome outcome; /* if the peer is not found */
};

enum lh_search_result { LH_SEARCH_GOES_ON, LH_SEARCH_FOUND, LH_SEARCH_FAILED };

/* For a locked QP. False, with `outcome` set and nothing to close, if it is known to be no use. */
bool lh_search_start(struct lh_search *search, const struct lh_boost_qp *qp);

/* With LH_SEARCH_FOUND, the caller takes over `link`. With that or LH_SEARCH_FAILED, the search is closed. */
enum lh_search_result lh_search_run(struct lh_search *search, struct lh_wait *wait, struct lh_link *link,
                                    struct lh_message *welcome);
void lh_search_close(struct lh_search *search);

/* A TCP socket that does not block, of the family of `host`, whose address with `port` it leaves in `address`. */
int lh_search_socket(const struct in6_addr *host, uint16_t port, struct sockaddr_storage *address);
