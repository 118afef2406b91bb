add_program(hosts hosts.c rig)
add_program(surroundings surroundings.c rig)
add_program(linked_logger linked_logger.c clpmu::clpmu check)
add_python_tests()
