// Stands between clpmu and the HSA runtime, and brings about what fault.h describes. The program's own calls
// go straight through, but for hsa_queue_destroy, which clpmu passes on.
//
// A program links it, so that it answers clpmu's dlsym. In HSA_TOOLS_LIB it also wraps the tools' tables.
#define AMD_INTERNAL_BUILD
#include "fault.h"

#include <hsa_api_trace.h>
#include <hsa_ven_amd_aqlprofile.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <vector>

namespace {

hsa_status_t status_of(fault kind) {
    return kind == FAILS       ? HSA_STATUS_ERROR
           : kind == EXHAUSTED ? HSA_STATUS_ERROR_OUT_OF_RESOURCES
                               : HSA_STATUS_SUCCESS;
}

// Each use of WRAP has its own copy of these members.
template <int Use, typename... Arguments> struct Wrapper {
    using Function = hsa_status_t (*)(Arguments...);
    static Function real;
    static const char *name;

    static hsa_status_t call(Arguments... arguments) {
        fault kind = fault_of_call(name);
        return kind == WORKS ? real(arguments...) : status_of(kind);
    }
};
template <int Use, typename... Arguments>
typename Wrapper<Use, Arguments...>::Function Wrapper<Use, Arguments...>::real;
template <int Use, typename... Arguments> const char *Wrapper<Use, Arguments...>::name;

template <int Use, typename... Arguments> void wrap(const char *name, hsa_status_t (*&slot)(Arguments...)) {
    using Own = Wrapper<Use, Arguments...>;
    Own::real = slot;
    Own::name = name;
    slot = Own::call;
}
#define WRAP(name, slot) wrap<__COUNTER__>(name, slot)

// A walk that goes wrong stops half way.
template <typename Item, typename Visit>
hsa_status_t visit_items(const char *name, const std::vector<Item> &items, Visit visit) {
    fault kind = fault_of_call(name);
    for (size_t i = 0; i < items.size() / (kind == WORKS ? 1 : 2); i++)
        visit(items[i]);
    return status_of(kind);
}

template <typename Item> hsa_status_t gather(Item item, void *items) {
    static_cast<std::vector<Item> *>(items)->push_back(item);
    return HSA_STATUS_SUCCESS;
}

hsa_status_t iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void *), void *data) {
    std::vector<hsa_agent_t> agents;
    hsa_iterate_agents(gather, &agents);
    return visit_items("hsa_iterate_agents", agents, [=](hsa_agent_t agent) { visit(agent, data); });
}

hsa_status_t iterate_pools(hsa_agent_t agent, hsa_status_t (*visit)(hsa_amd_memory_pool_t, void *),
                           void *data) {
    std::vector<hsa_amd_memory_pool_t> pools;
    hsa_amd_agent_iterate_memory_pools(agent, gather, &pools);
    return visit_items("hsa_amd_agent_iterate_memory_pools", pools,
                       [=](hsa_amd_memory_pool_t pool) { visit(pool, data); });
}

hsa_ven_amd_aqlprofile_pfn_t aqlprofile;

hsa_status_t iterate_data(const hsa_ven_amd_aqlprofile_profile_t *profile,
                          hsa_ven_amd_aqlprofile_data_callback_t visit, void *data) {
    using Type = hsa_ven_amd_aqlprofile_info_type_t;
    using Sample = hsa_ven_amd_aqlprofile_info_data_t;
    std::vector<Sample> samples;
    aqlprofile.hsa_ven_amd_aqlprofile_iterate_data(
        profile, [](Type, Sample *sample, void *all) { return gather(*sample, all); }, &samples);
    Type type =
        profile->event_count ? HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA : HSA_VEN_AMD_AQLPROFILE_INFO_TRACE_DATA;
    return visit_items("aqlprofile_iterate_data", samples,
                       [=](Sample sample) { visit(type, &sample, data); });
}

hsa_status_t get_extension_table(uint16_t extension, uint16_t major, size_t length, void *table) {
    hsa_status_t status =
        hsa_system_get_major_extension_table(extension, major, sizeof aqlprofile, &aqlprofile);
    hsa_ven_amd_aqlprofile_pfn_t given = aqlprofile;
#define SLOT(name) given.hsa_ven_amd_aqlprofile_##name
#define OFFER(name) SLOT(name) = is_missing("aqlprofile_" #name) ? nullptr : SLOT(name)
#define WRAP_AND_OFFER(name) (WRAP("aqlprofile_" #name, SLOT(name)), OFFER(name))
    WRAP_AND_OFFER(error_string);
    WRAP_AND_OFFER(validate_event);
    WRAP_AND_OFFER(start);
    WRAP_AND_OFFER(stop);
    WRAP_AND_OFFER(read);
    WRAP_AND_OFFER(get_info);
    SLOT(iterate_data) = iterate_data;
    OFFER(iterate_data);
    memcpy(table, &given, length);
    return status;
}

