add_python_tests()

# An HSA program as a library, for a Python process to load and call.
if(TARGET card)
    add_library(hsa_work MODULE ../hsa/program.c ../hsa/card.c ../support/check.c)
    target_link_libraries(hsa_work PRIVATE "${CLPMU_HSA_RUNTIME}" Threads::Threads)
    add_dependencies(hsa_work card)
endif()

# These compile the crate from nothing and need PyPI, so they run only with `ctest -C install`.
names_in("${CMAKE_CURRENT_SOURCE_DIR}/from_source.py" "def test_" functions)
foreach(function IN LISTS functions)
    add_test(NAME from_source.${function} CONFIGURATIONS install COMMAND "${PROJECT_BINARY_DIR}/venv/bin/python"
        -m pytest -q -rs "${CMAKE_CURRENT_SOURCE_DIR}/from_source.py::test_${function}")
    set_tests_properties(from_source.${function} PROPERTIES TIMEOUT 1800
        ENVIRONMENT "CLPMU_TEST_BUILD=${PROJECT_BINARY_DIR};CLPMU_TEST_COMMAND=${CLPMU_COMMAND}")
    label_test(from_source.${function})
endforeach()
