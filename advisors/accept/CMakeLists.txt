target_sources(lh_advisors PRIVATE checks.c measured.c)
