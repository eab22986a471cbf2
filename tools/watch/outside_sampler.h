/* Watches the QPs of this host from outside their programs, within a small share of one processor. It sends nothing. */
#pragma once

#include <jansson.h>

#include "tools/watch/watch.h"

struct lh_sampler;

/* Borrows the settings, and takes the first reading. Release with lh_sampler_close(). */
struct lh_sampler *lh_sampler_open(const struct lh_watch_settings *settings, struct lh_error *err);
void lh_sampler_close(struct lh_sampler *sampler);

/* Samples until that time on lh_clock_now_ns(), or until the user interrupts. False if memory ran out. */
bool lh_sampler_run(struct lh_sampler *sampler, int64_t until_ns);

/*
 * The result, as from lh_watch_result(), of the time since the last call of this, or of all the time. If no QP was
 * busy, they add no finding.
 */
json_t *lh_sampler_recent_result(struct lh_sampler *sampler, struct lh_findings *findings);
json_t *lh_sampler_result(struct lh_sampler *sampler, struct lh_findings *findings);

/* The connected QPs on the ports that are watched, busy or not. */
size_t lh_sampler_qp_count(const struct lh_sampler *sampler);
