target_sources(lh_advisors PRIVATE
    caps.c command_lines.c doubt.c fabric.c fill.c judge.c nvidia.c recovery.c rules.c)
