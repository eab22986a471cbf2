/* What an acceptance test has measured, of one pair or of all the pairs of a mesh together. */
#pragma once

#include "advisors/findings/evidence.h"
#include "advisors/findings/finding.h"
#include "core/engine/session.h"

/* In the order in which they are made. The soak runs both ways too. */
enum lh_accept_step { LH_ACCEPT_FORWARD, LH_ACCEPT_REVERSE, LH_ACCEPT_BOTH, LH_ACCEPT_SOAK, LH_ACCEPT_STEPS };

/* One direction of a run. What was not measured is unknown. */
struct lh_accept_direction {
    double goodput_bps, loaded_rtt_ns;
    double losses, data_packets;
};

struct lh_accept_run {
    struct lh_run_settings settings;                     /* in effect, for each pair */
    struct lh_error failure;                             /* its cause is empty unless the run broke off */
    struct lh_accept_direction directions[LH_END_COUNT]; /* by the end that posted */
    size_t senders;                                      /* that ran at once in each direction */
    double elapsed_ns;                                   /* unknown if it was not made */
    double slowest_fraction; /* the goodput of any sender's slowest interval, over that sender's mean */
    double longest_wait_ns;  /* of any QP, for its next completion */
};

/* Start from lh_accept_measured_clear(). Of several pairs it keeps the worst MTU and round trip. */
struct lh_accept_measured {
    bool simulated;
    size_t pairs, failed_pairs, slow_pairs; /* 0 pairs is no mesh */
    uint32_t other_clients;
    char host_faults[96]; /* the ids of the warnings about hosts */
    uint32_t mtu, port_mtu;
    double rtt_ns, tail_rtt_ns; /* of the idle path: the median, and the 99th percentile */

    struct lh_path path;   /* its rate is the link's, the higher of the two directions'; or 0 */
    bool link_was_timed;   /* otherwise that rate is only the ports' */
    double rate_limit_bps; /* of all senders together, if the user or the server set one; otherwise unknown */
    struct lh_accept_run runs[LH_ACCEPT_STEPS];
};

void lh_accept_measured_clear(struct lh_accept_measured *measured);

struct lh_accept_run lh_accept_run_blank(void);
struct lh_accept_direction lh_accept_direction_of(const struct lh_evidence *seen);

/* The lower of the goodputs that the run was to measure. Unknown if it lacks one. */
double lh_accept_goodput_bps(const struct lh_accept_run *run);

/* Takes what tuning one direction showed of the link. `path` has no rate if not even the ports' is known. */
void lh_accept_note_link(struct lh_accept_measured *measured, const struct lh_path *path, bool timed);

/*
 * Takes a pair's MTU and the checks of its two hosts, which are to carry `rate_bps`. Adds the one finding that
 * lh_session_findings() cannot give without a rate: `memlock`.
 */
void lh_accept_note_pair(struct lh_accept_measured *measured, const struct lh_session_facts *facts,
                         const char *const names[LH_END_COUNT], double rate_bps, struct lh_findings *findings);
