# Sorts the tests by their names: what hardware they need, which are quick, and which must have the machine to themselves.

# Each list is of regular expressions for the start of a name.
set(LABELS nvidia amd pmu quick alone)
set(TESTS_nvidia [[gpu\.]] [[gpu_(api|misuse|native|hosts|twins|explain|wheel)\.]])
set(TESTS_amd [[amd_gpu\.]])
set(TESTS_pmu [[cpu_hardware\.[a-z0-9_]+$]])

# A sample of each part of the product, for about two minutes on two cores.
set(TESTS_quick
    [[(routes|counter_(errors|windows|misuse|model)|trace_(routes|errors)|bridge|passthrough[._])[a-z_.]*(pocl|amd)\.]]
    [[(routes_linked|counter_windows)\.]]
    [[(native_api|hsa_pmu|call_order|cpu_(sampler|events|refusals|descriptors|budget|owner)|gpu_owner|icd_client)\.(pocl\.)?[a-z0-9_]+$]]
    [[hsa_(tables|traps|counters|pmus|trace|any_card|shim)\.[a-z0-9_]+$]]
    [[(choosing|diff|recordings|table|list_and_check|notices|phases|exact|rules|pages|embed|replay)\.]]
    [[(hsa_command|power_level|triggered)\.]]
    [[(native_api|opencl_tour)_asan\.]] [[(formulas|habits|rocprof_files)\.]]
    [[python_count\.(a_queue_of_debians|nested_blocks)]])

# What these compare depends on time: samples, idle workers, or how long a thread was kept waiting.
set(TESTS_alone [[cpu_findings\.]] [[cpu_lines\.]] [[trace_samples(_asan)?\.]] [[walks\.tune_a_kernel]]
    [[likwid\.a_formula_can_use_the_nominal_clock]])

set(CLPMU_TEST_REQUIRE "" CACHE STRING "Labels, with commas between them, whose tests fail if they cannot run; or all")
string(REPLACE "," ";" required_labels "${CLPMU_TEST_REQUIRE}")
foreach(label IN LISTS required_labels)
    if(NOT label MATCHES "^(nvidia|amd|pmu|all)$")
        message(FATAL_ERROR "CLPMU_TEST_REQUIRE has '${label}'; name nvidia, amd, pmu or all, with commas between them")
    endif()
endforeach()

# Gives the test NAME its labels, and the properties that follow from them.
function(label_test name)
    set(labels "")
    set(may_skip TRUE)
    foreach(label IN LISTS LABELS)
        foreach(pattern IN LISTS TESTS_${label})
            if(name MATCHES "^${pattern}" AND NOT label IN_LIST labels)
                list(APPEND labels ${label})
            endif()
        endforeach()
        if(label IN_LIST labels AND label IN_LIST required_labels)
            set(may_skip FALSE)
        endif()
    endforeach()
    set_tests_properties(${name} PROPERTIES LABELS "${labels}")
    if(may_skip AND NOT all IN_LIST required_labels)
        set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
    endif()
    if(alone IN_LIST labels)
        set_tests_properties(${name} PROPERTIES RUN_SERIAL TRUE)
    endif()
    # A GPU's counters see every process.
    if(nvidia IN_LIST labels OR amd IN_LIST labels)
        set_tests_properties(${name} PROPERTIES RESOURCE_LOCK gpu)
    endif()
endfunction()
