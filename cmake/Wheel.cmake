# What the wheel of python/ holds. The install prefix is the package's folder.

set_target_properties(clpmu_embed PROPERTIES EXCLUDE_FROM_ALL OFF)

# The command goes on PATH as it is. A Python script in front of it would change the signal dispositions and the
# environment that the measured program inherits.
install(PROGRAMS "${CLPMU_COMMAND}" DESTINATION "${SKBUILD_SCRIPTS_DIR}")

set(CMAKE_INSTALL_LIBDIR lib)
set(library_file libclpmu.so.0)
set(embed_file libclpmu-embed.so.0)
install(FILES "${CLPMU_LIBRARY}" DESTINATION lib RENAME ${library_file})
install(FILES "$<TARGET_FILE:clpmu_embed>" DESTINATION lib RENAME ${embed_file})
# A wheel has no symbolic links, so linker scripts stand in for them.
foreach(name libclpmu.so libclpmu-embed.so)
    file(WRITE "${PROJECT_BINARY_DIR}/made/${name}" "INPUT(${name}.0)\n")
    install(FILES "${PROJECT_BINARY_DIR}/made/${name}" DESTINATION lib)
endforeach()

include(Development.cmake)
