/* A capture that is read more than once, and the part of it that the user chose. */
#pragma once

#include <stdio.h>

#include "advisors/analysis/analysis.h"

struct lh_selection {
    bool one_flow;          /* or else all that go between the busiest two hosts */
    uint32_t flow;          /* by payload, from 0 */
    int64_t from_ns, to_ns; /* since the first frame; a `to_ns` of 0 is the end */
};

struct lh_recording {
    const char *path;
    FILE *copy; /* of what could be read only once, such as a pipe; or NULL */
    const struct lh_progress *progress;
    struct lh_analysis whole, part;
    const struct lh_flow_report *flow; /* the chosen one, or else the first; NULL if there is none */
    const struct lh_traffic *traffic;  /* all that was chosen; NULL if that is nothing */
};

/* Release with lh_recording_close(), also after a failure. */
bool lh_recording_open(struct lh_recording *recording, const char *path, const struct lh_progress *progress,
                       struct lh_error *err);

/* The flow must be among those of `whole`, if it has any. */
bool lh_recording_select(struct lh_recording *recording, const struct lh_selection *selection, struct lh_error *err);

/* Reads it again, for an observer. */
bool lh_recording_play(const struct lh_recording *recording, const struct lh_observer *observer, struct lh_error *err);

void lh_recording_close(struct lh_recording *recording);
