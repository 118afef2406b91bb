add_program(generated main.c check OpenCL::OpenCL)
target_sources(generated PRIVATE abilities.c builder.c command_buffer.c execution.c feature.c generate.c listing.c
    stage.c steps.c waiting.c warmth.c)
add_python_tests()
