/* What pasted output holds: runs with their rows, errors, and what could not be read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/wire/path.h"

/* Whose output it is. The tables of the other two are read into perftest's columns. */
enum lh_program { LH_PROGRAM_PERFTEST, LH_PROGRAM_NCCL, LH_PROGRAM_UCX };

enum lh_perftest_kind { LH_PERFTEST_UNSAID, LH_PERFTEST_BANDWIDTH, LH_PERFTEST_LATENCY };

enum lh_column {
    LH_COLUMN_OTHER, /* one that is of no use here */
    LH_COLUMN_SIZE,
    LH_COLUMN_ITERATIONS,
    LH_COLUMN_PEAK,
    LH_COLUMN_AVERAGE,
    LH_COLUMN_MESSAGE_RATE,
    LH_COLUMN_MIN,
    LH_COLUMN_MAX,
    LH_COLUMN_TYPICAL,
    LH_COLUMN_MEAN,
    LH_COLUMN_STDEV,
    LH_COLUMN_P99,
    LH_COLUMN_P999,
    LH_COLUMN_TPS,
    LH_COLUMN_COUNT,
};

/* perftest's two units of bandwidth. Its "MB/sec" is the first. */
#define LH_PERFTEST_MIB_BPS (8.0 * (1 << 20))
#define LH_PERFTEST_GBIT_BPS 1e9

struct lh_perftest_row {
    uint32_t line;
    double printed[LH_COLUMN_COUNT];        /* unknown where there is no such column */
    double average_step, message_rate_step; /* the value of the last digit that was printed */

    /* Worked out from the above, or unknown. */
    double scale;        /* the bit/s, or the ns of round trip, that a printed 1 stands for */
    double goodput_bps;  /* the average */
    double rounding_bps; /* how far off that may be for want of digits */
    double rtt_ns;       /* the typical round trip; in a timed run, the mean */
};

enum lh_gid_kind { LH_GID_UNSAID, LH_GID_IPV4, LH_GID_IPV6, LH_GID_LINK_LOCAL };

/* One table, and what the text says of the run that made it. A zero, false or "" is "not said". */
struct lh_perftest_run {
    enum lh_program program;
    enum lh_perftest_kind kind;
    bool op_known;
    bool one_sided_reply; /* READ or atomic, by the settings that only these print */
    bool ping_pong;       /* WRITE or SEND, likewise */
    struct lh_workload workload;
    uint32_t mtu;
    uint32_t least_mtu; /* what a run with -R printed, where rdma_cm may have chosen a larger one */
    uint32_t inline_bytes;
    char device[64];
    uint32_t ib_port;
    bool has_gid_index;
    uint32_t gid_index;
    char connection[16]; /* "RC" */
    char link[16];       /* "Ethernet" or "IB" */
    char transport[16];  /* "IB" or "IW" */
    bool by_cm, dual_port, both_ways, server;
    bool one_direction; /* a part of the table before it, from --report-both */
    enum lh_gid_kind local_gid, remote_gid;
    char remote_address[16]; /* if its GID holds an IPv4 address */
    double unit_bps;         /* by the heading or the command line */

    /* Only a command line tells these. */
    bool has_options;
    bool options_in_doubt; /* some stand in a shell variable or were left out, so the defaults may not hold */
    bool mtu_option;
    uint32_t ack_timeout, iterations;
    bool all_sizes, posts_in_batches;
    bool timed, cycles, paced, bare_bandwidth, bare_latency;

    /* Of nccl-tests. */
    uint32_t ranks;
    bool several_hosts;
    bool separate_jobs; /* there is more than one rank 0 */

    size_t first_row, row_count; /* within the output's rows */
};

/* Why a line's figures were not taken as they stand. */
enum lh_flaw {
    LH_FLAW_UNREAD,       /* they fit no table */
    LH_FLAW_CUT,          /* the row lacks columns */
    LH_FLAW_NOT_A_NUMBER, /* the result is inf, nan or negative */
    LH_FLAW_OTHER_UNIT,   /* the message rate shows another unit than the heading does */
    LH_FLAW_INCONSISTENT, /* the message rate fits the bandwidth in no unit */
    LH_FLAW_NO_UNIT,
    LH_FLAW_NO_OPERATION, /* so a latency may be half a round trip or all of it */
    LH_FLAW_NO_TEST,      /* so a bandwidth of ucx_perftest may be that of a ping-pong */
    LH_FLAW_CYCLES,
    LH_FLAW_LIKE_CYCLES, /* the figures suggest them, and no command line says */
    LH_FLAW_COUNT,
};

struct lh_flaw_tally {
    uint32_t count, first_line;
};

struct lh_perftest_errors {
    uint64_t messages;   /* a bit for each known message, as messages.c numbers them */
    double status;       /* of the first failed completion that says more than "flushed"; or unknown */
    double vendor_error; /* these three come with it, or are unknown */
    double posted, completed;
    enum lh_program program;                /* which printed the status */
    enum lh_gid_kind local_gid, remote_gid; /* NCCL prints these with it */
    char remote_address[16];
    bool gpu_memory; /* the text shows that the buffers are a GPU's */
    bool clock_warning;
    bool nccl_sockets; /* NCCL said that it uses TCP */
};

struct lh_perftest_output {
    size_t run_count, row_count;
    struct lh_perftest_run *runs; /* at least one; only the last can be without rows */
    struct lh_perftest_row *rows;
    struct lh_perftest_errors errors;
    struct lh_flaw_tally flaws[LH_FLAW_COUNT];
};

/* A row and its run. Both are NULL if there is no such row. */
struct lh_perftest_pick {
    const struct lh_perftest_run *run;
    const struct lh_perftest_row *row;
};

/* The best average, which may be the server's only if `from_either_end` or there is no other. */
struct lh_perftest_pick lh_perftest_fastest(const struct lh_perftest_output *output, bool from_either_end);

/* The lowest typical round trip. */
struct lh_perftest_pick lh_perftest_quickest(const struct lh_perftest_output *output);

/* A row in which nothing is known. */
struct lh_perftest_row lh_perftest_row_blank(uint32_t line);

/* A bandwidth in bit/s or a latency in ns of round trip. */
static inline double lh_perftest_scaled(const struct lh_perftest_row *row, enum lh_column column)
{
    return row->printed[column] * row->scale;
}

/* The fraction by which `slow` is below `fast`, beyond what rounding could explain. Unknown if either is NULL. */
double lh_perftest_drop(const struct lh_perftest_row *fast, const struct lh_perftest_row *slow);

/* Between rows of one size, a drop from which the rate is called unsteady. */
#define LH_PERFTEST_UNSTEADY_DROP 0.15

void lh_perftest_note_flaw(struct lh_perftest_output *output, enum lh_flaw flaw, uint32_t line);

void lh_perftest_output_free(struct lh_perftest_output *output);
