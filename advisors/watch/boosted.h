/* What `boost` did with a program's QPs. */
#pragma once

#include "advisors/findings/finding.h"
#include "advisors/watch/watched.h"

/* Adds the record to a QP that has the rest of what was recorded. Under `watch` it changes nothing. */
void lh_boosted_read(const struct lh_boost_record *record, struct lh_watched_qp *qp);

/* "striped", or why the QP was not, as in the JSON. NULL under `watch`. */
const char *lh_boosted_outcome_name(enum lh_boost_outcome outcome);

/* Says what was striped, why the rest was not, and which timers were changed. The QPs are sorted by their volume. */
void lh_boosted_findings(const struct lh_watched *watched, const char *key_path, uint32_t port,
                         struct lh_findings *findings);
