/* Reads a capture and says what limits its flows: one by one, and together where they join the same two hosts. */
#pragma once

#include "advisors/apps/apps.h"
#include "advisors/diagnosis/observation.h"
#include "advisors/findings/finding.h"
#include "capture/flows/notes.h"
#include "capture/inference/round_trip.h"
#include "capture/source/source.h"
#include "capture/timeline/timeline.h"

/* Every flow is analysed and counted in its group; only so many, those with the most payload, are kept. */
enum { LH_FLOWS_LISTED_MAX = 1024, LH_GROUPS_LISTED_MAX = 256, LH_STALLS_LISTED_MAX = 10 };

/* One flow, or all the flows from one host to another. */
struct lh_traffic {
    struct lh_address source, destination; /* of the data, also for READ */
    uint64_t flows;
    uint64_t payload_bytes;
    int64_t first_ns, last_ns; /* since 1970 */
    double peak_rate_bps;      /* on the wire at the tap, within bursts; or unknown */
    double active_goodput_bps; /* without long spells in which the application had nothing to send */
    double longest_stall_ns;
    double most_packets;         /* in flight on one QP, whether or not a ceiling stopped it there */
    bool met_ceiling;            /* the evidence's figures for what was in flight are those of a ceiling */
    double spent[LH_WAIT_COUNT]; /* fractions of the time; unknown without ACKs */
    struct lh_range rtt_ns;
    enum lh_tap tap;
    struct lh_observation observation; /* as it went to the diagnosis, which gave the next two */
    struct lh_evidence evidence;
    struct lh_verdict verdict;
};

struct lh_flow_report {
    uint32_t id;             /* the same whenever this capture is read: for struct lh_observer */
    uint32_t qpn;            /* that the requests go to; on iWARP, the TCP port that the data goes to */
    const char *transport;   /* "rc", "uc", "ud", "xrc", "dc" or "iwarp" */
    uint64_t missed_packets; /* by the capture */
    struct lh_traffic traffic;
};

struct lh_listed_stall {
    uint32_t flow; /* its place by payload, from 0 */
    struct lh_stall stall;
    const char *cause; /* lh_wait_name() */
};

struct lh_analysis {
    struct lh_source_totals totals;
    struct lh_notes notes;
    int64_t given_rtt_ns;
    uint64_t missed_packets;   /* acknowledged and never resent, yet not in the capture */
    uint64_t unanswered_flows; /* reliable ones of which only the requests were captured */
    uint64_t flow_count, group_count;

    /* Each has the most payload first. The first group's verdict is the capture's. */
    size_t listed_flows, listed_groups;
    struct lh_flow_report *flows;
    struct lh_traffic *groups;

    size_t stall_count;
    struct lh_listed_stall stalls[LH_STALLS_LISTED_MAX]; /* longest first */
    struct lh_timeline *timeline;                        /* of the first flow; may be NULL */
    size_t phase_count;                                  /* of the first flow; 0 unless its limit changes */
    struct lh_phase phases[LH_PHASES_MAX];
};

struct lh_analysis_options {
    int64_t rtt_ns;                     /* as the user measured it, or 0 */
    const struct lh_observer *observer; /* or NULL */
};

/* Reads `source` to its end. `options` may be NULL. Release with lh_analysis_free(), also after a failure. */
bool lh_analysis_read(struct lh_analysis *analysis, struct lh_source *source, const struct lh_analysis_options *options,
                      struct lh_error *err);

/* The same for one file. `progress` may be NULL. */
bool lh_analysis_read_file(struct lh_analysis *analysis, const char *path, const struct lh_progress *progress,
                           struct lh_error *err);

void lh_analysis_free(struct lh_analysis *analysis);

/* Whether so many timestamps were mended, and by so much, that waits cannot be timed. */
bool lh_analysis_times_in_doubt(const struct lh_analysis *analysis);

/* The name of a wait in results: that of the limit that it stands for in this traffic, where it stands for one. */
const char *lh_wait_name(enum lh_wait wait, const struct lh_traffic *traffic);

/* The first group's, or `unknown` if there is none. */
struct lh_verdict lh_analysis_verdict(const struct lh_analysis *analysis);

/* Adds the verdict's findings, through the rules, and then those of lh_analysis_add_notes(). */
void lh_analysis_explain(const struct lh_analysis *analysis, enum lh_app app, struct lh_findings *findings);

/* Adds what only a capture shows: stalls, a change of regime, refused connections, and the capture's own faults. */
void lh_analysis_add_notes(const struct lh_analysis *analysis, struct lh_findings *findings);
