target_sources(lh_advisors PRIVATE levels.c)
