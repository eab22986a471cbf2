/* The far end of a session's runs: it answers messages and drives its QPs. It knows nothing of sockets. */
#pragma once

#include "core/engine/messages.h"

/* Takes over the message, which is NULL if memory ran out. */
struct lh_message_output {
    bool (*send)(void *context, json_t *message, struct lh_error *err);
    void *context;
};

enum lh_responder_state {
    LH_RESPONDER_IDLE,
    LH_RESPONDER_PREPARED, /* its QPs are connected */
    LH_RESPONDER_RUNNING,
    LH_RESPONDER_FAILED, /* it has told the client, and waits to be told to finish */
};

/* Fill in the first group and zero the rest. Release with lh_responder_close(). */
struct lh_responder {
    struct lh_port *port; /* borrowed */
    struct lh_caps caps;
    struct lh_reservations *reservations; /* borrowed; NULL if there can be no other client */
    struct lh_port_address peer;
    struct lh_message_output output;
    int cancel_fd; /* readable when the client has spoken; or -1 */
    bool proved;   /* the client is at `peer`; until then it gets no more than a ping's bytes for each packet */

    enum lh_responder_state state;
    struct lh_reservation reservation;
    struct lh_workers *workers;
    struct lh_monitor monitor;
    struct lh_counters counters;
    struct lh_proof secret;
    bool started, told_done;
    uint32_t runs; /* of bandwidth: probes and latency runs do not count */
};

/* False if the session must end. A run that fails or is refused is told to the client, and ends no session. */
bool lh_responder_hear(struct lh_responder *responder, const json_t *message, struct lh_error *err);

/* Whether its QPs need lh_responder_step(): for one-sided traffic they do not. */
bool lh_responder_has_work(const struct lh_responder *responder);

/* Never waits. Sets `*busy` if there was anything to do. */
bool lh_responder_step(struct lh_responder *responder, bool *busy, struct lh_error *err);

/* After a step that was not busy: waits for work or for the client, at most 10 ms. */
bool lh_responder_wait(struct lh_responder *responder, struct lh_error *err);

void lh_responder_close(struct lh_responder *responder);
