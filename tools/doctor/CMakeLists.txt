target_sources(lh_tools PRIVATE changes.c doctor.c snapshot.c view.c watch.c)
