target_sources(lh_advisors PRIVATE analysis.c notes.c tally.c traffic.c verdict.c)
