# The harnesses under Valgrind.

find_path(CLPMU_VALGRIND_INCLUDE valgrind/valgrind.h)
if(NOT CLPMU_VALGRIND_INCLUDE)
    add_skipped_test(memcheck "install valgrind")
    return()
endif()

add_library(memcheck_wrappers MODULE wrappers.c)
set_target_properties(memcheck_wrappers PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

# add_memcheck(PROGRAM [QUICK REGEX] [NEVER_RELEASES] [OPTION OF add_cases...]): the cases that match QUICK run always, and the
# others with `ctest -C memcheck`. NEVER_RELEASES is for a program that leaves samplers or OpenCL objects to its exit.
function(add_memcheck program)
    cmake_parse_arguments(PARSE_ARGV 1 option "NEVER_RELEASES" "QUICK" "")
    if(option_NEVER_RELEASES)
        set(leaks --leak-check=no)
    endif()
    if(NOT TARGET ${program})
        return()
    endif()
    add_cases(${program} AS memcheck ${option_UNPARSED_ARGUMENTS} ON_REQUEST memcheck ALWAYS "${option_QUICK}" TIMEOUT 1800
        UNDER env "LD_PRELOAD=$<TARGET_FILE:memcheck_wrappers>" "${CMAKE_CURRENT_SOURCE_DIR}/memcheck" ${leaks})
endfunction()

add_memcheck(call_order QUICK .)
add_memcheck(native_api RUNTIME pocl QUICK "^structures_|^the_log_")
add_memcheck(hsa_pmu QUICK "^counters_count")
# Valgrind replaces the allocator in which that case counts.
add_memcheck(cpu_sampler NEVER_RELEASES QUICK "^a_later_releases" EXCEPT allocates_nothing)
add_memcheck(cpu_events NEVER_RELEASES)
add_memcheck(opencl_tour RUNTIME pocl QUICK .)
foreach(program routes_linked counter_errors counter_windows counter_misuse counter_model trace_routes_linked trace_errors bridge)
    add_memcheck(${program} RUNTIME pocl NEVER_RELEASES)
endforeach()
add_memcheck(passthrough_linked RUNTIME amd NEVER_RELEASES)
add_memcheck(hsa_tables)
add_memcheck(hsa_counters ${on_simulated_gpu} QUICK "^samples_add_up|^buffers_outlive")
add_memcheck(hsa_trace ${on_simulated_gpu} QUICK "^every_engine" EXCEPT keeps_its_buffer)
# A trace that is released while it runs is left unfreed on purpose.
add_memcheck(hsa_trace ${on_simulated_gpu} NEVER_RELEASES ONLY keeps_its_buffer)
add_memcheck(hsa_shim ${on_simulated_gpu})
