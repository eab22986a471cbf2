target_sources(lh_tools PRIVATE runner.c sweep.c sweep_result.c tune.c tune_result.c tuning.c)
