target_sources(lh_advisors PRIVATE
    bursts.c conclusion.c estimate.c results.c search.c sizing.c sweep.c sweep_findings.c trial.c tune_findings.c)
