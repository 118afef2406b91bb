# The libraries that a runtime links: the static one, and clpmu::embed, which is linked from it.

# Without the interposing symbols, which would clash with a runtime's own. One codegen unit makes it a sixth smaller.
set(static_library "${CLPMU_TARGET_DIR}/static/release/libclpmu.a")
add_custom_target(clpmu_static
    COMMAND "${CLPMU_CARGO}" rustc --release --locked --lib --no-default-features --crate-type staticlib
        --target-dir "${CLPMU_TARGET_DIR}/static" -- -C codegen-units=1
    WORKING_DIRECTORY "${CLPMU_ROOT}"
    BYPRODUCTS "${static_library}"
    USES_TERMINAL VERBATIM)

# For each function of the headers, writes a forwarder, a new name for the static library's own, and an export.
function(clpmu_write_forwarders folder)
    file(GLOB headers "${CLPMU_ROOT}/include/clpmu*.h")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
    set(functions "")
    set(renames "")
    set(exports clpmu_embed_claim_gpus)
    foreach(header IN LISTS headers)
        file(READ "${header}" text)
        string(REGEX MATCHALL "\n[A-Za-z][A-Za-z0-9_ *]+\\([^*()][^()]*\\)" prototypes "${text}")
        foreach(prototype IN LISTS prototypes)
            string(REGEX MATCH "([A-Za-z0-9_]+)\\(([^()]*)\\)" _ "${prototype}")
            set(name ${CMAKE_MATCH_1})
            set(parameters void)
            set(arguments "")
            if(NOT CMAKE_MATCH_2 STREQUAL "void")
                string(REGEX REPLACE "[^,]*[ *]([A-Za-z0-9_]+)" "a_\\1" arguments "${CMAKE_MATCH_2}")
                string(REPLACE "," ", word " parameters "word ${arguments}")
            endif()
            string(APPEND functions "\\\n    X(${name}, (${parameters}), (${arguments})) ")
            string(APPEND renames "${name} own_${name}\n")
            list(APPEND exports ${name})
        endforeach()
    endforeach()
    configure_file(forwarders.c.in "${folder}/forwarders.c" @ONLY)
    file(CONFIGURE OUTPUT "${folder}/renames" CONTENT "@renames@" @ONLY)
    file(CONFIGURE OUTPUT "${folder}/exports" CONTENT "{ global: @exports@; local: *; };\n" @ONLY)
endfunction()

set(embed "${PROJECT_BINARY_DIR}/embed")
clpmu_write_forwarders("${embed}")
add_custom_command(OUTPUT "${embed}/renamed.a"
    COMMAND "${CMAKE_OBJCOPY}" --strip-debug "--redefine-syms=${embed}/renames" "${static_library}" "${embed}/renamed.a"
    DEPENDS "${static_library}" "${embed}/renames"
    VERBATIM)

add_library(clpmu_embed SHARED EXCLUDE_FROM_ALL "${embed}/forwarders.c" "${embed}/renamed.a")
add_library(clpmu::embed ALIAS clpmu_embed)
add_dependencies(clpmu_embed clpmu_static)
set_target_properties(clpmu_embed PROPERTIES
    OUTPUT_NAME clpmu-embed VERSION ${PROJECT_VERSION} SOVERSION 0 C_STANDARD 11 LINK_DEPENDS "${embed}/exports")
target_include_directories(clpmu_embed INTERFACE "${CLPMU_ROOT}/include")
# The calls of the sampler pass through the forwarders, whatever the build type.
target_compile_options(clpmu_embed PRIVATE -O2)
target_link_libraries(clpmu_embed PRIVATE "${embed}/renamed.a" pthread dl m)
# `nodelete` is as in build.rs.
target_link_options(clpmu_embed PRIVATE "LINKER:--version-script=${embed}/exports"
    LINKER:--gc-sections,--as-needed,-z,nodelete,-z,now,-z,relro,-z,noexecstack)
