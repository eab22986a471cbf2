target_sources(lh_advisors PRIVATE checks.c congestion.c firmware.c mlxconfig.c pcie.c peer_checks.c port_checks.c quick.c survey.c
                                   watch.c)
