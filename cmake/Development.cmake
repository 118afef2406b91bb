# What a program is built against, besides the libraries: the headers, and the files for pkg-config and CMake.
# `library_file` and `embed_file` are the installed libraries' names.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Every path is relative, so that the installed tree can be moved.
set(made "${PROJECT_BINARY_DIR}/made")
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/clpmu")
file(RELATIVE_PATH pc_to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(clpmu.pc.in "${made}/clpmu.pc" @ONLY)
configure_file(clpmu-embed.pc.in "${made}/clpmu-embed.pc" @ONLY)
configure_package_config_file(clpmuConfig.cmake.in "${made}/clpmuConfig.cmake"
    INSTALL_DESTINATION "${package_dir}" PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_DATADIR)
write_basic_package_version_file("${made}/clpmuConfigVersion.cmake" COMPATIBILITY SameMajorVersion)

install(DIRECTORY "${CLPMU_ROOT}/include/" TYPE INCLUDE)
install(FILES "${made}/clpmu.pc" "${made}/clpmu-embed.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(FILES "${made}/clpmuConfig.cmake" "${made}/clpmuConfigVersion.cmake" DESTINATION "${package_dir}")
install(DIRECTORY "${CLPMU_ROOT}/src/rocclr" DESTINATION "${CMAKE_INSTALL_DATADIR}/clpmu")
