target_sources(lh_capture PRIVATE control.c flow.c iwarp.c map.c pairing.c rc.c table.c tracker.c)
