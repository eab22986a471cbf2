target_sources(lh_advisors PRIVATE boosted.c from_inside.c from_outside.c history.c judge.c payload.c program_findings.c
                                  psn_track.c staircase.c watch_findings.c watched.c)
