# The man pages and the completions are written from the program's own tables of commands and options.
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
add_executable(lh_generate generate/main.c generate/manual.c generate/completion.c)
lh_configure(lh_generate)
lh_embed(lh_generate lh_completion_bash generate/completion.bash)
target_link_libraries(lh_generate PRIVATE lh_tools)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/longhaul.1 ${generated}/longhaul.bash ${generated}/_longhaul
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${generated}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
    COMMAND lh_generate ${generated}
    DEPENDS lh_generate
    VERBATIM)
add_custom_target(manual ALL DEPENDS ${generated}/longhaul.1)

install(TARGETS longhaul)
install(DIRECTORY ${generated}/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 FILES_MATCHING PATTERN *.1)
install(FILES ${generated}/longhaul.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME longhaul)
# Debian's zsh does not look in /usr/share/zsh/site-functions; stage.cmake moves the file for it.
install(FILES ${generated}/_longhaul DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES longhaul.service longhaul-nightly@.service longhaul-nightly@.timer DESTINATION lib/systemd/system)
install(FILES longhaul-alerts.yml TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/docs)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC OPTIONAL)

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_VENDOR "The longhaul project")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
string(JOIN "\n" CPACK_PACKAGE_DESCRIPTION
    "longhaul says what limits RDMA on a link with a long round trip, and which"
    "settings lift it. It predicts from a model of the path, measures and tunes"
    "over verbs, and analyzes packet captures.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/stage.cmake)
set(scripts ${CMAKE_CURRENT_SOURCE_DIR}/scripts)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ibverbs-providers) # libibverbs loads them, and sees no device without them
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "qemu-system-x86, busybox-static, cpio, kmod, iproute2, gcc, make, libelf1, xz-utils, openssh-client, perftest")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${scripts}/postinst ${scripts}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_RELEASE_DIST ON)
set(CPACK_PACKAGE_RELOCATABLE OFF)
set(CPACK_RPM_PACKAGE_GROUP Applications/Internet)
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_REQUIRES "jansson, libibverbs, libmnl, libpcap, librdmacm, libsodium, libzstd, zlib")
# CPack 3.25 takes rpm 4.18 for one without Suggests, so the tag goes in as text. The lab needs Debian, and is left out.
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none\nSuggests: openssh-clients, perftest")
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${scripts}/postinst)
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${scripts}/prerm)
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION # other packages own these
    /usr/lib/systemd /usr/lib/systemd/system /usr/share/man /usr/share/man/man1
    /usr/share/bash-completion /usr/share/bash-completion/completions /usr/share/zsh /usr/share/zsh/site-functions)

include(CPack)
