target_sources(lh_capture PRIVATE curve.c gaps.c holes.c index.c inference.c loops.c rates.c resends.c round_trip.c samples.c stops.c waits.c walk.c)
