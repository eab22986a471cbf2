/*
 * Builds the JSON document of a result. Every function gives a new reference, or NULL if memory ran out; since
 * each also passes on a NULL that it is given, one check of the finished document is enough.
 */
#pragma once

#include <jansson.h>

#include "advisors/findings/evidence.h"
#include "advisors/findings/finding.h"

enum { LH_SCHEMA = 1 };

/* jansson can drop a key or part of a string in silence when memory runs out, so the program keeps its own watch. */
void lh_json_watch_memory(void);
bool lh_json_ran_out_of_memory(void);

/* Rounded to a whole number, as rates, times and counts are. What is unknown gives null. */
json_t *lh_json_whole(double value);

/* The same for a figure whose zero means "not known" or "none". */
json_t *lh_json_nonzero(double value);

/* For a ratio. What is unknown gives null. */
json_t *lh_json_real(double value);

/* Text from outside: bytes that are not UTF-8 become U+FFFD. NULL gives null. */
json_t *lh_json_text(const char *text);

/* The same for a text that is empty if it is not known. */
json_t *lh_json_nonempty(const char *text);

/* These take over their JSON arguments and give back the first; or free them and give NULL. */
json_t *lh_json_append(json_t *array, json_t *item);
json_t *lh_json_merge(json_t *object, json_t *more);
json_t *lh_json_set(json_t *object, const char *key, json_t *value);

struct lh_json_member {
    const char *key;
    json_t *value; /* taken over */
};

/* LH_JSON_OBJECT({"qps", json_integer(4)}, {"rtt_ns", lh_json_whole(rtt_ns)}) */
#define LH_JSON_OBJECT(...) lh_json_object((const struct lh_json_member[]){__VA_ARGS__, {0}})
json_t *lh_json_object(const struct lh_json_member *members);

/* {rate_bps, rtt_ns, mtu, window_packets, max_requests, ack_every_packets, loss_fraction, recovery, framing} */
json_t *lh_json_path(const struct lh_path *path);

/* {op, size_bytes, depth, qps, read_depth} */
json_t *lh_json_workload(const struct lh_workload *workload);

/* {limit, candidates[], confidence} */
json_t *lh_json_verdict(const struct lh_verdict *verdict);

/*
 * Takes over `result`, and gives it with the keys that every document has: schema, command, version, time, summary
 * (the first finding's, unless `result` has one) and findings[] of {id, severity, summary, detail, evidence{},
 * remedies[] of {summary, standing, goodput_bps, lines[]}, will_not_help}.
 */
json_t *lh_json_document(const char *command, json_t *result, const struct lh_findings *findings);
