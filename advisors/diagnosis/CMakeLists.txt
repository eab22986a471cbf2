target_sources(lh_advisors PRIVATE bounds.c candidates.c delays.c diagnosis.c guess.c hypotheses.c next_trial.c observation.c)
