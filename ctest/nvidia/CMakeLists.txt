add_program(gpu_launches gpu_launches.c rig)
add_program(gpu_random gpu_random.c rig)
add_program(gpu_api gpu_api.c clpmu::clpmu rig)
add_program(gpu_windows gpu_windows.c clpmu::clpmu rig)
add_program(gpu_misuse gpu_misuse.c clpmu::clpmu rig)
add_cases(gpu_api RUNTIME nvidia)
add_cases(gpu_misuse RUNTIME nvidia)
add_python_tests()

file(GLOB cupti_folder "${PROJECT_BINARY_DIR}/venv/lib/*/site-packages/nvidia/cu13")
if(cupti_folder)
    add_library(nvidia_stand_in SHARED stand_in/device.cpp stand_in/driver.cpp stand_in/faults.cpp
        stand_in/host.cpp stand_in/sampler.cpp stand_in/threads.cpp)
    set_target_properties(nvidia_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
    target_include_directories(nvidia_stand_in SYSTEM PRIVATE "${cupti_folder}/include")
    target_link_options(nvidia_stand_in PRIVATE -Wl,-Bsymbolic)
    target_link_libraries(nvidia_stand_in PRIVATE ${CMAKE_DL_LIBS})

    add_library(failing_cupti MODULE failing_cupti.c)
    target_link_libraries(failing_cupti PRIVATE -Wl,--no-as-needed "${cupti_folder}/lib/libcupti.so.13" ${CMAKE_DL_LIBS})
endif()

add_test(NAME no_gpu.layouts_match_cuptis_headers
    COMMAND "${CLPMU_CARGO}" test --locked --lib -- --ignored cupti_layouts WORKING_DIRECTORY "${CLPMU_ROOT}")
set_tests_properties(no_gpu.layouts_match_cuptis_headers PROPERTIES ENVIRONMENT "CLPMU_TEST_INCLUDE=${cupti_folder}/include")
if(NOT cupti_folder)
    set_tests_properties(no_gpu.layouts_match_cuptis_headers PROPERTIES DISABLED TRUE)
endif()
