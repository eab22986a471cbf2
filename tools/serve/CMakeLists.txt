target_sources(lh_tools PRIVATE serve.c)
