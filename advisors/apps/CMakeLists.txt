target_sources(lh_advisors PRIVATE apps.c)
