add_library(amd_stand_in MODULE stand_in.c ../../hsa/simulated/fault.c)
target_include_directories(amd_stand_in PRIVATE ../../hsa/simulated)
target_compile_definitions(amd_stand_in PRIVATE POCL_LIBRARY="${CLPMU_DRIVER_pocl}")
target_link_libraries(amd_stand_in PRIVATE ${CMAKE_DL_LIBS})
# The file has the name that ROCm gives its own.
file(GENERATE OUTPUT "${RUNTIMES_DIR}/amd/amdocl64.icd"
    CONTENT "$<IF:$<BOOL:${CLPMU_DRIVER_pocl}>,$<TARGET_FILE:amd_stand_in>,NOTFOUND>\n")

add_program(passthrough passthrough.c rig)
add_program(passthrough_linked passthrough.c clpmu::clpmu rig)
add_program(amd_launches launches.c rig)
add_program(amd_faulty_client faulty_client.c clpmu::clpmu rig)
foreach(program passthrough passthrough_linked amd_launches amd_faulty_client)
    add_dependencies(${program} amd_stand_in)
endforeach()

add_cases(passthrough_linked RUNTIME amd)
add_cases(passthrough AS preload RUNTIME amd ENVIRONMENT "LD_PRELOAD=${CLPMU_LIBRARY}")
add_cases(passthrough AS layer RUNTIME amd ENVIRONMENT "OPENCL_LAYERS=${CLPMU_LIBRARY}")
add_python_tests()
