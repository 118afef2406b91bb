add_library(meddling_driver MODULE meddling_driver.c)
set_target_properties(meddling_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
target_link_options(meddling_driver PRIVATE -Wl,-z,nodelete)

add_python_tests()
