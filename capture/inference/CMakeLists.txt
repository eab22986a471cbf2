target_sources(lh_capture PRIVATE inference.c loop.c pace.c resends.c round_trip.c trace.c waits.c)
