/* How the limits on a sender, and an application's own, bear on what a remedy may promise. */
#pragma once

#include "advisors/apps/apps.h"

/* Adds what the bottleneck of a described path asks for: a cap on what is in flight and, if that is too little, pacing.
 */
struct lh_app_limits lh_app_limits_of_path(const struct lh_evidence *evidence, struct lh_app_limits limits);

/* The path as a sender sees it that is paced: its link and the ports of all hosts are no faster than the pace. */
struct lh_path lh_app_paced_path(const struct lh_evidence *evidence, const struct lh_app_limits *limits);

/* The prediction, but no more than the pace or than what was measured. */
double lh_app_promise_bps(double predicted_bps, const struct lh_app_limits *limits);

struct lh_shortfall {
    char text[320];
};

/*
 * A sentence, with a blank in front, that says how far an application gets on a link that it cannot fill.
 * It recommends `beyond` unless the path or one of `limits` is what holds it.
 */
struct lh_shortfall lh_shortfall(double goodput_bps, double line_bps, enum lh_limit limit,
                                 const struct lh_app_limits *limits, const char *beyond);
