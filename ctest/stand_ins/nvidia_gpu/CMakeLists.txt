if(NOT CUPTI_DIR)
    return()
endif()
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${SIMULATED_DIR}/nvidia")

add_library(nvidia_stand_in SHARED
    contexts.cpp device.cpp driver.cpp faults.cpp host.cpp sampler.cpp threads.cpp triggered.cpp)
set_target_properties(nvidia_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_include_directories(nvidia_stand_in SYSTEM PRIVATE "${CUPTI_DIR}/include")
target_link_options(nvidia_stand_in PRIVATE -Wl,-Bsymbolic)
target_link_libraries(nvidia_stand_in PRIVATE ${CMAKE_DL_LIBS})

add_library(failing_cupti MODULE failing_cupti.c)
target_link_libraries(failing_cupti PRIVATE -Wl,--no-as-needed "${CUPTI_DIR}/lib/libcupti.so.13" ${CMAKE_DL_LIBS})
