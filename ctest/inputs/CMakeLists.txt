add_program(alternating alternating.c rig)

add_python_tests()
