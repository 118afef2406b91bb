add_program(cpu_client cpu_client.c rig)
add_python_tests()
