/* Our side of the memory that the preloaded library records in. */
#pragma once

#include "advisors/watch/from_inside.h"

enum { LH_TCP_PEERS_MAX = 64 };

struct lh_recording_slot {
    struct lh_record_reader reader;
    bool asked_tcp;
};

struct lh_program_recording {
    int descriptor;
    struct lh_records *records;
    struct lh_recording_slot *slots; /* one for each record */

    size_t qp_count, qp_room;
    struct lh_watched_qp *qps; /* those that are finished */
    uint32_t counts[LH_PROGRAM_COUNTS];

    /* A program often closes its TCP connections before it ends, so TCP is asked as soon as a QP has a peer. */
    size_t peer_count;
    struct lh_tcp_peer {
        struct in6_addr address;
        double rtt_ns;
    } peers[LH_TCP_PEERS_MAX];
};

/* Makes the memory, and names it in our environment. Release with lh_program_recording_close(), after a failure too. */
bool lh_program_recording_open(struct lh_program_recording *recording, struct lh_error *err);

/* Takes in what is new, and finishes the QPs that were destroyed. Gives the number of QPs that it looked at. */
size_t lh_program_recording_read(struct lh_program_recording *recording);

/* Finishes every QP, and sets `counts`. */
void lh_program_recording_finish(struct lh_program_recording *recording);

void lh_program_recording_close(struct lh_program_recording *recording);
