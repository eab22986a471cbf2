/* The words that the terminal and the page share. They may hold text from outside, which each form must escape. */
#pragma once

#include <jansson.h>

#include "core/base/error.h"
#include "tools/report/view.h"

#define LH_SIMULATED_NOTICE "Simulated: these figures come from a model of the link, not from a network."

/* Returned by value, as struct lh_figure is. Longer text is cut between two characters. */
struct lh_phrase {
    char text[512];
};

void lh_phrase_add(struct lh_phrase *phrase, const char *text);
LH_PRINTF(2, 3) void lh_phrase_format(struct lh_phrase *phrase, const char *format, ...); /* adds, too */

/* The value under `key` in `row`, for reading: "13.4 Gb/s", "yes", "a, b"; or "-". `at` is the path to the row. */
struct lh_phrase lh_phrase_value(const json_t *row, const char *at, const char *key);

/* The same for a line of facts, with "packets" or "messages" after it unless the label says so; and for a table. */
struct lh_phrase lh_phrase_field(const json_t *object, const struct lh_block *facts, const struct lh_field *field);
struct lh_phrase lh_phrase_cell(const json_t *row, const struct lh_block *table, const char *key);

/* The day on which a result was made, in UTC: "2026-01-31". */
struct lh_phrase lh_phrase_date(const json_t *document);

/* "min_rtt_ns" gives "min RTT". */
struct lh_phrase lh_phrase_key(const char *key);

/* A figure with its noun: "512 packets". */
struct lh_phrase lh_phrase_amount(const char *key, const json_t *value);

/* One figure of a finding's evidence: "window 512 packets". */
struct lh_phrase lh_phrase_fact(const char *key, const json_t *value);

/* What a point of a plot says of itself: text as it is, and a figure as a fact. */
struct lh_phrase lh_phrase_note(const json_t *row, const char *key);

/* What a remedy promises and how far to trust it: "Expect 37 Gb/s (predicted)." It may be empty. */
struct lh_phrase lh_phrase_promise(const json_t *remedy);
