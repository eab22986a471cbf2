/* How the goodput, the round trip and the loss of saved results moved over time. */
#pragma once

#include "advisors/history/levels.h"
#include "tools/report/saved.h"
#include "tools/report/wording.h"

enum lh_trend_figure { LH_TREND_GOODPUT, LH_TREND_RTT, LH_TREND_LOSS, LH_TREND_COUNT };

struct lh_trend_kind {
    const char *key, *level_key; /* in a row of the history */
    const char *earlier_key;     /* in the evidence of the finding */
    const char *name;            /* starts a sentence */
    enum lh_unit unit;
    bool higher_is_better;
    const char *finding_id;
};

extern const struct lh_trend_kind lh_trend_kinds[LH_TREND_COUNT];

/* Release with lh_trend_free(), whether finding it failed or not. */
struct lh_trend {
    const struct lh_trend_kind *kind;
    size_t count; /* of the results that have the figure and did not fail */
    const struct lh_saved **results;
    struct lh_measured *measured;
    struct lh_levels levels;
    struct lh_decline decline;
};

/* `results` are in the order of time, and are borrowed. `tolerance_fraction` is the user's, or unknown. */
bool lh_trend_find(struct lh_trend *trend, enum lh_trend_figure figure, const struct lh_saved *results, size_t count,
                   double tolerance_fraction, struct lh_error *err);
void lh_trend_free(struct lh_trend *trend);

/* "Goodput fell by 50%, from 40 Gb/s to 20 Gb/s", with no full stop. */
struct lh_phrase lh_trend_phrase(const struct lh_trend_kind *kind, double before, double after);

/* Adds a warning if the trend has a decline. With `dated`, it says when that began. */
void lh_trend_report(const struct lh_trend *trend, bool dated, struct lh_findings *findings);
