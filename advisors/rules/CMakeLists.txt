target_sources(lh_advisors PRIVATE command_lines.c)
