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
    if (capture)
        lh_run_capture_finish(capture, &(double){0}, &(struct lh_error){0});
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

/* Only the RDMA to and from the server, since the file may be passed on. */
static void write_filter(const struct lh_port_facts *server, uint32_t control_port, char *filter, size_t size)
{
    struct in6_addr address;
    memcpy(&address, server->address.ip, sizeof(address));
    if (server->framing == LH_FRAMING_ROCE1)
        snprintf(filter, size, "ether proto 0x8915");
    else if (server->framing == LH_FRAMING_IWARP)
        snprintf(filter, size, "host %s and tcp and not port %u", lh_address_text(&address).text, control_port);
    else
        snprintf(filter, size, "host %s and udp port %d", lh_address_text(&address).text, LH_ROCE2_UDP_PORT);
}

bool lh_run_capture_start(struct lh_run_capture *capture, const struct lh_session_facts *facts, uint32_t control_port,
                          struct lh_error *err)
{
    if (facts->simulated) {
        capture->writer = lh_writer_open(capture->path, capture->link_type, capture->snap_bytes, err);
        return capture->writer != NULL;
    }
    char filter[160];
    write_filter(&facts->ends[LH_END_SERVER].port, control_port, filter, sizeof(filter));
    struct lh_live_options live = {.interface = facts->netdev, .filter = filter, .write_path = capture->path};

    /* Hardware RDMA bypasses the netdev, but some builds of libpcap can listen on the device itself. */
    const struct lh_end_facts *own = &facts->ends[LH_END_CLIENT];
    struct lh_live_options sniffer = live;
    sniffer.interface = own->port.device;
    if (own->host.software != 1)
        capture->recorder = lh_recorder_start(&sniffer, err);
    if (!capture->recorder)
        capture->recorder = lh_recorder_start(&live, err);
    return capture->recorder != NULL;
}

bool lh_run_capture_finish(struct lh_run_capture *capture, double *dropped_packets, struct lh_error *err)
{
    struct lh_source_totals totals = {0};
    bool whole = lh_writer_close(capture->writer, err);
    if (capture->recorder)
        whole = lh_recorder_finish(capture->recorder, &totals, err);
    if (capture->failed)
        *err = capture->failure;
    capture->writer = NULL;
    capture->recorder = NULL;
    *dropped_packets = totals.drops_known ? (double)totals.dropped_packets : LH_UNKNOWN;
    return whole && !capture->failed;
}
