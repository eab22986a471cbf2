target_sources(lh_tools PRIVATE
    arguments.c command.c common_options.c console.c file_kind.c help.c named_files.c publish.c thresholds.c)

add_executable(longhaul main.c)
lh_configure(longhaul)
target_link_libraries(longhaul PRIVATE lh_tools)
set_target_properties(longhaul PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(longhaul longhaul-preload)
