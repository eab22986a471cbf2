# Programs for `longhaul watch` to run. Like a user's, they have no sanitizer and know nothing of longhaul.
set(LH_SANITIZERS "")

add_library(null_verbs SHARED null_verbs.c)
lh_configure(null_verbs)
target_link_libraries(null_verbs PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(null_verbs PUBLIC ${verbs_INCLUDE_DIRS})

add_executable(null_traffic null_traffic.c)
target_link_libraries(null_traffic PRIVATE null_verbs Threads::Threads)

add_executable(lab_traffic lab_traffic.c)
target_link_libraries(lab_traffic PRIVATE PkgConfig::verbs Threads::Threads ${CMAKE_DL_LIBS})

foreach(program null_traffic lab_traffic)
    lh_configure(${program})
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
