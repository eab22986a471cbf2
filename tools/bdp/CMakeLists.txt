target_sources(lh_tools PRIVATE command.c document.c network.c view.c)
