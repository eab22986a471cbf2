/* Linux's NFS over RDMA, with one mount. */
#include <inttypes.h>

#include "advisors/apps/profile.h"
#include "core/base/numbers.h"
#include "core/base/shell.h"

enum { CONNECTIONS, REQUESTS };

enum { SERVER_DEFAULT_REQUESTS = 64, CLIENT_DEFAULT_REQUESTS = 128, SESSION_SLOTS_MAX = 160, CONNECTIONS_MAX = 16 };

/* In version 4 REQUESTS is the session's slots, which all connections share. */
static struct lh_app_load load_v4(const uint32_t *knobs)
{
    return (struct lh_app_load){.qps = knobs[CONNECTIONS], .slots = knobs[REQUESTS], .size_bytes = LH_MIB};
}

/* In version 3 it is those of each connection. */
static struct lh_app_load load_v3(const uint32_t *knobs)
{
    return (struct lh_app_load){
        .qps = knobs[CONNECTIONS], .slots = knobs[CONNECTIONS] * knobs[REQUESTS], .size_bytes = LH_MIB};
}

static void add_request_lines(struct lh_remedy *remedy, struct lh_app_load load, bool exact)
{
    uint32_t requests = (uint32_t)lh_divide_up(load.slots, load.qps);
    if (requests > SERVER_DEFAULT_REQUESTS) {
        lh_remedy_line(remedy, "# on the server");
        lh_remedy_line(remedy, "sysctl -w sunrpc.svc_rdma.max_requests=%" PRIu32, requests);
    }
    lh_remedy_line(remedy, "# on the client, with the export not mounted");
    if (exact || requests > CLIENT_DEFAULT_REQUESTS)
        lh_remedy_line(remedy, "sysctl -w sunrpc.rdma_slot_table_entries=%" PRIu32, requests);
}

static void add_mount_lines(struct lh_remedy *remedy, struct lh_app_load load, const char *version, const char *host)
{
    lh_remedy_line(remedy,
                   "mount -t nfs -o vers=%s,proto=rdma,port=20049,nconnect=%" PRIu32
                   ",rsize=%d,wsize=%d %s:\"$EXPORT\" \"$DIR\"",
                   version, load.qps, LH_MIB, LH_MIB, lh_shell_word(host, "HOST").text);
    lh_remedy_line(remedy, "echo %" PRIu32 " >\"/sys/class/bdi/$(mountpoint -d \"$DIR\")/read_ahead_kb\"",
                   load.slots * (LH_MIB / 1024));
}

static void write_v4(struct lh_remedy *remedy, const struct lh_app_choice *choice)
{
    const uint32_t *knobs = choice->knobs;
    add_request_lines(remedy, load_v4(knobs), false);
    lh_remedy_line(remedy, "echo %" PRIu32 " >/sys/module/nfs/parameters/max_session_slots", knobs[REQUESTS]);
    if (knobs[CONNECTIONS] > 1)
        lh_remedy_line(remedy, "# before Linux 6.9, version 4 may ignore nconnect over RDMA; if so, mount with vers=3");
    add_mount_lines(remedy, load_v4(knobs), "4.2", choice->host);
}

static void write_v3(struct lh_remedy *remedy, const struct lh_app_choice *choice)
{
    const uint32_t *knobs = choice->knobs;
    add_request_lines(remedy, load_v3(knobs), choice->exact);
    add_mount_lines(remedy, load_v3(knobs), "3", choice->host);
}

static const struct lh_profile version_3 = {
    .name = "NFS",
    .action = "Use NFS version 3, which has no session to limit its requests",
    .beyond = "mount from more clients",
    /* The sysctls go to 16384, but each request takes several entries of a send queue that may hold only 8192. */
    .knobs = {[CONNECTIONS] = {1, CONNECTIONS_MAX}, [REQUESTS] = {SERVER_DEFAULT_REQUESTS, 1024, .least_to_cap = 4}},
    .ways = {{"reads", LH_OP_WRITE, 1}, {"writes", LH_OP_READ, 2}},
    .load = load_v3,
    .write = write_v3,
};

const struct lh_profile lh_profile_nfs = {
    .name = "NFS",
    .action = "In NFS, set the connections, the session's slots and the readahead",
    .beyond = "mount from more clients",
    .knobs = {[CONNECTIONS] = {1, CONNECTIONS_MAX}, [REQUESTS] = {64, SESSION_SLOTS_MAX, .least_to_cap = 4}},
    .ways = {{"reads", LH_OP_WRITE, 1}, {"writes", LH_OP_READ, 2}},
    .load = load_v4,
    .write = write_v4,
    .bounds = {.max_qps = CONNECTIONS_MAX, .max_depth = SESSION_SLOTS_MAX, .max_size_bytes = LH_MIB},
    .max_messages = SESSION_SLOTS_MAX,
    .fallback = &version_3,
};
