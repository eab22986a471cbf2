/* The ends of a mesh on real hosts. This host only coordinates them, and needs no RDMA device. */
#pragma once

#include "tools/mesh/launch.h"
#include "tools/mesh/orders.h"

struct lh_remote_settings {
    enum lh_launch_by launcher;
    const char *program; /* or NULL */
    int64_t timeout_ns;  /* for a host to start */
    /* What all ends have in common. The port is that of each host's first receiver, or 0 for any that are free. */
    struct lh_end_order order;
};

/*
 * Starts all the hosts at once, and waits until each receiver listens or is lost. It takes over both lists, even if it
 * fails. Release with lh_mesh_ends_close().
 */
struct lh_mesh_ends *lh_remote_ends_open(struct lh_end_list *from, struct lh_end_list *to,
                                         const struct lh_remote_settings *settings, const struct lh_progress *progress,
                                         struct lh_error *err);
