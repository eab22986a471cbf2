target_sources(lh_advisors PRIVATE fit.c simulate.c steps.c what_if.c what_if_findings.c)
