/* A struct in a control message: one table of its members drives both writing it and the checked reading of it. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "core/base/error.h"

enum lh_member_type {
    LH_MEMBER_FLAG,   /* bool */
    LH_MEMBER_WHOLE,  /* of 32 or 64 bits, from 0 to `max` */
    LH_MEMBER_FIGURE, /* a double that is not negative; null is unknown */
    LH_MEMBER_CHOICE, /* an enum, by its name in `choices`, up to the index `max` */
    LH_MEMBER_TEXT,   /* an array of char; all but printable ASCII becomes '?' */
    LH_MEMBER_BYTES,  /* an array of up to 32 bytes, in hex */
    LH_MEMBER_RECORD, /* a struct, described by `members` */
};

/* A table of these ends with an empty row. */
struct lh_member {
    const char *key;
    size_t offset, size;
    enum lh_member_type type;
    uint64_t max;
    const char *const *choices;
    const struct lh_member *members;
};

/*
 * The start of a row: {LH_MEMBER(struct lh_caps, qps), LH_MEMBER_WHOLE, LH_QPS_MAX}. The member's name is its key, so
 * one that is renamed needs a row that spells the old key out.
 */
#define LH_MEMBER(type, member) #member, offsetof(type, member), sizeof(((type *)NULL)->member)

/* A new reference, or NULL if memory ran out. */
json_t *lh_record_write(const struct lh_member *members, const void *record);

/* A key that is missing leaves its member as it was, and one that is not in the table is ignored. */
bool lh_record_read(const struct lh_member *members, const json_t *object, void *record, struct lh_error *err);

/* These take over both values, and give back the first; or free them and give NULL. */
json_t *lh_message_set(json_t *object, const char *key, json_t *value);
json_t *lh_message_append(json_t *array, json_t *item);

/* These are for what is no struct. The first gives null for what is unknown. */
json_t *lh_figure_write(double figure);
bool lh_figure_read(const json_t *value, double *figure);

/* Fills `err` for a key whose value cannot be, and returns false. */
bool lh_fail_key(struct lh_error *err, const char *key);
