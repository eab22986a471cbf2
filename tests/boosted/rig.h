/* Both ends of RC connections in one process, between the lab's two devices. A failure ends the process. */
#pragma once

#include <err.h>
#include <infiniband/verbs.h>
#include <stdbool.h>

#define CHECK(condition) ((condition) ? (void)0 : errx(1, "%s:%d: not so: %s", __FILE__, __LINE__, #condition))

enum { DEPTH = 31, RIG_SGES = 4, RIG_INLINE_BYTES = 64 }; /* Soft-RoCE gives just this depth, a power of two less one */

enum { ALL_ACCESS = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC };

/* The ways in which a program can use verbs. */
struct style {
    bool wr, extended_cq, channel, srq, one_cq_entry;
};

/* A device with one CQ, for all that its QPs send and receive. */
struct end {
    struct style style;
    struct ibv_context *context;
    int gid_index;
    struct ibv_pd *pd;
    struct ibv_comp_channel *channel;
    struct ibv_cq *cq;
    struct ibv_cq_ex *cq_ex;
    struct ibv_srq *srq;
};

struct timers {
    uint8_t timeout, retry_count, rnr_retry, rnr_timer;
};

struct connection {
    struct ibv_qp *near, *far;
};

void end_open(struct end *end, const char *device, struct style style);

/* It fails if anything of the device is left over. */
void end_close(struct end *end);

struct ibv_mr *end_register(const struct end *end, void *memory, size_t bytes, uint64_t iova);

/* Each QP has a READ depth of 1. The first three are for ends that are in two processes. */
union ibv_gid gid_of(const struct end *end);
struct ibv_qp *make_qp(const struct end *end);
void connect_qp(const struct end *end, struct ibv_qp *qp, union ibv_gid peer, uint32_t peer_qp, enum ibv_mtu mtu,
                struct timers timers);
struct connection connect_ends(const struct end *near, const struct end *far, enum ibv_mtu mtu, struct timers timers);
void disconnect(struct connection *connection);

/* Posts one request in the end's style, and then spoils it, as the program may. Gives an errno value. */
int post(const struct end *end, struct ibv_qp *qp, struct ibv_send_wr *wr);
void post_receive(const struct end *end, struct ibv_qp *qp, uint64_t id, struct ibv_sge *sge);

bool try_poll(const struct end *end, struct ibv_wc *completion);

/* Sleeps until the channel gives an event, and arms the CQ again. */
void await_event(const struct end *end);

/* With a channel, it sleeps until an event, so a completion that gives none makes it fail. */
struct ibv_wc await(const struct end *end);

double now_s(void);
void sleep_s(double seconds);
enum ibv_qp_state state_of(struct ibv_qp *qp);
