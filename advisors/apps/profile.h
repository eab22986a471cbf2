/* An application as the path model sees it: a few settings, and the messages that they let it keep outstanding. */
#pragma once

#include "advisors/apps/apps.h"

enum { LH_KNOBS_MAX = 3, LH_APP_WAYS_MAX = 2, LH_MIB = 1 << 20 };

/* A setting takes the values least, 2 x least, 4 x least and so on, and then `most`. */
struct lh_knob {
    uint32_t least, most;
    uint32_t least_to_cap; /* where a limit must be kept, it may go down to this, and take the values between */
    bool power_of_two;     /* but not this one */
};

/* One way in which the application moves data. */
struct lh_app_way {
    const char *name; /* "reads"; needed only where there are two ways */
    enum lh_op op;
    uint32_t round_trips; /* for which a message holds its slot, with the requests that go before the data */
};

struct lh_app_load {
    uint32_t qps;
    uint32_t slots; /* messages outstanding, over all QPs */
    uint64_t size_bytes;
};

/* The settings that were chosen, and what their lines need to know. */
struct lh_app_choice {
    uint32_t knobs[LH_KNOBS_MAX];
    uint32_t ack_timeout; /* the exponent that the path needs */
    bool exact;           /* they keep a limit, so the application must not go above them either */
    const char *host;     /* or NULL */
};

struct lh_profile {
    const char *name;
    const char *action; /* the remedy, as an imperative with no full stop */
    const char *beyond; /* what gets past the application's limits, likewise but in lower case */
    /* The costliest first: each in turn is made as low as it can be. Rows that are not needed stay empty. */
    struct lh_knob knobs[LH_KNOBS_MAX];
    struct lh_app_way ways[LH_APP_WAYS_MAX];
    struct lh_app_load (*load)(const uint32_t *knobs);
    void (*write)(struct lh_remedy *remedy, const struct lh_app_choice *choice); /* adds the lines to paste */
    struct lh_bounds bounds;                                                     /* what the highest settings allow */
    uint32_t max_messages;             /* over all QPs, where that is less than the bounds' product; or 0 */
    const struct lh_profile *fallback; /* offered as well, if this one falls short and that one gets further */
};

extern const struct lh_profile lh_profile_lustre;
extern const struct lh_profile lh_profile_nccl;
extern const struct lh_profile lh_profile_nfs;
extern const struct lh_profile lh_profile_nvmeof;
extern const struct lh_profile lh_profile_ucx;

/* Adds the remedy with the lowest settings that get as far as any do. */
void lh_profile_advise(const struct lh_profile *profile, const struct lh_evidence *evidence,
                       const struct lh_app_limits *limits, struct lh_finding *finding);
