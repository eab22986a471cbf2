/* The client's side: one connection to a far end, over which any number of runs are made. */
#pragma once

#include "core/base/progress.h"
#include "core/engine/key.h"
#include "core/engine/run.h"
#include "core/host/egress.h"
#include "core/host/facts.h"

enum { LH_FLOW_LABEL_MAX = 0xfffff, LH_SERVICE_LEVEL_MAX = 15 };

/* How every packet of a session is marked. */
struct lh_marking {
    uint32_t tos, flow_label, service_level;
};

struct lh_target {
    const char *host;
    uint32_t port;
    const struct lh_key *key; /* or NULL */
    struct lh_egress_wish wish;
    struct lh_marking marking;
    bool has_tos, has_service_level; /* otherwise the marking is rdma_cm's default for the port */
    bool by_cm;                      /* for the probes; each run has its own setting */
};

/* What a server allows a run, and but for the time also all its clients' runs together. A zero is no cap. */
struct lh_caps {
    uint64_t memory_bytes;
    uint32_t qps;
    int64_t run_ns;
    double rate_bps;
};

struct lh_end_facts {
    char version[32];
    struct lh_port_facts port;
    struct lh_host_facts host;
};

struct lh_session_facts {
    bool simulated, virtual_time;
    struct lh_marking marking;
    struct lh_end_facts ends[LH_END_COUNT];
    struct lh_caps caps;
    uint32_t max_qps, max_depth, max_read_depth; /* what both devices and the caps allow a run */
    bool needs_cm;                               /* iWARP: every run is connected by rdma_cm */
    int64_t rtt_ns;                              /* the least of several, over RDMA on the idle path */
    uint32_t mtu;                                /* the largest that passes both ways */
    char netdev[IF_NAMESIZE];                    /* under the client's port, or empty */
    uint32_t port_mtu;                           /* the smaller of the two ports' */
    uint32_t other_clients;                      /* the most that ran on the server during a run or probe so far */
};

/* What a caller hears during a run. Any member may be NULL. */
struct lh_run_observer {
    const struct lh_progress *progress;
    /* The QPs are connected and no data has moved; again if the run starts again. False fails the run. */
    bool (*ready)(void *context, struct lh_error *err);
    void (*interval)(void *context, enum lh_end poster, const struct lh_interval *interval);
    void *context;
};

struct lh_session;

/* Connects to a server, and measures the round trip and the MTU. Release with lh_session_close(). */
struct lh_session *lh_session_open(const struct lh_target *target, const struct lh_progress *progress,
                                   struct lh_error *err);

/* The same, with both ends in this process, as on a simulated path. It takes over the ports, even if it fails. */
struct lh_session *lh_session_open_pair(struct lh_port *client, struct lh_port *server, struct lh_error *err);

/* Marks the packets of the runs from now on. */
void lh_session_mark(struct lh_session *session, const struct lh_marking *marking);

/* Accepts NULL. */
void lh_session_close(struct lh_session *session);

const struct lh_session_facts *lh_session_facts(const struct lh_session *session);

/*
 * Lowers what the devices, the path or the caps do not allow, and says so in the result. After a failure the result
 * holds what was measured until then. An early end that the observer asked for is no failure.
 */
bool lh_session_run(struct lh_session *session, const struct lh_run_settings *settings,
                    const struct lh_run_observer *observer, struct lh_run_result *result, struct lh_error *err);

/* After a run has failed: whether the far end is gone, so that no other run can succeed. */
bool lh_session_lost(const struct lh_session *session);
