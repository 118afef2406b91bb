add_library(sampling STATIC sampling.c)
target_link_libraries(sampling PUBLIC check clpmu::clpmu)

# Each case runs twice: here, and in the guest, which boots once for all of them.
set(guest "${CMAKE_CURRENT_SOURCE_DIR}/guest")
add_test(NAME cpu_guest.boot COMMAND "${guest}" --boot)
set_tests_properties(cpu_guest.boot PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 2400 FIXTURES_SETUP guest)
foreach(program sampler hardware events refusals)
    add_program(cpu_${program} ${program}.c sampling)
    add_cases(cpu_${program})
    add_cases(cpu_${program} AS guest UNDER "${guest}" --verdict)
endforeach()
get_property(in_guest DIRECTORY PROPERTY TESTS)
list(FILTER in_guest INCLUDE REGEX "\\.guest\\.")
set_tests_properties(${in_guest} PROPERTIES FIXTURES_REQUIRED guest)

add_program(cpu_descriptors descriptors.c sampling)
add_cases(cpu_descriptors)
add_program(cpu_budget budget.c sampling clpmu::clpmu rig)
add_cases(cpu_budget RUNTIME pocl ENVIRONMENT POCL_MAX_PTHREAD_COUNT=8 POCL_CPU_MAX_CU_COUNT=8)

# The injector takes every file of its working folder for clpmu's. Two workers keep the sweeps short.
add_program(inject inject.c)
add_program(cpu_faults faults.c sampling clpmu::clpmu rig)
add_cases(cpu_faults RUNTIME pocl ENVIRONMENT POCL_MAX_PTHREAD_COUNT=2 POCL_CPU_MAX_CU_COUNT=2
    UNDER $<TARGET_FILE:inject>)
add_program(native_hosts native_hosts.c sampling)
add_library(hollow_library MODULE hollow_library.c)
set_target_properties(hollow_library PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

find_path(CLPMU_PFM_INCLUDE perfmon/pfmlib_perf_event.h)
add_test(NAME cpu_libpfm.layouts WORKING_DIRECTORY "${CLPMU_ROOT}"
    COMMAND "${CLPMU_CARGO}" test --locked --lib -- --ignored layouts_are_libpfms)
set_tests_properties(cpu_libpfm.layouts PROPERTIES ENVIRONMENT "CLPMU_TEST_INCLUDE=${CLPMU_PFM_INCLUDE}/perfmon"
    PASS_REGULAR_EXPRESSION "1 passed")
if(NOT CLPMU_PFM_INCLUDE)
    set_tests_properties(cpu_libpfm.layouts PROPERTIES DISABLED TRUE)
endif()

find_library(CLPMU_PAPI papi)
if(CLPMU_PAPI AND CLPMU_PFM_INCLUDE)
    add_program(bench_sampler_cost sampler_cost.c sampling timing "${CLPMU_PAPI}")
    target_include_directories(bench_sampler_cost PRIVATE ../bench)
endif()
