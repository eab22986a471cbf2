target_sources(lh_tools PRIVATE launch.c library.c ports.c program.c recording.c result.c view.c watch.c)
