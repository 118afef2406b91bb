add_program(other_work other_work.c rig)
add_program(waits waits.c rig)
add_program(builds builds.c rig)
add_program(process_life process_life.c rig)

add_library(posing_layer MODULE posing_layer.c)
set_target_properties(posing_layer PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_python_tests()
