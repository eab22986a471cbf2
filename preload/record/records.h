/*
 * The shared memory in which the preloaded library records a program's QPs. `longhaul watch` makes it and reads it
 * while the program runs, so it outlives a crash. All the program's processes write to it.
 */
#pragma once

#include <netinet/in.h>
#include <stdatomic.h>

#include "core/wire/path.h"
#include "preload/record/boost.h"

/* Holds "NAME PATH": the name of a memfd, and the link to it in /proc. */
#define LH_RECORDS_VARIABLE "LONGHAUL_RECORDS"

enum {
    LH_RECORDS_MAX = 2 * LH_QPS_MAX, /* QPs that exist at one time */
    LH_TIMINGS = 128,
    LH_OPS = LH_OP_ATOMIC + 1,
    LH_CACHE_LINE_BYTES = 64,
};

#define LH_RECORD_GUARD UINT64_C(0x6c6f6e676861756c)

enum lh_qp_type { LH_QP_RC, LH_QP_UC, LH_QP_UD, LH_QP_XRC };

/* What the program asked for. A number that it never set is -1. */
struct lh_qp_settings {
    int32_t pid;
    char command[32];
    char device[64];
    uint32_t qp;
    uint32_t type; /* an enum lh_qp_type */
    uint32_t send_queue, receive_queue;
    uint8_t shared_receive_queue, by_cm;
    int32_t port, gid_index, peer_qp, peer_lid;
    struct in6_addr peer; /* its GID; unspecified without a GRH */
    int32_t mtu, ack_timeout, retry_count, rnr_retry, min_rnr_timer, read_depth;
    uint32_t rate_limit_kbps; /* at which the NIC paces it, headers included; 0 is none */
};

/* Two counts in one word, so that one addition moves both. Each wraps at 2^32. */
static inline uint64_t lh_counts(uint32_t requests, uint32_t signalled)
{
    return (uint64_t)requests << 32 | signalled;
}

static inline uint32_t lh_counts_requests(uint64_t counts)
{
    return (uint32_t)(counts >> 32);
}

static inline uint32_t lh_counts_signalled(uint64_t counts)
{
    return (uint32_t)counts;
}

/* A locked addition would be much of the cost of a request. So one thread has a part to itself, and needs none. */
struct lh_total {
    _Atomic uint64_t by_owner, by_others;
};

static inline uint64_t lh_total_of(const struct lh_total *total)
{
    return atomic_load_explicit(&total->by_owner, memory_order_relaxed) +
           atomic_load_explicit(&total->by_others, memory_order_relaxed);
}

/* A signalled request that was timed from its post to its completion. */
struct lh_timing {
    _Atomic uint64_t number;        /* from 1; it is 0 while the rest is being written */
    _Atomic uint64_t counts, bytes; /* of all that was posted up to and with it */
    _Atomic int64_t posted_ns, completed_ns;
    _Atomic uint32_t outstanding; /* requests, with this one, when it was posted */
    /* How often a completion had ended a wait: the program had found its CQ empty, or had armed it. */
    _Atomic uint32_t waits_when_posted, waits_when_completed;
    /* From the signalled request before it to its post, and the part of that after the program's last wait. */
    _Atomic int64_t gap_ns, busy_ns;
};

/* Threads that post and threads that poll write different cache lines. */
struct lh_qp_record {
    uint64_t guard; /* LH_RECORD_GUARD, unless a wild pointer of the program's has been here */
    struct lh_qp_settings settings;

    _Alignas(LH_CACHE_LINE_BYTES) struct {
        struct lh_total counts, bytes;
        _Atomic uint64_t op_bytes[LH_OPS]; /* may fall short if threads post at once, so good only for shares */
        _Atomic int64_t first_ns;
    } posted;

    _Alignas(LH_CACHE_LINE_BYTES) struct {
        struct lh_total completions;
        _Atomic uint32_t error;          /* the first enum ibv_wc_status that was a failure */
        _Atomic uint64_t counts, bytes;  /* of all that the completions cover */
        _Atomic int64_t shortest_ns;     /* from a post to its completion; 0 if none was timed */
        _Atomic uint64_t shortest_bytes; /* that were outstanding with that request */
        _Atomic bool shortest_was_awaited;
        _Atomic uint64_t timed;
    } completed;

    struct {
        _Atomic uint64_t bytes;
        /* Receives that were still posted when the program added more; -1 if it never did. */
        _Atomic int64_t fewest_left;
    } received;

    struct lh_boost_record boost;

    struct lh_timing timings[LH_TIMINGS]; /* the latest, each at its number modulo LH_TIMINGS */
};

/* The library takes a record from FREE to CLOSED. The reader frees it when it has read the last of it. */
enum lh_record_state { LH_RECORD_FREE, LH_RECORD_CLAIMED, LH_RECORD_OPEN, LH_RECORD_CLOSED };

/* How far the program got, which says why there may be no QP to show. */
enum lh_program_count {
    LH_COUNT_PROCESSES,   /* that loaded the library */
    LH_COUNT_DEVICES,     /* that were opened */
    LH_COUNT_OTHER_QPS,   /* of a type that is not recorded */
    LH_COUNT_MISSED_QPS,  /* for which there was no record or no memory */
    LH_COUNT_DAMAGED_QPS, /* whose record the program overwrote */
    LH_PROGRAM_COUNTS,
};

/* Only the pages that are used take memory. */
struct lh_records {
    uint64_t size_bytes; /* of this struct, as the reader has it: a library of another layout records nothing */
    struct lh_boost_settings boost; /* set before the program starts */
    _Atomic uint32_t counts[LH_PROGRAM_COUNTS];
    _Atomic uint32_t used;                  /* no record from this index on was ever claimed */
    _Atomic uint8_t states[LH_RECORDS_MAX]; /* each an enum lh_record_state */
    struct lh_qp_record qps[LH_RECORDS_MAX];
};
