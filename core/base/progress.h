/* How long work tells its caller how far it is, and learns that it should stop. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct lh_progress {
    /* `fraction` is from 0 to 1, or unknown. Returns false to ask that the work end early, keeping what it has. */
    bool (*report)(void *context, double fraction, const char *status);
    void *context;
};

/* `progress` may be NULL. Call it a few times a second, or more often: the receiver thins the calls. */
static inline bool lh_progress_report(const struct lh_progress *progress, double fraction, const char *status)
{
    return progress == NULL || progress->report(progress->context, fraction, status);
}
