add_program(native_api native_api.c clpmu::clpmu check)
add_cases(native_api RUNTIME pocl)
add_program(hsa_pmu hsa_pmu.cpp clpmu::clpmu check)
add_cases(hsa_pmu)
