# Runs Cargo, and presents what it builds as the target clpmu::clpmu.

find_program(CLPMU_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin")
if(NOT CLPMU_CARGO)
    message(FATAL_ERROR "clpmu is written in Rust, and cargo was not found; install it from https://rustup.rs. "
        "With pip, a wheel that was built on another machine needs no Rust.")
endif()

set(CLPMU_LIBRARY "${CLPMU_TARGET_DIR}/release/libclpmu.so")
set(CLPMU_COMMAND "${CLPMU_TARGET_DIR}/release/clpmu")

add_custom_target(clpmu_cargo ALL
    COMMAND "${CLPMU_CARGO}" build --release --locked --target-dir "${CLPMU_TARGET_DIR}"
    WORKING_DIRECTORY "${CLPMU_ROOT}"
    BYPRODUCTS "${CLPMU_LIBRARY}" "${CLPMU_COMMAND}"
    USES_TERMINAL VERBATIM)

add_library(clpmu::clpmu SHARED IMPORTED GLOBAL)
set_target_properties(clpmu::clpmu PROPERTIES
    IMPORTED_LOCATION "${CLPMU_LIBRARY}"
    IMPORTED_SONAME libclpmu.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${CLPMU_ROOT}/include")
add_dependencies(clpmu::clpmu clpmu_cargo)
