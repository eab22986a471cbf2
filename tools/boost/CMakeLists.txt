target_sources(lh_tools PRIVATE boost.c)
