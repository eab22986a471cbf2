target_sources(lh_advisors PRIVATE mesh.c mesh_findings.c round.c simulated.c sum.c suspects.c tuning.c)
