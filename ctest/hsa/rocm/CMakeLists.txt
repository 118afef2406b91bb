# Programs for ROCm 6.3's own HSA and HIP runtimes, over the simulated GPU.
if(NOT TARGET preloaded_driver)
    return()
endif()

add_program(rocm_opencl_program opencl_program.c rig)
add_program(hip_program hip_program.c rig "${ROCM_DIR}/lib/libamdhip64.so" "${ROCM_DIR}/lib/libhiprtc.so")
target_link_options(hip_program PRIVATE LINKER:--allow-shlib-undefined)
