#include "tools/measure/run_capture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "capture/live/recorder.h"
#include "capture/source/writer.h"
#include "core/base/numbers.h"
#include "core/wire/opcode.h"

struct lh_run_capture {
    const char *path;
    struct lh_recorder *recorder;
    char interface[128];

    /* Of a simulated path. */
    struct lh_writer *writer;
    uint16_t link_type;
    uint32_t snap_bytes;
    int64_t epoch_ns;
    bool failed;
    struct lh_error failure;
};

struct lh_run_capture *lh_run_capture_new(const char *path, struct lh_error *err)
{
    struct lh_run_capture *capture = calloc(1, sizeof(*capture));
    if (capture)
        capture->path = path;
    else
        lh_fail_memory(err);
    return capture;
}

void lh_run_capture_free(struct lh_run_capture *capture)
{
    if (!capture)
        return;
    lh_writer_discard(capture->writer);
    if (capture->recorder)
        lh_recorder_finish(capture->recorder, false, &(struct lh_source_totals){0}, &(struct lh_error){0});
    free(capture);
}

static void write_frame(void *context, int64_t time_ns, const uint8_t *bytes, size_t captured_bytes, size_t wire_bytes)
{
    struct lh_run_capture *capture = context;
    struct lh_record record = {.time_ns = capture->epoch_ns + time_ns,
                               .bytes = bytes,
                               .kept_bytes = (uint32_t)captured_bytes,
                               .wire_bytes = (uint32_t)wire_bytes};
    if (capture->writer && !capture->failed)
        capture->failed = !lh_writer_add(capture->writer, &record, &capture->failure);
}

struct lh_sim_tap lh_run_capture_tap(struct lh_run_capture *capture, const struct lh_sim_path *sim_path)
{
    capture->link_type = lh_sim_link_type(sim_path);
    capture->snap_bytes = sim_path->snap_bytes;
    capture->epoch_ns = lh_clock_wall_ns();
    return (struct lh_sim_tap){write_frame, capture};
}

const char *lh_run_capture_interface(const struct lh_run_capture *capture)
{
    return capture->interface;
}

/* Only the RDMA to and from the server, since the file may be passed on. A NIC's sniffer leaves VLAN tags on. */
static void write_filter(const struct lh_port_facts *server, uint32_t control_port, char *filter, size_t size)
{
    struct in6_addr address;
    memcpy(&address, server->address.ip, sizeof(address));
    if (lh_framing_is_infiniband(server->framing)) { /* the two LIDs of the local route header */
        snprintf(filter, size, "link[2:2] = %u or link[6:2] = %u", server->address.lid, server->address.lid);
        return;
    }
    char untagged[128];
    if (server->framing == LH_FRAMING_ROCE1)
        snprintf(untagged, sizeof untagged, "ether proto 0x8915");
    else if (server->framing == LH_FRAMING_IWARP)
        snprintf(untagged, sizeof untagged, "host %s and tcp and not port %u", lh_address_text(&address).text,
                 control_port);
    else
        snprintf(untagged, sizeof untagged, "host %s and udp port %d", lh_address_text(&address).text,
                 LH_ROCE2_UDP_PORT);
    snprintf(filter, size, "(%s) or (vlan and %s)", untagged, untagged);
}

bool lh_run_capture_start(struct lh_run_capture *capture, const struct lh_session_facts *facts, uint32_t control_port,
                          struct lh_error *err)
{
    if (facts->simulated) {
        capture->writer = lh_writer_open(capture->path, capture->link_type, capture->snap_bytes, err);
        return capture->writer != NULL;
    }
    char filter[320];
    write_filter(&facts->ends[LH_END_SERVER].port, control_port, filter, sizeof(filter));

    /* A NIC's RDMA bypasses its netdev, so only the device itself can show it. */
    const struct lh_end_facts *own = &facts->ends[LH_END_CLIENT];
    if (own->host.software == 1)
        snprintf(capture->interface, sizeof capture->interface, "%s", facts->netdev);
    else
        snprintf(capture->interface, sizeof capture->interface, "%s:%u", own->port.device, own->port.port);
    const struct lh_live_options live = {
        .interface = capture->interface, .filter = filter, .write_path = capture->path};
    capture->recorder = lh_recorder_start(&live, err);
    return capture->recorder != NULL;
}

bool lh_run_capture_finish(struct lh_run_capture *capture, double *dropped_packets, struct lh_error *err)
{
    struct lh_source_totals totals = {0};
    bool whole = lh_writer_close(capture->writer, err);
    if (capture->recorder)
        whole = lh_recorder_finish(capture->recorder, true, &totals, err);
    if (capture->failed)
        *err = capture->failure;
    capture->writer = NULL;
    capture->recorder = NULL;
    *dropped_packets = totals.drops_known ? (double)totals.dropped_packets : LH_UNKNOWN;
    return whole && !capture->failed;
}
