#include "tools/watch/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/host/tcp_rtt.h"

static bool map_records(struct lh_program_recording *recording, const char *name)
{
    recording->descriptor = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (recording->descriptor < 0 || ftruncate(recording->descriptor, sizeof *recording->records) != 0 ||
        fcntl(recording->descriptor, F_ADD_SEALS, F_SEAL_SHRINK) != 0)
        return false;
    void *memory = mmap(NULL, sizeof *recording->records, PROT_READ | PROT_WRITE, MAP_SHARED, recording->descriptor, 0);
    recording->records = memory == MAP_FAILED ? NULL : memory;
    return recording->records != NULL;
}

bool lh_program_recording_open(struct lh_program_recording *recording, struct lh_error *err)
{
    *recording = (struct lh_program_recording){.descriptor = -1};
    char name[64];
    snprintf(name, sizeof name, "longhaul-%" PRId64, lh_clock_wall_ns());
    if (!map_records(recording, name))
        return lh_fail(err, "raise ulimit -f and ulimit -v", "cannot make the memory to record in: %s",
                       strerror(errno));
    recording->records->size_bytes = sizeof *recording->records;
    recording->slots = calloc(LH_RECORDS_MAX, sizeof *recording->slots);
    char value[128];
    snprintf(value, sizeof value, "%s /proc/%d/fd/%d", name, getpid(), recording->descriptor);
    return (recording->slots && setenv(LH_RECORDS_VARIABLE, value, 1) == 0) || lh_fail_memory(err);
}

static struct lh_tcp_peer *find_peer(struct lh_program_recording *recording, const struct in6_addr *address)
{
    for (size_t i = 0; i < recording->peer_count; i++)
        if (IN6_ARE_ADDR_EQUAL(&recording->peers[i].address, address))
            return &recording->peers[i];
    return NULL;
}

static void ask_tcp(struct lh_program_recording *recording, struct lh_recording_slot *slot, struct in6_addr address)
{
    if (slot->asked_tcp || IN6_IS_ADDR_UNSPECIFIED(&address))
        return;
    slot->asked_tcp = true;
    if (!find_peer(recording, &address) && recording->peer_count < LH_TCP_PEERS_MAX)
        recording->peers[recording->peer_count++] = (struct lh_tcp_peer){address, lh_tcp_rtt_ns(&address)};
}

/* Where to keep a finished QP: in a new place or, when all are taken, in that of a QP that moved less. */
static struct lh_watched_qp *place_for(struct lh_program_recording *recording, const struct lh_watched_qp *qp)
{
    if (recording->qp_count == recording->qp_room && recording->qp_room < LH_RECORDS_MAX) {
        size_t room = LH_MAX(2 * recording->qp_room, 16);
        struct lh_watched_qp *qps = reallocarray(recording->qps, room, sizeof *qps);
        recording->qps = qps ? qps : recording->qps;
        recording->qp_room = qps ? room : recording->qp_room;
    }
    if (recording->qp_count < recording->qp_room)
        return &recording->qps[recording->qp_count++];
    uint32_t missed = recording->counts[LH_COUNT_MISSED_QPS]++;
    struct lh_watched_qp *other = recording->qp_count ? &recording->qps[missed % recording->qp_count] : NULL;
    return other && other->payload_bytes < qp->payload_bytes ? other : NULL;
}

static void finish_qp(struct lh_program_recording *recording, size_t index, int64_t now_ns)
{
    struct lh_recording_slot *slot = &recording->slots[index];
    struct lh_watched_qp qp = lh_record_reader_qp(&slot->reader, &recording->records->qps[index], now_ns);
    const struct lh_tcp_peer *peer = find_peer(recording, &qp.peer);
    qp.tcp_rtt_ns = peer ? peer->rtt_ns : LH_UNKNOWN;
    struct lh_watched_qp *place = place_for(recording, &qp);
    if (place)
        *place = qp;
}

static size_t read_records(struct lh_program_recording *recording, bool last)
{
    struct lh_records *records = recording->records;
    uint32_t used = records->used;
    size_t count = 0;
    for (size_t i = 0; i < LH_MIN(used, (uint32_t)LH_RECORDS_MAX); i++) {
        uint8_t state = records->states[i];
        if (state != LH_RECORD_OPEN && state != LH_RECORD_CLOSED)
            continue;
        count++;
        struct lh_recording_slot *slot = &recording->slots[i];
        ask_tcp(recording, slot, records->qps[i].settings.peer);
        bool read = lh_record_reader_look(&slot->reader, &records->qps[i]);
        if (state == LH_RECORD_OPEN && !last)
            continue;
        if (records->qps[i].guard != LH_RECORD_GUARD)
            recording->counts[LH_COUNT_DAMAGED_QPS]++;
        else if (read)
            finish_qp(recording, i, lh_clock_now_ns());
        else
            recording->counts[LH_COUNT_MISSED_QPS]++;
        lh_record_reader_close(&slot->reader);
        slot->asked_tcp = false;
        if (state == LH_RECORD_CLOSED)
            records->states[i] = LH_RECORD_FREE;
    }
    return count;
}

size_t lh_program_recording_read(struct lh_program_recording *recording)
{
    return read_records(recording, false);
}

void lh_program_recording_finish(struct lh_program_recording *recording)
{
    read_records(recording, true);
    for (size_t i = 0; i < LH_PROGRAM_COUNTS; i++)
        recording->counts[i] += recording->records->counts[i];
}

void lh_program_recording_close(struct lh_program_recording *recording)
{
    for (size_t i = 0; recording->slots && i < LH_RECORDS_MAX; i++)
        free(recording->slots[i].reader.history);
    free(recording->qps);
    free(recording->slots);
    if (recording->records)
        munmap(recording->records, sizeof *recording->records);
    if (recording->descriptor >= 0)
        close(recording->descriptor);
}
