target_sources(lh_advisors PRIVATE explain.c failures.c figures.c limit.c output.c paste.c patterns.c reader.c reading.c
                                   rows.c scale.c settings.c table.c words.c)
