add_library(example_driver MODULE ../../examples/driver.c)
target_compile_definitions(example_driver PRIVATE HAVE_CLPMU)
target_link_libraries(example_driver PRIVATE clpmu::embed Threads::Threads)
file(GENERATE OUTPUT "${RUNTIMES_DIR}/example/driver.icd" CONTENT "$<TARGET_FILE:example_driver>\n")

add_program(icd_client client.c rig)
add_dependencies(icd_client example_driver)
add_cases(icd_client RUNTIME example)
