# A project that uses clpmu: installed, or fetched from the git repository at CLPMU_URL.
cmake_minimum_required(VERSION 3.18)
project(consumer C)
add_compile_options(-Wall -Wextra -Werror)

if(CLPMU_URL)
    include(FetchContent)
    FetchContent_Declare(clpmu GIT_REPOSITORY "${CLPMU_URL}" GIT_TAG main SOURCE_SUBDIR cmake)
    FetchContent_MakeAvailable(clpmu)
else()
    find_package(clpmu 0.1 REQUIRED)
endif()

if(TARGET clpmu::static)
    add_executable(count_static count.c)
    target_link_libraries(count_static PRIVATE clpmu::static)
endif()

add_executable(count_embedded count.c)
target_link_libraries(count_embedded PRIVATE clpmu::embed)
if(CLPMU_URL)
    # It would be a second build of the crate.
    set_target_properties(count_embedded PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

add_executable(count count.c)
target_link_libraries(count PRIVATE clpmu::clpmu)
