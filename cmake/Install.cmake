# The command's documents, and everything that is installed or packaged.

include(GNUInstallDirs)

set_target_properties(clpmu_embed PROPERTIES EXCLUDE_FROM_ALL OFF)

set(made "${PROJECT_BINARY_DIR}/made")
add_custom_target(clpmu_documents ALL
    COMMAND "${CLPMU_COMMAND}" generate man "${made}/clpmu.1"
    COMMAND "${CLPMU_COMMAND}" generate bash "${made}/clpmu"
    COMMAND "${CLPMU_COMMAND}" generate zsh "${made}/_clpmu"
    COMMAND "${CLPMU_COMMAND}" generate fish "${made}/clpmu.fish"
    VERBATIM)
add_dependencies(clpmu_documents clpmu_cargo)

set(library_file libclpmu.so.${PROJECT_VERSION})
set(embed_file libclpmu-embed.so.${PROJECT_VERSION})
file(MAKE_DIRECTORY "${made}")
file(CREATE_LINK ${library_file} "${made}/libclpmu.so.0" SYMBOLIC)
file(CREATE_LINK libclpmu.so.0 "${made}/libclpmu.so" SYMBOLIC)

include(Development.cmake)

install(PROGRAMS "${CLPMU_COMMAND}" TYPE BIN)
install(FILES "${CLPMU_LIBRARY}" TYPE LIB RENAME ${library_file})
install(FILES "${made}/libclpmu.so.0" "${made}/libclpmu.so" "${static_library}" TYPE LIB)
install(TARGETS clpmu_embed)
install(FILES "${made}/clpmu.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES "${made}/clpmu" DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
install(FILES "${made}/_clpmu" DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/site-functions")
install(FILES "${made}/clpmu.fish" DESTINATION "${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d")
install(FILES "${CLPMU_ROOT}/README.md" "${CLPMU_ROOT}/LICENSE" TYPE DOC)
install(DIRECTORY "${CLPMU_ROOT}/docs" TYPE DOC)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Performance counters for each kernel of an OpenCL or HSA program")
set(CPACK_PACKAGE_CONTACT "The clpmu contributors")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ocl-icd-libopencl1, libpfm4")
file(WRITE "${made}/triggers" "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${made}/triggers")
include(CPack)
