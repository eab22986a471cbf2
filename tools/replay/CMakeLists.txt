target_sources(lh_tools PRIVATE playback.c prediction.c recording.c replay.c view.c)
