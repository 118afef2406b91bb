add_program(launches launches.c rig)
add_program(dlopen_client dlopen_client.c check)

add_program(launches_linked launches.c clpmu::clpmu rig)
target_link_options(launches_linked PRIVATE -Wl,--no-as-needed)
add_program(neighbours neighbours.c rig)
