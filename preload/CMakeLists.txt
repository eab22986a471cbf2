# What can run without verbs is a layer, for the unit tests and for the program, which reads the records.
set(logic record/recorder.c record/shared.c intercept/table.c stripe/plan.c stripe/stripe.c stripe/throttle.c)
lh_layer(preload USES base wire SOURCES ${logic})

# The library is loaded into programs that have no sanitizer, so it compiles all that it needs without one.
set(LH_SANITIZERS "")
add_library(longhaul-preload MODULE ${logic} ${PROJECT_SOURCE_DIR}/core/base/clock.c
    intercept/exports.c intercept/lookup.c intercept/objects.c intercept/poll.c intercept/post.c intercept/post_ex.c
    record/settings.c)
lh_configure(longhaul-preload)
target_include_directories(longhaul-preload PRIVATE
    $<TARGET_PROPERTY:lh_preload,INTERFACE_INCLUDE_DIRECTORIES> ${verbs_INCLUDE_DIRS})
# -O2 in every build: dlsym() and dlvsym() in exports.c must end in tail calls.
target_compile_options(longhaul-preload PRIVATE -O2 -fvisibility=hidden)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/intercept/exports.map)
target_link_options(longhaul-preload PRIVATE LINKER:--version-script=${exports},-z,defs,-Bsymbolic)
target_link_libraries(longhaul-preload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# The hooks are cheap only with the recorder inlined into them. Clang would need a linker plug-in for that.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    set_target_properties(longhaul-preload PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()
set_target_properties(longhaul-preload PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} LINK_DEPENDS ${exports})

# tools/watch/library.c looks for it here, from the program's own folder.
install(TARGETS longhaul-preload LIBRARY DESTINATION ${CMAKE_INSTALL_BINDIR}/../lib/longhaul)
