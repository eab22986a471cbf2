target_sources(lh_advisors PRIVATE pcie.c quick.c)
