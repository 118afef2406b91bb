add_library(timing STATIC timing.c)
target_link_libraries(timing PUBLIC check)

add_program(bench_window_cost window_cost.c clpmu::clpmu timing rig)
add_program(bench_mixed_work mixed_work.c rig)
add_program(bench_launch_server launch_server.c timing rig)
