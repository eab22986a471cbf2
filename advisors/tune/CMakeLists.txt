target_sources(lh_advisors PRIVATE
    caps.c conclusion.c reading.c search.c sizing.c steps_fill.c steps_probe.c sweep.c sweep_findings.c trial.c
    trouble.c tune_findings.c)
