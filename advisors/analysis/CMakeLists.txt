target_sources(lh_advisors PRIVATE analysis.c inquiry.c notes.c rivals.c tally.c traffic.c verdict.c)
