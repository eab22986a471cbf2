set(wrappers memory.c verbs.c)
add_executable(longhaul_failing ${PROJECT_SOURCE_DIR}/tools/cli/main.c site.c ${wrappers})
lh_configure(longhaul_failing)
target_link_libraries(longhaul_failing PRIVATE lh_tools PkgConfig::verbs)
set_target_properties(longhaul_failing PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Every function that has a wrapper.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${wrappers})
foreach(source IN LISTS wrappers)
    file(READ ${source} text)
    string(REGEX MATCHALL "WRAP\\([^,]+, [a-z_0-9]+|\"__wrap_[a-z_]+" names "${text}")
    list(TRANSFORM names REPLACE "^.*(, |__wrap_)" "LINKER:--wrap=")
    target_link_options(longhaul_failing PRIVATE ${names})
endforeach()
