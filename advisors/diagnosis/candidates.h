/* A capture cannot break a tie by a trial, and a long list of candidates helps nobody. */
#pragma once

#include "advisors/diagnosis/hypotheses.h"

/* Drops the rarest of the set `survivors` until three are left. It keeps `leader`, which may be unknown. */
uint32_t lh_likeliest_three(uint32_t survivors, enum lh_limit leader, const struct lh_observation *seen,
                            const struct lh_fits *fits);
