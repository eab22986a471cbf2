# lh_embed(TARGET SYMBOL FILE) compiles FILE, which is relative to the current folder, into TARGET as
#     const char SYMBOL[];        its bytes, then a NUL
#     const size_t SYMBOL_bytes;  their number, without the NUL
# The code that uses them declares them. The build runs this same file as a script to write their source.
if(CMAKE_SCRIPT_MODE_FILE)
    file(READ ${input} hex HEX)
    string(REGEX REPLACE "(................................)" "\\1\n" hex "${hex}")
    string(REGEX REPLACE "([0-9a-f][0-9a-f])" "'\\\\x\\1'," characters "${hex}")
    file(WRITE ${output} "#include <stddef.h>\n"
                         "const char ${symbol}[] = {\n${characters}0};\n"
                         "const size_t ${symbol}_bytes = sizeof ${symbol} - 1;\n")
    return()
endif()

function(lh_embed target symbol file)
    cmake_path(ABSOLUTE_PATH file)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
    add_custom_command(OUTPUT ${output}
        COMMAND ${CMAKE_COMMAND} -Dinput=${file} -Dsymbol=${symbol} -Doutput=${output}
                -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
        DEPENDS ${file} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
        VERBATIM)
    # A rule is seen only by targets of its own folder, and TARGET may be of another.
    add_custom_target(${symbol} DEPENDS ${output})
    add_dependencies(${target} ${symbol})
    target_sources(${target} PRIVATE ${output})
endfunction()
