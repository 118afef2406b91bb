add_python_tests()
