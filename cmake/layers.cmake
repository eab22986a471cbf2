# Gives a target the project's language level, warnings and sanitizers.
function(lh_configure target)
    set_target_properties(${target} PROPERTIES C_STANDARD 17 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF)
    target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
    target_compile_options(${target} PRIVATE
        -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla -Wcast-qual -Wwrite-strings
        -Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers
        $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
        $<$<BOOL:${LH_WERROR}>:-Werror>)
    if(LH_SANITIZERS)
        set(sanitizers -fsanitize=${LH_SANITIZERS} -fno-sanitize-recover=all)
        target_compile_options(${target} PRIVATE ${sanitizers} -fno-omit-frame-pointer)
        target_link_options(${target} PRIVATE ${sanitizers})
    endif()
endfunction()

# lh_layer(NAME USES layer... LIBRARIES library... SOURCES file...) makes the current folder the library lh_NAME.
# Its include path is a tree that holds a link to this folder alone, so a layer that includes a header from a layer
# that it does not use fails to compile.
function(lh_layer name)
    cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LIBRARIES;SOURCES")
    add_library(lh_${name} STATIC ${layer_SOURCES})
    lh_configure(lh_${name})

    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
    set(tree ${PROJECT_BINARY_DIR}/include/${name})
    cmake_path(GET folder PARENT_PATH parent)
    file(MAKE_DIRECTORY ${tree}/${parent})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${tree}/${folder} SYMBOLIC)
    target_include_directories(lh_${name} PUBLIC ${tree})

    list(TRANSFORM layer_USES PREPEND lh_)
    target_link_libraries(lh_${name} PUBLIC ${layer_USES} m PRIVATE ${layer_LIBRARIES})
endfunction()
