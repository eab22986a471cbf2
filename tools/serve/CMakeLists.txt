target_sources(lh_tools PRIVATE pair.c serve.c)
