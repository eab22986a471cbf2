/*
 * The simulated link: two NICs and the path between them, packet by packet, in virtual time. The same path, seed and
 * calls always give the same result. Through the transport table it tells only what a real device would.
 */
#pragma once

#include "core/transport/sim/sim_path.h"
#include "core/transport/transport.h"

/* Hears every frame that passes the path's `tap`, in order of time. Listening does not change the run. */
struct lh_sim_tap {
    /* `time_ns` is the ports' clock, which starts at 0. `bytes` lasts for the call. */
    void (*frame)(void *context, int64_t time_ns, const uint8_t *bytes, size_t captured_bytes, size_t wire_bytes);
    void *context;
};

/* The pcap link type of the tap's frames: Ethernet or, for InfiniBand, ERF. */
uint16_t lh_sim_link_type(const struct lh_sim_path *sim_path);

/* Makes both ends of a path. `tap` may be NULL. Release each with lh_port_close(), in either order. */
bool lh_sim_open(const struct lh_sim_path *sim_path, const struct lh_sim_tap *tap, struct lh_port **client,
                 struct lh_port **server, struct lh_error *err);
