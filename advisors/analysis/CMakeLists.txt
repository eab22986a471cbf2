target_sources(lh_advisors PRIVATE analysis.c notes.c observe.c time_shares.c totals.c traffic.c)
