# lh_embed(TARGET SYMBOL FILE) compiles FILE, which is relative to the current folder, into TARGET as the string
# `const char SYMBOL[]`. The code that uses it declares it. The build runs this same file as a script to write its source.
if(CMAKE_SCRIPT_MODE_FILE)
    file(READ ${input} hex HEX)
    string(REGEX REPLACE "(................................)" "\\1\n" hex "${hex}")
    string(REGEX REPLACE "([0-9a-f][0-9a-f])" "'\\\\x\\1'," characters "${hex}")
    file(WRITE ${output} "const char ${symbol}[] = {\n${characters}0};\n")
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
