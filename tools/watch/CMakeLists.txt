target_sources(lh_tools PRIVATE launch.c library.c outside.c outside_gather.c outside_owners.c outside_port.c
                               outside_sampler.c outside_table.c outside_trace.c ports.c program.c recording.c result.c view.c watch.c)