// Runtimes that know the flag for commands need it, so only its refusal may be answered without it.
hsa_status_t allocate(hsa_amd_memory_pool_t pool, size_t bytes, uint32_t flags, void **memory) {
    static thread_local bool needs_flag;
    if (needs_flag && !flags) {
        fputs("simulated GPU: commands are in memory that is not executable\n", stderr);
        abort();
    }
    fault kind = fault_of_call("hsa_amd_memory_pool_allocate");
    needs_flag = flags && kind != WORKS;
    return kind == WORKS ? hsa_amd_memory_pool_allocate(pool, bytes, flags, memory) : status_of(kind);
}

void *stand_in_for(const char *name, void *real) {
#define ANSWER(function, with)                                                                               \
    if (!strcmp(name, #function))                                                                            \
    return reinterpret_cast<void *>(with)
#define WRAPPED(function, with)                                                                              \
    if (!strcmp(name, #function)) {                                                                          \
        decltype(&function) slot = with;                                                                     \
        WRAP(#function, slot);                                                                               \
        return reinterpret_cast<void *>(slot);                                                               \
    }
#define PLAIN(function) WRAPPED(function, function)
    ANSWER(hsa_iterate_agents, iterate_agents);
    ANSWER(hsa_amd_agent_iterate_memory_pools, iterate_pools);
    ANSWER(hsa_amd_memory_pool_allocate, allocate);
    WRAPPED(hsa_system_get_major_extension_table, get_extension_table);
    PLAIN(hsa_init);
    PLAIN(hsa_system_get_info);
    PLAIN(hsa_agent_get_info);
    PLAIN(hsa_amd_memory_pool_get_info);
    PLAIN(hsa_amd_memory_pool_free);
    PLAIN(hsa_amd_agents_allow_access);
    PLAIN(hsa_signal_create);
    PLAIN(hsa_signal_destroy);
    PLAIN(hsa_amd_signal_async_handler);
    PLAIN(hsa_amd_profiling_set_profiler_enabled);
    PLAIN(hsa_amd_profiling_get_dispatch_time);
    return real;
}

decltype(&hsa_executable_symbol_get_info) real_symbol_info, faulty_symbol_info;

hsa_status_t symbol_info(hsa_executable_symbol_t symbol, hsa_executable_symbol_info_t attribute,
                         void *value) {
    bool is_programs = attribute == HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT;
    return (is_programs ? real_symbol_info : faulty_symbol_info)(symbol, attribute, value);
}

} // namespace

extern "C" void *dlsym(void *library, const char *name) noexcept {
    using LookUp = void *(*)(void *, const char *);
    LookUp real = nullptr;
    for (const char *version : {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"})
        real = real ? real : reinterpret_cast<LookUp>(dlvsym(RTLD_NEXT, "dlsym", version));
    Dl_info caller;
    if (strncmp(name, "hsa_", 4) || !dladdr(__builtin_return_address(0), &caller) ||
        !strstr(caller.dli_fname, "libclpmu"))
        return real(library, name);
    // A look-up that really fails, so that dlerror says so.
    return is_missing(name) ? real(library, "no_such_symbol") : stand_in_for(name, real(library, name));
}

extern "C" bool OnLoad(HsaApiTable *tables, uint64_t, uint64_t, const char *const *) {
#define WRAP_SLOT(table, name)                                                                               \
    (WRAP(#name, tables->table->name##_fn),                                                                  \
     tables->table->name##_fn = is_missing(#name) ? nullptr : tables->table->name##_fn)
    WRAP_SLOT(amd_ext_, hsa_amd_queue_intercept_create);
    WRAP_SLOT(amd_ext_, hsa_amd_queue_intercept_register);
    WRAP("hsa_queue_destroy", tables->core_->hsa_queue_destroy_fn);
    real_symbol_info = faulty_symbol_info = tables->core_->hsa_executable_symbol_get_info_fn;
    WRAP("hsa_executable_symbol_get_info", faulty_symbol_info);
    tables->core_->hsa_executable_symbol_get_info_fn = symbol_info;
    return true;
}
