target_sources(lh_tools PRIVATE agent.c command.c document.c end_list.c hosts.c launch.c line.c orders.c pair_process.c
                                remote.c site.c view.c)
