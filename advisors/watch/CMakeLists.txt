target_sources(lh_advisors PRIVATE from_inside.c history.c judge.c program_findings.c watch_findings.c watched.c)
