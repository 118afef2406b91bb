find_library(CLPMU_HSA_RUNTIME hsa-runtime64)
find_path(CLPMU_HSA_INCLUDE hsa_api_trace.h PATH_SUFFIXES hsa)
find_path(CLPMU_HSAKMT_INCLUDE hsakmt.h)
if(NOT (CLPMU_HSA_RUNTIME AND CLPMU_HSA_INCLUDE AND CLPMU_HSAKMT_INCLUDE))
    return()
endif()

# Each stand-in has a folder of its own, so that a test can leave it out.
set(driver_sources chip.c commands.c constant_calls.c counters.c memory.c queues.c topology.c traces.c)
add_library(simulated_driver SHARED ${driver_sources})
target_link_libraries(simulated_driver PRIVATE Threads::Threads)
target_link_options(simulated_driver PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hsakmt.map")
set_target_properties(simulated_driver PROPERTIES
    OUTPUT_NAME hsakmt SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${SIMULATED_DIR}/driver")
add_library(simulated_aqlprofile SHARED aqlprofile.c chip.c)
target_link_options(simulated_aqlprofile PRIVATE LINKER:-Bsymbolic)
set_target_properties(simulated_aqlprofile PROPERTIES
    OUTPUT_NAME hsa-amd-aqlprofile64 LIBRARY_OUTPUT_DIRECTORY "${SIMULATED_DIR}/aqlprofile")

# add_stand_in(NAME SHARED|MODULE SOURCE...)
function(add_stand_in name)
    add_library(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
    set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${SIMULATED_DIR}/${name}")
endfunction()

add_stand_in(pci_devices SHARED pci_devices.c)
add_stand_in(faulty_runtime SHARED faulty_runtime.cpp fault.c)
add_stand_in(batching_runtime SHARED batching_runtime.cpp)
foreach(library faulty_runtime batching_runtime)
    target_include_directories(${library} SYSTEM PRIVATE "${CLPMU_HSA_INCLUDE}")
    target_link_libraries(${library} PRIVATE "${CLPMU_HSA_RUNTIME}")
endforeach()

# The rest go under ROCm 6.3's own HSA runtime.
if(NOT EXISTS "${ROCM_DIR}/lib/libamdhip64.so")
    return()
endif()
set(rocm_runtime "${ROCM_DIR}/lib/libhsa-runtime64.so")

add_stand_in(preloaded_driver SHARED ${driver_sources} later_calls.c redirect.c)
target_include_directories(preloaded_driver SYSTEM PRIVATE "${ROCM_DIR}/include/hsakmt" "${ROCM_DIR}/include/libdrm")
target_compile_definitions(preloaded_driver PRIVATE KNOWS_DIES)
target_link_libraries(preloaded_driver PRIVATE "${rocm_runtime}" Threads::Threads)

add_stand_in(descriptor_runtime SHARED descriptor_runtime.cpp)
target_include_directories(descriptor_runtime SYSTEM PRIVATE "${ROCM_DIR}/include/hsa")
target_link_libraries(descriptor_runtime PRIVATE "${rocm_runtime}")

# The stand-in for AMD's OpenCL runtime, which here also dispatches each launch on the simulated GPU.
add_stand_in(amdocl64 MODULE ../opencl/amd_runtime.c fault.c ../../hsa/card.c ../../support/check.c)
target_include_directories(amdocl64 PRIVATE . ../../hsa)
target_compile_definitions(amdocl64 PRIVATE POCL_LIBRARY="${CLPMU_DRIVER_pocl}" OVER_HSA)
target_link_libraries(amdocl64 PRIVATE "${rocm_runtime}")
target_link_options(amdocl64 PRIVATE LINKER:-Bsymbolic)
