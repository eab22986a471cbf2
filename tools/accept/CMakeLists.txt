target_sources(lh_tools PRIVATE command.c document.c many_pairs.c one_pair.c steps.c view.c)
