add_program(two_kernels two_kernels.c OpenCL::OpenCL)
