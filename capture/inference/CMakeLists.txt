target_sources(lh_capture PRIVATE downstream.c holes.c inference.c loop.c pace.c pattern.c resends.c round_trip.c signs.c stop.c trace.c waits.c walk.c)
