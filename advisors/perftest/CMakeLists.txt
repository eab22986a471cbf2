target_sources(lh_advisors PRIVATE completion.c explain.c failures.c figures.c messages.c missing.c nccl_tests.c observe.c
                                   output.c paste.c patterns.c reader.c reading.c repeats.c rows.c run_checks.c scale.c
                                   settings.c table.c ucx_perftest.c words.c)
