# The harnesses, built once more with AddressSanitizer.

# With much randomness in its address, a position-independent program can land where GCC 12's runtime has its heap.
set(asan_link_options -fsanitize=address -no-pie)
include(CheckCSourceRuns)
set(CMAKE_REQUIRED_LINK_OPTIONS ${asan_link_options})
check_c_source_runs("int main(void) { return 0; }" CLPMU_ASAN_WORKS)
if(NOT CLPMU_ASAN_WORKS)
    add_skipped_test(asan "a program that is built with -fsanitize=address does not run here")
    return()
endif()

add_library(asan_waiver OBJECT waiver.c)

# Makes TARGET_asan of a program or a static library, and of the static libraries that it links.
function(add_sanitized_copy target)
    set(copy ${target}_asan)
    if(TARGET ${copy})
        return()
    endif()
    foreach(property TYPE SOURCES SOURCE_DIR LINK_LIBRARIES MANUALLY_ADDED_DEPENDENCIES)
        get_property(${property} TARGET ${target} PROPERTY ${property})
    endforeach()
    file(RELATIVE_PATH folder "${CMAKE_CURRENT_SOURCE_DIR}" "${SOURCE_DIR}")
    list(TRANSFORM SOURCES PREPEND "./${folder}/" REGEX "^[^/]")
    if(TYPE STREQUAL EXECUTABLE)
        add_executable(${copy} ${SOURCES})
        target_link_libraries(${copy} PUBLIC asan_waiver)
        target_link_options(${copy} PRIVATE ${asan_link_options} LINKER:--wrap=check_near)
    else()
        add_library(${copy} STATIC ${SOURCES})
    endif()
    target_compile_options(${copy} PRIVATE -fsanitize=address -fno-omit-frame-pointer -fPIC -O0)
    foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_FEATURES)
        set_property(TARGET ${copy} PROPERTY ${property} "$<TARGET_PROPERTY:${target},${property}>")
    endforeach()
    foreach(library IN LISTS LINK_LIBRARIES)
        if(TARGET ${library})
            get_target_property(type ${library} TYPE)
            if(type STREQUAL STATIC_LIBRARY)
                add_sanitized_copy(${library})
                string(APPEND library _asan)
            endif()
        endif()
        target_link_libraries(${copy} PUBLIC ${library})
    endforeach()
    add_dependencies(${copy} clpmu_cargo ${MANUALLY_ADDED_DEPENDENCIES})
endfunction()

set(asan "${CMAKE_CURRENT_SOURCE_DIR}/asan")
add_test(NAME asan.build_library CONFIGURATIONS asan
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/asan_library" "${CLPMU_TARGET_DIR}/asan")
set_tests_properties(asan.build_library PROPERTIES FIXTURES_SETUP asan_library TIMEOUT 1800)

# add_asan(PROGRAM [NEVER_RELEASES] [INTERPOSED] [OPTION OF add_cases...]): each case runs on the library as it is shipped,
# and with `ctest -C asan` also on an instrumented one. NEVER_RELEASES is as for add_memcheck. INTERPOSED preloads the library.
function(add_asan program)
    cmake_parse_arguments(PARSE_ARGV 1 option "NEVER_RELEASES;INTERPOSED" "" "")
    if(NOT TARGET ${program})
        return()
    endif()
    add_sanitized_copy(${program})
    set(variables "")
    if(option_NEVER_RELEASES)
        list(APPEND variables LSAN_OPTIONS=detect_leaks=0)
    endif()
    if(option_INTERPOSED)
        list(APPEND variables LD_PRELOAD=libclpmu.so.0 CLPMU_EVENTS=page-faults)
    endif()
    add_cases(${program}_asan ${option_UNPARSED_ARGUMENTS} UNDER "${asan}" "${CLPMU_TARGET_DIR}/release" ${variables})
    add_cases(${program}_asan AS instrumented ${option_UNPARSED_ARGUMENTS} ON_REQUEST asan TIMEOUT 600
        UNDER "${asan}" "${CLPMU_TARGET_DIR}/asan/debug" ${variables})
endfunction()

add_sanitized_copy(memory_mistakes)
# test_asan.py has the mistakes that show with the shipped library too.
add_test(NAME asan.instrumented.sees_the_librarys_own_accesses CONFIGURATIONS asan
    COMMAND "${asan}" "${CLPMU_TARGET_DIR}/asan/debug" $<TARGET_FILE:memory_mistakes_asan> use_after_release)
set_tests_properties(asan.instrumented.sees_the_librarys_own_accesses PROPERTIES
    PASS_REGULAR_EXPRESSION "AddressSanitizer: heap-use-after-free")

foreach(program call_order hsa_pmu hsa_tables)
    add_asan(${program})
endforeach()
# The two that are left out run only in the guest.
foreach(program cpu_sampler cpu_events cpu_refusals cpu_descriptors)
    add_asan(${program} NEVER_RELEASES EXCEPT "^without_libpfm|^paranoia_that")
endforeach()
foreach(program native_api opencl_tour)
    add_asan(${program} RUNTIME pocl)
endforeach()
foreach(program routes_linked counter_errors counter_windows counter_misuse counter_model trace_routes_linked trace_errors bridge)
    add_asan(${program} RUNTIME pocl NEVER_RELEASES)
endforeach()
add_asan(passthrough_linked RUNTIME amd NEVER_RELEASES)
# Listing the devices would load every OpenCL driver of the machine, with its leaks.
add_asan(hsa_counters RUNTIME none ${on_simulated_gpu})
foreach(program hsa_pmus hsa_any_card hsa_shim)
    add_asan(${program} ${on_simulated_gpu})
endforeach()
add_asan(hsa_trace ${on_simulated_gpu} EXCEPT keeps_its_buffer)
add_asan(hsa_trace ${on_simulated_gpu} NEVER_RELEASES ONLY keeps_its_buffer)
foreach(program launches activities phases)
    add_asan(${program} RUNTIME pocl NEVER_RELEASES INTERPOSED)
endforeach()

# These are slow.
set(on_request RUNTIME pocl NEVER_RELEASES ON_REQUEST asan)
add_asan(cpu_budget ${on_request})
add_asan(waits ${on_request} INTERPOSED)
add_asan(other_work ${on_request} INTERPOSED EXCEPT "^second_device|_extension")
# The others need the scope `workers`, and the sanitizer hides which library started a thread.
add_asan(trace_samples ${on_request} ONLY "^pause_|^truncation_|^a_long_trace")

get_property(instrumented DIRECTORY PROPERTY TESTS)
list(FILTER instrumented INCLUDE REGEX "\\.instrumented\\.")
set_tests_properties(${instrumented} PROPERTIES FIXTURES_REQUIRED asan_library)
