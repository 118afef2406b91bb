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

add_program(open_events open_events.c clpmu::clpmu)
add_program(cpu_descriptors descriptors.c sampling)
add_cases(cpu_descriptors)
add_program(cpu_budget budget.c sampling clpmu::clpmu rig)
add_cases(cpu_budget RUNTIME pocl ENVIRONMENT POCL_MAX_PTHREAD_COUNT=8 POCL_CPU_MAX_CU_COUNT=8)

# The injector takes every file of its working folder for clpmu's. Two workers keep the sweeps short.
add_program(cpu_faults faults.c sampling clpmu::clpmu rig)
target_include_directories(cpu_faults PRIVATE ../stand_ins)
add_cases(cpu_faults RUNTIME pocl ENVIRONMENT POCL_MAX_PTHREAD_COUNT=2 POCL_CPU_MAX_CU_COUNT=2
    UNDER $<TARGET_FILE:inject>)
add_program(native_hosts native_hosts.c sampling)

find_path(CLPMU_PFM_INCLUDE perfmon/pfmlib_perf_event.h)
if(CLPMU_PFM_INCLUDE)
    add_ignored_rust_test(cpu_libpfm.layouts layouts_are_libpfms "${CLPMU_PFM_INCLUDE}/perfmon")
else()
    add_skipped_test(cpu_libpfm.layouts "install libpfm4-dev")
endif()

find_library(CLPMU_PAPI papi)
if(CLPMU_PAPI AND CLPMU_PFM_INCLUDE)
    add_program(bench_sampler_cost sampler_cost.c sampling timing "${CLPMU_PAPI}")
    target_include_directories(bench_sampler_cost PRIVATE ../bench)
endif()
