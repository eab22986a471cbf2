/* The QPs and rdma_cm connections of every process and kernel module, over RDMA netlink. It needs no privilege. */
#pragma once

#include <netinet/in.h>

#include "core/base/error.h"

enum { LH_MODULE_NAME_BYTES = 32 };

/* A QP's two halves: one sends its own requests, and the other answers its peer's. Each has its own PSN. */
enum lh_qp_half { LH_REQUESTER, LH_RESPONDER, LH_QP_HALVES };

/* With the kernel's numbers. The others are for management, or a driver's own. */
enum lh_qp_type { LH_QP_RC = 2, LH_QP_UC = 3, LH_QP_UD = 4, LH_QP_XRC_SEND = 9, LH_QP_XRC_RECEIVE = 10 };

enum lh_qp_state { LH_QP_RTR = 2, LH_QP_RTS = 3 };

struct lh_listed_qp {
    uint32_t number, peer_number;
    uint32_t type;
    uint32_t state;
    uint32_t psns[LH_QP_HALVES]; /* the next to send, and the next to expect */
    uint32_t thread;             /* that made it; 0 for the kernel, or if it has ended or is in another namespace */
    char module[LH_MODULE_NAME_BYTES]; /* or empty */
};

struct lh_listed_connection {
    uint32_t qp;
    struct in6_addr peer;
    char module[LH_MODULE_NAME_BYTES]; /* the user of rdma_cm, whose QP is listed as rdma_cm's own; or empty */
};

/* The questions about one port. */
struct lh_qp_source {
    struct mnl_socket *socket;
    uint32_t device_index, port;
};

/* Release with lh_qp_source_close(), after a failure too. */
bool lh_qp_source_open(struct lh_qp_source *source, const char *device, uint32_t port, struct lh_error *err);
void lh_qp_source_close(struct lh_qp_source *source);

/*
 * These return 0, or an errno value. The kernel asks the driver about each QP, which on a hardware NIC is a command to
 * its firmware.
 */
int lh_qps_list(const struct lh_qp_source *source, void (*take)(const struct lh_listed_qp *, void *), void *context);
int lh_qp_query(const struct lh_qp_source *source, uint32_t number, struct lh_listed_qp *qp);
int lh_connections_list(const struct lh_qp_source *source, void (*take)(const struct lh_listed_connection *, void *),
                        void *context);
