/* `longhaul watch`, and the parts of it that `boost` shares. */
#pragma once

#include "advisors/watch/judge.h"
#include "tools/cli/command.h"

struct lh_watch_settings {
    struct lh_watch_request request;
    /* Which QPs to show; NULL is all. */
    const char *device;
    const char *peer_text;
    struct in6_addr peer; /* set by lh_watch_check_settings() */

    /* Only from outside; 0 is not given. */
    uint32_t pid;
    int64_t time_ns;
};

/* Fills a struct lh_watch_settings: --rtt and --rate. */
extern const struct lh_option lh_watch_path_options[];

bool lh_watch_check_settings(struct lh_watch_settings *settings, struct lh_error *err);

/* Whether the QP passes --device and --peer. */
bool lh_watch_shows(const struct lh_watch_settings *settings, const struct lh_watched_qp *qp);

extern const struct lh_view lh_watch_view;
extern const struct lh_command lh_command_watch;
