set(libraries "FULL=${CLPMU_LIBRARY}" "EMBED=$<TARGET_FILE:clpmu_embed>")

add_program(cpu_owner cpu_owner.c check)
add_dependencies(cpu_owner clpmu_cargo clpmu_embed older_release)
add_cases(cpu_owner ENVIRONMENT ${libraries} "OLDER=$<TARGET_FILE:older_release>")

if(TARGET card)
    add_program(gpu_owner gpu_owner.c clpmu::embed card)
    add_dependencies(gpu_owner clpmu_cargo)
    add_cases(gpu_owner ENVIRONMENT ${libraries} "${ON_SIMULATED_GPU}")
else()
    add_skipped_test(gpu_owner "install libhsa-runtime-dev and libhsakmt-dev")
endif()

add_program(counter_windows_embedded ../opencl/counter_windows.c clpmu::embed rig)
add_cases(counter_windows_embedded RUNTIME pocl)
add_program(launches_embed_first ../programs/launches.c clpmu::embed clpmu::clpmu rig)
target_link_options(launches_embed_first PRIVATE -Wl,--no-as-needed)

add_python_tests()
