/* What /proc tells of another process. The name and the command line are open to all; the rest only to its owner. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct lh_process {
    uint32_t pid; /* 0 if it has ended */
    char name[32];
    double pinned_bytes;     /* as for RDMA */
    char command_line[1024]; /* its words apart by spaces; empty if it is longer */
};

/* The process that a thread belongs to. */
struct lh_process lh_process_of(uint32_t thread);

/* Whether it has a file mapped whose path holds `name`. */
bool lh_process_maps(uint32_t pid, const char *name);

/* Gives `take` the inode of each of its sockets. */
void lh_process_sockets(uint32_t pid, void (*take)(uint32_t inode, void *), void *context);
