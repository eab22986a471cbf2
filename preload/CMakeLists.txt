# What can run without verbs is a layer, for the unit tests and for the program, which reads the records.
set(logic record/recorder.c record/shared.c intercept/table.c stripe/fallback.c stripe/plan.c
    stripe/stripe.c stripe/throttle.c)
lh_layer(preload USES base wire SOURCES ${logic})

set(sources ${logic} ../core/base/clock.c ../core/wire/timers.c record/settings.c
    intercept/objects.c intercept/poll.c intercept/post.c intercept/post_ex.c
    boost/answer.c boost/batch.c boost/cq.c boost/cq_ex.c boost/doorbell.c boost/lanes.c boost/link.c boost/qp.c
    boost/real.c boost/regions.c boost/search.c boost/send.c boost/sender.c boost/service.c boost/store.c)

# A sanitizer calls dlsym() before it is ready, so what stands in for that never has one.
set(early intercept/exports.c intercept/lookup.c)
set_source_files_properties(${early} PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

function(lh_preloaded_library name)
    add_library(${name} MODULE ${sources} ${early})
    lh_configure(${name})
    target_include_directories(${name} PRIVATE
        $<TARGET_PROPERTY:lh_preload,INTERFACE_INCLUDE_DIRECTORIES> ${verbs_INCLUDE_DIRS})
    # -O2 in every build: dlsym() and dlvsym() in exports.c must end in tail calls.
    target_compile_options(${name} PRIVATE -O2 -fvisibility=hidden)
    set(exports ${CMAKE_CURRENT_SOURCE_DIR}/intercept/exports.map)
    target_link_options(${name} PRIVATE LINKER:--version-script=${exports},-z,defs,-Bsymbolic)
    target_link_libraries(${name} PRIVATE Threads::Threads PkgConfig::sodium m ${CMAKE_DL_LIBS})
    set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} LINK_DEPENDS ${exports})
endfunction()

# The library is loaded into programs that have no sanitizer, so it compiles all that it needs without one.
set(build_sanitizers "${LH_SANITIZERS}")
set(LH_SANITIZERS "")
lh_preloaded_library(longhaul-preload)
# The hooks are cheap only with the recorder inlined into them. Clang would need a linker plug-in for that,
# and clang-tidy, which reads the commands of the build with sanitizers, rejects GCC's flags for it.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT build_sanitizers)
    set_target_properties(longhaul-preload PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()

foreach(LH_SANITIZERS IN LISTS LH_LAB_SANITIZERS)
    lh_preloaded_library(longhaul-preload-${LH_SANITIZERS})
endforeach()

# tools/watch/library.c looks for it here, from the program's own folder.
install(TARGETS longhaul-preload LIBRARY DESTINATION ${CMAKE_INSTALL_BINDIR}/../lib/longhaul)
