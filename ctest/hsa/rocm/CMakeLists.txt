# ROCm 6.3's own HSA and HIP runtimes, which ctest/setup takes from conda-forge, over the simulated GPU.
add_python_tests()
set(rocm "${PROJECT_BINARY_DIR}/rocm")
if(NOT EXISTS "${rocm}/lib/libamdhip64.so")
    return()
endif()

add_library(preloaded_driver SHARED ${driver_sources} ../simulated/later_calls.c ../simulated/redirect.c)
target_include_directories(preloaded_driver SYSTEM PRIVATE "${rocm}/include/hsakmt" "${rocm}/include/libdrm")
target_compile_definitions(preloaded_driver PRIVATE KNOWS_DIES)
target_link_libraries(preloaded_driver PRIVATE "${rocm}/lib/libhsa-runtime64.so" Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(preloaded_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${simulated}/preloaded_driver")
