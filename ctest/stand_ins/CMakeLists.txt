# Everything that poses as hardware, a driver or a vendor's library.

# add_module(NAME SOURCE): a library that tests load from bin/.
function(add_module name source)
    add_library(${name} MODULE ${source})
    set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
endfunction()

add_program(inject inject.c)
add_module(hollow_library hollow_library.c)

# It has libclpmu's name, and only one of its functions.
add_library(older_release SHARED older_release.c)
set_target_properties(older_release PROPERTIES OUTPUT_NAME clpmu SOVERSION 0)

add_module(faulty_layer opencl/faulty_layer.c)
add_module(posing_layer opencl/posing_layer.c)
add_module(meddling_driver opencl/meddling_driver.c)
target_link_options(meddling_driver PRIVATE -Wl,-z,nodelete)

add_library(amd_stand_in MODULE opencl/amd_runtime.c amd_gpu/fault.c)
target_include_directories(amd_stand_in PRIVATE amd_gpu)
target_compile_definitions(amd_stand_in PRIVATE POCL_LIBRARY="${CLPMU_DRIVER_pocl}")
target_link_libraries(amd_stand_in PRIVATE ${CMAKE_DL_LIBS})
# The file has the name that ROCm gives its own.
file(GENERATE OUTPUT "${RUNTIMES_DIR}/amd/amdocl64.icd"
    CONTENT "$<IF:$<BOOL:${CLPMU_DRIVER_pocl}>,$<TARGET_FILE:amd_stand_in>,NOTFOUND>\n")

add_subdirectory(amd_gpu)
add_subdirectory(nvidia_gpu)
