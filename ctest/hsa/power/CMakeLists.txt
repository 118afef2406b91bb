# What test_power_level.py runs.
add_library(pci_devices SHARED pci_devices.c)
target_link_libraries(pci_devices PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(pci_devices PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${simulated}/pci_devices")
add_program(hsa_power power.c clpmu::clpmu card)
