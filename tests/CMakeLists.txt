pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# What unit tests, fuzz targets and benchmarks share, and the product does not need.
add_library(null_port STATIC support/null_port.c)
target_link_libraries(null_port PUBLIC lh_transport)
add_library(memory_file STATIC support/memory_file.c)
foreach(library null_port memory_file)
    lh_configure(${library})
    target_include_directories(${library} PUBLIC .)
endforeach()

# Each tests/unit/LAYER/test_*.c is a program; the other sources in that folder are helpers that all of them get.
# It links its layer whole, so a call from the layer into a higher one is a link error even if no test makes it.
function(lh_unit_tests layer)
    file(GLOB programs CONFIGURE_DEPENDS unit/${layer}/test_*.c)
    file(GLOB helpers CONFIGURE_DEPENDS unit/${layer}/*.c)
    list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$")
    add_library(helpers_${layer} STATIC ${helpers} unit/check.c)
    lh_configure(helpers_${layer})
    target_link_libraries(helpers_${layer} PUBLIC lh_${layer} PkgConfig::cmocka)
    target_include_directories(helpers_${layer} PUBLIC unit)
    target_compile_definitions(helpers_${layer} PUBLIC LH_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
    foreach(source IN LISTS programs)
        cmake_path(GET source STEM stem)
        string(REPLACE test_ test_${layer}_ name ${stem})
        add_executable(${name} ${source})
        lh_configure(${name})
        target_link_libraries(${name} PRIVATE -Wl,--whole-archive $<TARGET_FILE:lh_${layer}> -Wl,--no-whole-archive
                                              helpers_${layer})
        add_test(NAME ${name} COMMAND ${name})
        set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 300
            ENVIRONMENT XDG_CONFIG_HOME=${CMAKE_CURRENT_BINARY_DIR}/config)
    endforeach()
endfunction()

foreach(layer base wire host transport engine bdp capture advisors tools)
    lh_unit_tests(${layer})
endforeach()
target_link_libraries(helpers_engine PUBLIC null_port)
target_link_libraries(helpers_capture PUBLIC memory_file)
target_link_options(test_tools_recording PRIVATE LINKER:--wrap=lh_clock_now_ns)

# Debian's own Python, which is the one that sees the modules that apt installs.
find_program(LH_PYTHON python3 HINTS /usr/bin REQUIRED)

# Each tests/KIND/test_*.py runs the built program.
function(lh_script_tests kind timeout_s)
    file(GLOB scripts CONFIGURE_DEPENDS ${kind}/test_*.py)
    foreach(script IN LISTS scripts)
        cmake_path(GET script STEM stem)
        string(REPLACE test_ test_${kind}_ name ${stem})
        add_test(NAME ${name} COMMAND ${LH_PYTHON} -B ${script})
        set_tests_properties(${name} PROPERTIES LABELS ${kind} TIMEOUT ${timeout_s}
            ENVIRONMENT "LONGHAUL=${PROJECT_BINARY_DIR}/longhaul;PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/cli")
    endforeach()
endfunction()

lh_script_tests(cli 600)
lh_script_tests(lab 1200)
lh_script_tests(release 600)

# The longest start first, so that none is left to run alone at the end.
set_tests_properties(test_cli_out_of_memory test_lab_faults test_lab_failing_verbs test_lab_site test_lab_watch_program
    PROPERTIES COST 100)
set_tests_properties(test_advisors_capture_properties test_lab_measure test_lab_tune test_cli_serve PROPERTIES COST 50)

# tools/check --quick leaves these out, to stay under a minute.
set_property(TEST test_cli_out_of_memory test_cli_tune test_advisors_capture_properties test_advisors_run_properties
             test_advisors_model_mishaps test_cli_mesh test_cli_accept test_cli_serve APPEND PROPERTY LABELS long)

# The tests that start threads, which tools/check runs again under ThreadSanitizer.
set(threaded test_capture_source test_engine_session test_engine_server_side test_engine_many_clients)
set_property(TEST ${threaded} test_cli_serve APPEND PROPERTY LABELS threads)
add_custom_target(threaded_tests DEPENDS ${threaded} longhaul)

# Each tests/bench/*.c is a program that a benchmark runs.
file(GLOB programs CONFIGURE_DEPENDS bench/*.c)
foreach(source IN LISTS programs)
    cmake_path(GET source STEM stem)
    add_executable(${stem} ${source})
    lh_configure(${stem})
    target_link_libraries(${stem} PRIVATE lh_advisors null_port stripe_simulated PkgConfig::pcap)
endforeach()

# Each tests/fuzz/fuzz_*.c is a libFuzzer target. Other builds only compile it, which lets the linter see it.
file(GLOB programs CONFIGURE_DEPENDS fuzz/fuzz_*.c)
foreach(source IN LISTS programs)
    cmake_path(GET source STEM stem)
    if(LH_SANITIZERS MATCHES fuzzer)
        add_executable(${stem} ${source})
        target_link_options(${stem} PRIVATE -fsanitize=fuzzer)
    else()
        add_library(${stem} OBJECT ${source})
    endif()
    lh_configure(${stem})
    target_link_libraries(${stem} PRIVATE lh_tools memory_file null_port)
endforeach()

add_subdirectory(faults)
add_subdirectory(stripe)
add_subdirectory(boosted)
add_subdirectory(watched)
