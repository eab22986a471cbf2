target_sources(lh_advisors PRIVATE
    caps.c conclusion.c reading.c search.c sizing.c sweep.c sweep_findings.c trial.c tune_findings.c)
