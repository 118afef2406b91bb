# ROCm 6.3's own HSA and HIP runtimes, which ctest/setup takes from conda-forge, over the simulated GPU.
set(rocm "${PROJECT_BINARY_DIR}/rocm")
if(NOT EXISTS "${rocm}/lib/libamdhip64.so")
    return()
endif()

add_library(preloaded_driver SHARED ${driver_sources} ../simulated/later_calls.c ../simulated/redirect.c)
target_include_directories(preloaded_driver SYSTEM PRIVATE "${rocm}/include/hsakmt" "${rocm}/include/libdrm")
target_compile_definitions(preloaded_driver PRIVATE KNOWS_DIES)
target_link_libraries(preloaded_driver PRIVATE "${rocm}/lib/libhsa-runtime64.so" Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(preloaded_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${simulated}/preloaded_driver")

add_library(descriptor_runtime SHARED ../simulated/descriptor_runtime.cpp)
target_include_directories(descriptor_runtime SYSTEM PRIVATE "${rocm}/include/hsa")
target_link_libraries(descriptor_runtime PRIVATE "${rocm}/lib/libhsa-runtime64.so")
set_target_properties(descriptor_runtime PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${simulated}/descriptor_runtime")

# The stand-in for AMD's OpenCL runtime, which also dispatches each launch on the simulated GPU.
add_library(amdocl64 MODULE ../../trace/amd/stand_in.c ../simulated/fault.c ../card.c ../../support/check.c)
target_include_directories(amdocl64 PRIVATE .. ../simulated)
target_compile_definitions(amdocl64 PRIVATE POCL_LIBRARY="${CLPMU_DRIVER_pocl}" OVER_HSA)
target_link_libraries(amdocl64 PRIVATE "${rocm}/lib/libhsa-runtime64.so" ${CMAKE_DL_LIBS})
target_link_options(amdocl64 PRIVATE LINKER:-Bsymbolic)
set_target_properties(amdocl64 PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${simulated}/amdocl64")

add_program(rocm_opencl_program opencl_program.c rig)
add_program(hip_program hip_program.c rig "${rocm}/lib/libamdhip64.so" "${rocm}/lib/libhiprtc.so")
target_link_options(hip_program PRIVATE LINKER:--allow-shlib-undefined)
