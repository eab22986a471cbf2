target_sources(lh_advisors PRIVATE latency_findings.c run_evidence.c run_findings.c tie_break.c)
