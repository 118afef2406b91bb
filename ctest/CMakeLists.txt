set(CMAKE_C_STANDARD 11)
add_compile_options(-Wall -Wextra -Werror -O2 -g)
add_compile_definitions(_GNU_SOURCE CL_TARGET_OPENCL_VERSION=300
    CL_USE_DEPRECATED_OPENCL_1_1_APIS CL_USE_DEPRECATED_OPENCL_1_2_APIS)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
include_directories(support "${CLPMU_ROOT}/include")

find_package(OpenCL REQUIRED)
find_package(Threads REQUIRED)
include(Harness.cmake)

add_library(check STATIC support/check.c support/host.c)
target_link_libraries(check PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
add_library(rig STATIC support/rig.c)
target_link_libraries(rig PUBLIC check OpenCL::OpenCL)

add_subdirectory(examples)
add_subdirectory(programs)
add_subdirectory(opencl)
add_subdirectory(command)
add_subdirectory(nvidia)
add_subdirectory(bench)
