target_sources(lh_advisors PRIVATE analysis.c notes.c tally.c verdict.c)
