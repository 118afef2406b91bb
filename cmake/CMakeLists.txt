cmake_minimum_required(VERSION 3.18)

get_filename_component(CLPMU_ROOT "${CMAKE_CURRENT_LIST_DIR}/.." ABSOLUTE)
file(STRINGS "${CLPMU_ROOT}/Cargo.toml" version_line REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(clpmu VERSION ${version} LANGUAGES C)

option(CLPMU_BUILD_TESTS "Build the harnesses, examples and benchmarks in ctest/" OFF)
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)
option(CLPMU_INSTALL "Build and install all libraries, the documents and the packages" ${is_top_level})
set(CLPMU_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds")

include(Cargo.cmake)
include(Embed.cmake)

if(SKBUILD_PROJECT_NAME STREQUAL "clpmu")
    include(Wheel.cmake)
elseif(CLPMU_INSTALL)
    include(Install.cmake)
endif()

if(CLPMU_BUILD_TESTS)
    enable_testing()
    add_subdirectory("${CLPMU_ROOT}/ctest" ctest)
endif()
