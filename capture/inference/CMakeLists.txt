target_sources(lh_capture PRIVATE inference.c loop.c pace.c resends.c trace.c waits.c)
