add_program(two_kernels two_kernels.c OpenCL::OpenCL)
add_program(brighten brighten.c OpenCL::OpenCL)
add_program(driver_client driver_client.c OpenCL::OpenCL)
