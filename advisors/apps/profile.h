/* An application as the path model sees it: a few settings, and the messages that they let it keep outstanding. */
#pragma once

#include "advisors/findings/evidence.h"
#include "advisors/findings/finding.h"

enum { LH_KNOBS_MAX = 3, LH_APP_WAYS_MAX = 2, LH_MIB = 1 << 20 };

/* A setting takes the values least, 2 x least, 4 x least and so on, and then `most`. */
struct lh_knob {
    uint32_t least, most;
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

struct lh_profile {
    const char *action; /* the remedy, as an imperative with no full stop */
    const char *beyond; /* what gets past the application's limits, likewise but in lower case */
    /* The costliest first: each in turn is made as low as it can be. Rows that are not needed stay empty. */
    struct lh_knob knobs[LH_KNOBS_MAX];
    struct lh_app_way ways[LH_APP_WAYS_MAX];
    struct lh_app_load (*load)(const uint32_t *knobs);
    /* Adds the lines to paste. `ack_timeout` is the exponent that the path needs. */
    void (*write)(struct lh_remedy *remedy, const uint32_t *knobs, uint32_t ack_timeout, const char *host);
    const struct lh_profile *fallback; /* offered as well, if this one falls short and that one gets further */
};

extern const struct lh_profile lh_profile_lustre;
extern const struct lh_profile lh_profile_nccl;
extern const struct lh_profile lh_profile_nfs;
extern const struct lh_profile lh_profile_nvmeof;
extern const struct lh_profile lh_profile_ucx;

/* Adds the remedy with the lowest settings that get as far as the highest do. */
void lh_profile_advise(const struct lh_profile *profile, const struct lh_evidence *evidence,
                       struct lh_finding *finding);

struct lh_shortfall {
    char text[320];
};

/*
 * A sentence, with a blank in front, that says how far an application gets on a link that it cannot fill.
 * It recommends `beyond` unless `limit` is the path's and not the application's.
 */
struct lh_shortfall lh_shortfall(double goodput_bps, double line_bps, enum lh_limit limit, const char *beyond);
