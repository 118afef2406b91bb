add_program(memory_mistakes mistakes.c clpmu::clpmu check)
add_program(opencl_tour opencl_tour.c clpmu::clpmu rig)
target_include_directories(opencl_tour PRIVATE ../trace)
add_python_tests()

set(on_simulated_gpu ENVIRONMENT "${ON_SIMULATED_GPU}")
include(Memcheck.cmake)
include(Asan.cmake)
