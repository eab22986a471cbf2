# A program for `longhaul boost` to run in the lab: plain, and with each sanitizer that the library is also built with.
foreach(LH_SANITIZERS "" ${LH_LAB_SANITIZERS})
    string(JOIN _ name boosted_traffic ${LH_SANITIZERS})
    add_executable(${name} main.c cases.c random.c rig.c stream.c ../stripe/program.c)
    lh_configure(${name})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(${name} PRIVATE PkgConfig::verbs Threads::Threads)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
