/* Passes or fails a link by the user's criteria. docs/accepting.md gives the defaults. */
#pragma once

#include "advisors/accept/measured.h"
#include "core/base/units.h"

/* A zero takes the default, but for the loss. */
struct lh_accept_criteria {
    double min_rate_bps; /* of goodput, in each direction */
    double link_bps;     /* the rate that the link should have, headers included */
    int64_t max_rtt_ns, max_tail_ns, max_stall_ns;
    uint32_t min_mtu;
    double max_loss;
    bool loss_must_be_known;
    int64_t soak_ns; /* never 0 by the time of the checks, unless the soak was not reached */
};

enum lh_check_result { LH_CHECK_PASSED, LH_CHECK_FAILED, LH_CHECK_NOT_JUDGED };

struct lh_check {
    const char *id; /* a literal */
    char name[48];
    enum lh_check_result result;
    enum lh_unit unit;
    double measured, required; /* either may be unknown */
    char measured_text[96], required_text[48];
};

enum { LH_CHECKS_MAX = 16 };

struct lh_checks {
    size_t count, failed;
    struct lh_check items[LH_CHECKS_MAX];
};

/* The goodput that each direction must reach. Unknown if nothing tells what the link should carry. */
double lh_accept_required_bps(const struct lh_accept_criteria *criteria, const struct lh_accept_measured *measured);

/* A check whose figure should have been measured, and was not, fails. */
void lh_accept_check(const struct lh_accept_criteria *criteria, const struct lh_accept_measured *measured,
                     struct lh_checks *checks);
