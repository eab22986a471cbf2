/* Judges one PCIe link. */
#pragma once

#include "advisors/findings/finding.h"
#include "core/host/pcie.h"

/*
 * Adds `pcie` if the link trained below what its two ends can do, or cannot carry `port_rate_bps`, which may be
 * unknown; and `pcie-slot` if a slower slot does no harm. `subject` names the device in the sentence.
 */
void lh_doctor_pcie(const char *subject, const struct lh_pcie_link *link, bool upstream, double port_rate_bps,
                    struct lh_findings *findings);
