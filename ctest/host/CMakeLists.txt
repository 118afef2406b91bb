add_program(hosts hosts.c rig)
add_python_tests()
