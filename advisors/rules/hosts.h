/* Settings that fill a link for one pair of hosts overflow it for several, so advice says how many it is for. */
#pragma once

#include <stdint.h>

#include "advisors/findings/finding.h"

void lh_hosts_finding(uint32_t hosts, struct lh_findings *findings);

/* After a measurement of one pair. It adds nothing unless a remedy so far promises a rate. */
void lh_one_pair_finding(struct lh_findings *findings);
