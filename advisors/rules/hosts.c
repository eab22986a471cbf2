#include "advisors/rules/hosts.h"

#include "core/base/numbers.h"

void lh_hosts_finding(uint32_t hosts, struct lh_findings *findings)
{
    struct lh_finding *finding =
        hosts > 1 ? lh_findings_add(findings, "hosts", LH_SEVERITY_INFO,
                                    "The settings are for each of the %u hosts, and the rates are their sum.", hosts)
                  : lh_findings_add(findings, "hosts", LH_SEVERITY_INFO,
                                    "This advice is for one pair of hosts that has the link to itself.");
    lh_finding_number(finding, "hosts", hosts);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "%s",
                      hosts > 1
                          ? "Count only hosts that send at the same time: fewer leave the link short of full."
                          : "Several would overflow it with these settings: for them, use 'longhaul bdp --hosts N' or "
                            "'longhaul mesh --tune'.");
}

static bool promises_a_rate(const struct lh_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        for (size_t j = 0; j < findings->items[i]->remedy_count; j++)
            if (lh_known(findings->items[i]->remedies[j].goodput_bps))
                return true;
    return false;
}

void lh_one_pair_finding(struct lh_findings *findings)
{
    if (promises_a_rate(findings) && !lh_findings_find(findings, "hosts"))
        lh_hosts_finding(1, findings);
}
