target_sources(lh_tools PRIVATE explain.c result.c)
