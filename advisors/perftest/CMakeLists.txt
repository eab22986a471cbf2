target_sources(lh_advisors PRIVATE completion.c explain.c failures.c figures.c limit.c messages.c nccl_tests.c output.c
                                   paste.c patterns.c reader.c reading.c repeats.c rows.c scale.c settings.c table.c
                                   ucx_perftest.c words.c)
