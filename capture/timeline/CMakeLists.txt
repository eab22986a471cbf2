target_sources(lh_capture PRIVATE event.c phases.c timeline.c)
