# Helpers that turn C cases and Python functions into CTest tests.

include(Labels.cmake)

# Each runtime gets a folder that names only its driver. One that is not installed gives skipped tests.
set(RUNTIMES_DIR "${PROJECT_BINARY_DIR}/runtimes")
function(add_runtime name)
    find_library(CLPMU_DRIVER_${name} NAMES ${ARGN})
    file(WRITE "${RUNTIMES_DIR}/${name}/driver.icd" "${CLPMU_DRIVER_${name}}\n")
endfunction()
add_runtime(pocl libpocl.so.2)
add_runtime(rusticl libRusticlOpenCL.so.1)
add_runtime(oclgrind liboclgrind-rt-icd.so PATHS /usr/lib/oclgrind)
add_runtime(pocl_current libpocl.so.2 PATHS "${PROJECT_BINARY_DIR}/pocl/lib" NO_DEFAULT_PATH)
add_runtime(intel libintelocl.so PATHS "${PROJECT_BINARY_DIR}/intel/lib/intel-ocl-cpu" NO_DEFAULT_PATH)
add_runtime(nvidia libnvidia-opencl.so.1)
set(CPU_RUNTIMES pocl rusticl oclgrind pocl_current intel)

# add_program(NAME SOURCE LIBRARY...)
function(add_program name source)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${ARGN})
    if(clpmu::clpmu IN_LIST ARGN OR clpmu::embed IN_LIST ARGN)
        target_compile_definitions(${name} PRIVATE LINKED)
    endif()
endfunction()

function(names_in source prefix result)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
    file(STRINGS "${source}" lines REGEX "^${prefix}")
    list(TRANSFORM lines REPLACE "^${prefix}([a-z0-9_]+).*" "\\1")
    set(${result} ${lines} PARENT_SCOPE)
endfunction()

# add_cases(PROGRAM [AS LABEL] [RUNTIME NAME] [ENVIRONMENT A=B...] [UNDER COMMAND...]): a test for each CASE.
# ONLY and EXCEPT choose cases by a regex. ON_REQUEST NAME runs them only with `ctest -C NAME`, but for ALWAYS REGEX.
function(add_cases program)
    cmake_parse_arguments(PARSE_ARGV 1 option "" "AS;RUNTIME;ONLY;EXCEPT;ON_REQUEST;ALWAYS;TIMEOUT" "ENVIRONMENT;UNDER")
    get_target_property(source ${program} SOURCES)
    get_target_property(folder ${program} SOURCE_DIR)
    names_in("${folder}/${source}" "CASE\\(" cases)
    if(option_ONLY)
        list(FILTER cases INCLUDE REGEX "${option_ONLY}")
    endif()
    if(option_EXCEPT)
        list(FILTER cases EXCLUDE REGEX "${option_EXCEPT}")
    endif()
    if(NOT cases)
        message(FATAL_ERROR "No CASE of ${source} is left to run")
    endif()
    if(option_ALWAYS)
        set(always ${cases})
        list(FILTER always INCLUDE REGEX "${option_ALWAYS}")
        if(NOT always)
            message(FATAL_ERROR "No CASE of ${source} matches ${option_ALWAYS}")
        endif()
    endif()
    if(NOT option_TIMEOUT)
        set(option_TIMEOUT 120)
    endif()
    if(option_RUNTIME)
        list(APPEND option_ENVIRONMENT "OCL_ICD_VENDORS=${RUNTIMES_DIR}/${option_RUNTIME}/" OCL_ICD_FILENAMES=
            RUSTICL_ENABLE=llvmpipe)
    endif()
    foreach(case IN LISTS cases)
        string(JOIN . name ${program} ${option_AS} ${option_RUNTIME} ${case})
        set(request ${option_ON_REQUEST})
        if(option_ALWAYS AND case MATCHES "${option_ALWAYS}")
            set(request)
        endif()
        add_test(NAME ${name} CONFIGURATIONS ${request} COMMAND ${option_UNDER} $<TARGET_FILE:${program}> ${case})
        set_tests_properties(${name} PROPERTIES TIMEOUT ${option_TIMEOUT} ENVIRONMENT "${option_ENVIRONMENT}")
        label_test(${name})
    endforeach()
endfunction()

# A test for each test function of the folder's test_*.py.
function(add_python_tests)
    file(GLOB sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/test_*.py")
    foreach(source IN LISTS sources)
        get_filename_component(module "${source}" NAME_WE)
        string(REPLACE "test_" "" module "${module}")
        names_in("${source}" "def test_" functions)
        foreach(function IN LISTS functions)
            add_test(NAME ${module}.${function}
                COMMAND "${PROJECT_BINARY_DIR}/venv/bin/python" -m pytest -q -rs "${source}::test_${function}")
            set_tests_properties(${module}.${function} PROPERTIES TIMEOUT 900
                ENVIRONMENT "CLPMU_TEST_BUILD=${PROJECT_BINARY_DIR};CLPMU_TEST_COMMAND=${CLPMU_COMMAND}")
            label_test(${module}.${function})
        endforeach()
    endforeach()
endfunction()

# The one ignored Rust test that FILTER matches, with a vendor's headers from INCLUDE. Cargo also succeeds when a
# filter matches nothing, so its output decides.
function(add_ignored_rust_test name filter include)
    add_test(NAME ${name} WORKING_DIRECTORY "${CLPMU_ROOT}"
        COMMAND "${CLPMU_CARGO}" test --locked --target-dir "${CLPMU_TARGET_DIR}" --lib -- --ignored ${filter})
    set_tests_properties(${name} PROPERTIES
        ENVIRONMENT "CLPMU_TEST_INCLUDE=${include}" PASS_REGULAR_EXPRESSION "ok\\. 1 passed")
    label_test(${name})
endfunction()

# Stands for tests that cannot be built here, and shows as skipped.
function(add_skipped_test name remedy)
    add_test(NAME ${name} COMMAND sh -c "echo '${remedy}'; exit 77")
    label_test(${name})
endfunction()
