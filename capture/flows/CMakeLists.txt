target_sources(lh_capture PRIVATE control.c flow.c iwarp.c log.c map.c pairing.c rc.c room.c runs.c table.c tracker.c)
