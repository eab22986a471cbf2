# CPack runs this on the installed files, before it packs them.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)

file(GLOB pages ${share}/man/man1/*.1)
execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)

if(CPACK_GENERATOR STREQUAL DEB)
    file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
endif()
