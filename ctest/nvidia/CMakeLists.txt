add_program(gpu_launches gpu_launches.c rig)
add_program(gpu_api gpu_api.c clpmu::clpmu rig)
add_cases(gpu_api RUNTIME nvidia)
add_python_tests()
