add_program(hsa_tables tables.c clpmu::clpmu check)
add_cases(hsa_tables)
add_python_tests()

find_library(CLPMU_HSA_RUNTIME hsa-runtime64)
find_path(CLPMU_HSA_INCLUDE hsa_api_trace.h PATH_SUFFIXES hsa)
find_path(CLPMU_HSAKMT_INCLUDE hsakmt.h)
if(NOT (CLPMU_HSA_RUNTIME AND CLPMU_HSA_INCLUDE AND CLPMU_HSAKMT_INCLUDE))
    add_test(NAME hsa_simulated_gpu COMMAND sh -c "echo install libhsa-runtime-dev and libhsakmt-dev; exit 77")
    set_tests_properties(hsa_simulated_gpu PROPERTIES SKIP_RETURN_CODE 77)
    return()
endif()

# Each stand-in has a folder of its own, so that a test can leave it out.
set(simulated "${PROJECT_BINARY_DIR}/simulated")
set(driver_sources chip.c commands.c constant_calls.c counters.c memory.c queues.c topology.c traces.c)
list(TRANSFORM driver_sources PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/simulated/")
add_library(simulated_driver SHARED ${driver_sources})
target_link_libraries(simulated_driver PRIVATE Threads::Threads)
target_link_options(simulated_driver PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/simulated/hsakmt.map")
set_target_properties(simulated_driver PROPERTIES
    OUTPUT_NAME hsakmt SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${simulated}/driver")
add_library(simulated_aqlprofile SHARED simulated/aqlprofile.c simulated/chip.c)
target_link_options(simulated_aqlprofile PRIVATE LINKER:-Bsymbolic)
set_target_properties(simulated_aqlprofile PROPERTIES
    OUTPUT_NAME hsa-amd-aqlprofile64 LIBRARY_OUTPUT_DIRECTORY "${simulated}/aqlprofile")

add_library(faulty_runtime SHARED simulated/faulty_runtime.cpp simulated/fault.c)
add_library(batching_runtime SHARED simulated/batching_runtime.cpp)
# Only its name matters.
add_library(amdocl64 SHARED simulated/fault.c)
foreach(library faulty_runtime batching_runtime amdocl64)
    target_include_directories(${library} SYSTEM PRIVATE "${CLPMU_HSA_INCLUDE}")
    target_link_libraries(${library} PRIVATE "${CLPMU_HSA_RUNTIME}" ${CMAKE_DL_LIBS})
    set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${simulated}/${library}")
endforeach()

add_library(card STATIC card.c)
target_include_directories(card PUBLIC .)
target_link_libraries(card PUBLIC check "${CLPMU_HSA_RUNTIME}")
add_dependencies(card simulated_driver simulated_aqlprofile)
add_library(roccounters STATIC shim/roccounters.cpp)

add_program(hsa_program program.c card)
add_dependencies(hsa_program batching_runtime amdocl64)
add_program(hsa_faulty_program program.c card faulty_runtime)
add_program(hsa_faulty_host faulty_host.c clpmu::clpmu card faulty_runtime)
add_program(hsa_traps traps.c card)
add_program(hsa_counters counters.c clpmu::clpmu card)
add_program(hsa_trace trace.c clpmu::clpmu card)
add_program(hsa_any_card any_card.c clpmu::clpmu card)
add_program(hsa_shim shim/virtual_gpu.cpp roccounters clpmu::clpmu card)
add_program(bench_hsa_window_cost window_cost.c clpmu::clpmu timing card)
target_include_directories(bench_hsa_window_cost PRIVATE ../bench)
foreach(program hsa_traps hsa_counters hsa_trace hsa_any_card hsa_shim)
    add_cases(${program} ENVIRONMENT "LD_LIBRARY_PATH=${simulated}/driver:${simulated}/aqlprofile")
endforeach()

add_test(NAME hsa_layouts WORKING_DIRECTORY "${CLPMU_ROOT}"
    COMMAND "${CLPMU_CARGO}" test --locked --target-dir "${CLPMU_TARGET_DIR}" --lib -- --ignored hsa_layouts)
set_tests_properties(hsa_layouts PROPERTIES
    ENVIRONMENT "CLPMU_TEST_INCLUDE=${CLPMU_HSA_INCLUDE}" PASS_REGULAR_EXPRESSION "ok\\. 1 passed")

add_subdirectory(power)
add_subdirectory(rocm)
