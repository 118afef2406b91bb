# Helpers that turn C cases and Python functions into CTest tests.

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
add_runtime(nvidia libnvidia-opencl.so.1)
set(CPU_RUNTIMES pocl rusticl oclgrind pocl_current)

# add_program(NAME SOURCE LIBRARY...)
function(add_program name source)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${ARGN})
    if(clpmu::clpmu IN_LIST ARGN)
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
function(add_cases program)
    cmake_parse_arguments(PARSE_ARGV 1 option "" "AS;RUNTIME" "ENVIRONMENT;UNDER")
    get_target_property(source ${program} SOURCES)
    names_in("${CMAKE_CURRENT_SOURCE_DIR}/${source}" "CASE\\(" cases)
    if(option_RUNTIME)
        list(APPEND option_ENVIRONMENT "OCL_ICD_VENDORS=${RUNTIMES_DIR}/${option_RUNTIME}/" OCL_ICD_FILENAMES=
            RUSTICL_ENABLE=llvmpipe)
    endif()
    foreach(case IN LISTS cases)
        string(JOIN . name ${program} ${option_AS} ${option_RUNTIME} ${case})
        add_test(NAME ${name} COMMAND ${option_UNDER} $<TARGET_FILE:${program}> ${case})
        set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120 ENVIRONMENT "${option_ENVIRONMENT}")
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
            set_tests_properties(${module}.${function} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900
                ENVIRONMENT "CLPMU_TEST_BUILD=${PROJECT_BINARY_DIR};CLPMU_TEST_COMMAND=${CLPMU_COMMAND}")
        endforeach()
    endforeach()
endfunction()
