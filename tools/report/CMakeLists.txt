include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

target_sources(lh_tools PRIVATE
    value.c wording.c
    terminal.c text.c text_blocks.c
    csv.c prometheus.c)
