target_sources(lh_advisors PRIVATE
    boost.c caps.c command_lines.c doubt.c fabric.c fill.c forecast.c hosts.c nvidia.c overload.c recovery.c rules.c)
