//! What we use of HSA's and aqlprofile's headers.

#![allow(missing_docs)]

use crate::sys::layout::vendor_structs;
use std::ffi::c_void;

/// An `hsa_status_t`.
pub type Status = u32;
/// An agent, a memory pool, a signal or a symbol. Each is a structure of one such word.
pub type Handle = u64;

vendor_structs! {
    /// One event in one instance of a block.
    Event = "hsa_ven_amd_aqlprofile_event_t" { block_name: u32, block_index: u32, counter_id: u32 }
    /// One setting of a thread trace.
    Parameter = "hsa_ven_amd_aqlprofile_parameter_t" { parameter_name: u32, value: u32 }
    Descriptor = "hsa_ven_amd_aqlprofile_descriptor_t" { ptr: *mut u8, size: u32 }
    RawProfile = "hsa_ven_amd_aqlprofile_profile_t" {
        agent: Handle, r#type: u32, events: *const Event, event_count: u32, parameters: *const Parameter,
        parameter_count: u32, output_buffer: Descriptor, command_buffer: Descriptor,
    }
    Count = "decltype(hsa_ven_amd_aqlprofile_info_data_t::pmc_data)" { event: Event, result: u64 }
    /// What one copy of the hardware counted.
    Sample = "hsa_ven_amd_aqlprofile_info_data_t" { sample_id: u32, pmc_data: Count }
    TraceSample = "hsa_ven_amd_aqlprofile_info_data_t" { sample_id: u32, trace_data: Descriptor }
    /// Any packet of a queue. All kinds have their header and their signal in these places.
    Packet = "hsa_ext_amd_aql_pm4_packet_t" { header: u16, pm4_command: [u16; 27], completion_signal: Handle }
    Dispatch = "hsa_kernel_dispatch_packet_t" {
        header: u16, setup: u16, workgroup_size_x: u16, workgroup_size_y: u16, workgroup_size_z: u16,
        reserved0: u16, grid_size_x: u32, grid_size_y: u32, grid_size_z: u32, private_segment_size: u32,
        group_segment_size: u32, kernel_object: u64, kernarg_address: u64, reserved2: u64,
        completion_signal: Handle,
    }
    Barrier = "hsa_barrier_and_packet_t" {
        header: u16, reserved0: u16, reserved1: u32, dep_signal: [Handle; 5], reserved2: u64,
        completion_signal: Handle,
    }
    RawQueue = "hsa_queue_t" {
        r#type: u32, features: u32, base_address: *mut Packet, doorbell_signal: Handle, size: u32,
    }
    DispatchTime = "hsa_amd_profiling_dispatch_time_t" { start: u64, end: u64 }
    /// The head of each table of functions. `minor_id` is the table's size.
    TableVersion = "ApiTableVersion" { major_id: u32, minor_id: u32, step_id: u32, reserved: u32 }
    /// What a tool is given.
    RootTable = "HsaApiTable" { version: TableVersion, core_: *mut TableVersion, amd_ext_: *mut TableVersion }
}

pub type DataCallback = unsafe extern "C" fn(u32, *const c_void, *mut c_void) -> Status;

macro_rules! constants {
    ($($name:ident: $type:ty = $value:literal as $c:literal,)*) => {
        $(pub const $name: $type = $value;)*

        #[cfg(test)]
        const CONSTANT_ASSERTIONS: &str = concat!($("static_assert(", $c, " == ", $value, ", \"\");\n"),*);
    };
}

constants! {
    SUCCESS: Status = 0 as "HSA_STATUS_SUCCESS",
    GENERIC_ERROR: Status = 0x1000 as "HSA_STATUS_ERROR",
    INVALID_ARGUMENT: Status = 0x1001 as "HSA_STATUS_ERROR_INVALID_ARGUMENT",
    CU_MASK_REDUCED: Status = 44 as "HSA_STATUS_CU_MASK_REDUCED",
    INVALID_AGENT: Status = 0x1004 as "HSA_STATUS_ERROR_INVALID_AGENT",
    NOT_INITIALIZED: Status = 0x100b as "HSA_STATUS_ERROR_NOT_INITIALIZED",
    OUT_OF_RESOURCES: Status = 0x1008 as "HSA_STATUS_ERROR_OUT_OF_RESOURCES",
    SYSTEM_TIMESTAMP: u32 = 2 as "HSA_SYSTEM_INFO_TIMESTAMP",
    SYSTEM_FREQUENCY: u32 = 3 as "HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY",
    AGENT_NAME: u32 = 0 as "HSA_AGENT_INFO_NAME",
    AGENT_WAVE_SIZE: u32 = 6 as "HSA_AGENT_INFO_WAVEFRONT_SIZE",
    AGENT_LARGEST_QUEUE: u32 = 14 as "HSA_AGENT_INFO_QUEUE_MAX_SIZE",
    AGENT_DEVICE: u32 = 17 as "HSA_AGENT_INFO_DEVICE",
    AGENT_PCI_LOCATION: u32 = 0xa006 as "HSA_AMD_AGENT_INFO_BDFID",
    AGENT_PCI_DOMAIN: u32 = 0xa00f as "HSA_AMD_AGENT_INFO_DOMAIN",
    AGENT_SHADER_ENGINES: u32 = 0xa00c as "HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES",
    AGENT_ARRAYS_PER_ENGINE: u32 = 0xa00d as "HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE",
    AGENT_COMPUTE_UNITS: u32 = 0xa002 as "HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT",
    AGENT_WAVES_PER_UNIT: u32 = 0xa00a as "HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU",
    AGENT_SIMDS_PER_UNIT: u32 = 0xa00b as "HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU",
    DEVICE_CPU: u32 = 0 as "HSA_DEVICE_TYPE_CPU",
    DEVICE_GPU: u32 = 1 as "HSA_DEVICE_TYPE_GPU",
    POOL_SEGMENT: u32 = 0 as "HSA_AMD_MEMORY_POOL_INFO_SEGMENT",
    POOL_FLAGS: u32 = 1 as "HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS",
    SEGMENT_GLOBAL: u32 = 0 as "HSA_AMD_SEGMENT_GLOBAL",
    POOL_KERNARG: u32 = 1 as "HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT",
    POOL_FINE_GRAINED: u32 = 2 as "HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED",
    CONDITION_LESS: u32 = 2 as "HSA_SIGNAL_CONDITION_LT",
    WAIT_BLOCKED: u32 = 0 as "HSA_WAIT_STATE_BLOCKED",
    QUEUE_COOPERATIVE: u32 = 2 as "HSA_QUEUE_TYPE_COOPERATIVE",
    SYMBOL_NAME_LENGTH: u32 = 1 as "HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH",
    SYMBOL_NAME: u32 = 2 as "HSA_EXECUTABLE_SYMBOL_INFO_NAME",
    SYMBOL_KERNEL_OBJECT: u32 = 22 as "HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT",
    PACKET_VENDOR: u16 = 0 as "HSA_PACKET_TYPE_VENDOR_SPECIFIC",
    PACKET_DISPATCH: u16 = 2 as "HSA_PACKET_TYPE_KERNEL_DISPATCH",
    PACKET_BARRIER: u16 = 3 as "HSA_PACKET_TYPE_BARRIER_AND",
    HEADER_BARRIER: u16 = 0x100 as "(1 << HSA_PACKET_HEADER_BARRIER)",
    HEADER_RELEASE_TO_SYSTEM: u16 = 0x1000 as "(HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE)",
    EXTENSION_AQLPROFILE: u16 = 0x202 as "HSA_EXTENSION_AMD_AQLPROFILE",
    AQLPROFILE_TABLE_BYTES: usize = 80 as "offsetof(hsa_ven_amd_aqlprofile_pfn_t, hsa_ven_amd_aqlprofile_iterate_data) + 8",
    PROFILE_COUNTERS: u32 = 0 as "HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_PMC",
    PROFILE_TRACE: u32 = 1 as "HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_TRACE",
    INFO_PMC_DATA: u32 = 2 as "HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA",
    INFO_TRACE_DATA: u32 = 3 as "HSA_VEN_AMD_AQLPROFILE_INFO_TRACE_DATA",
    INFO_BLOCK_COUNTERS: u32 = 4 as "HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_COUNTERS",
    TRACE_CU: u32 = 0 as "HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_COMPUTE_UNIT_TARGET",
    TRACE_VMID: u32 = 1 as "HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_VM_ID_MASK",
    TRACE_MASK: u32 = 2 as "HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_MASK",
    TRACE_TOKEN_MASK1: u32 = 3 as "HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_TOKEN_MASK",
    TRACE_TOKEN_MASK2: u32 = 4 as "HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_TOKEN_MASK2",
    TRACE_ENGINES: u32 = 5 as "HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_SE_MASK",
    SLOT_QUEUE_CREATE: usize = 72 as "offsetof(CoreApiTable, hsa_queue_create_fn)",
    SLOT_QUEUE_DESTROY: usize = 88 as "offsetof(CoreApiTable, hsa_queue_destroy_fn)",
    EXTENSION_LOADER: u16 = 0x201 as "HSA_EXTENSION_AMD_LOADER",
    PRIORITY_NORMAL: u32 = 1 as "HSA_AMD_QUEUE_PRIORITY_NORMAL",
    SLOT_SET_CU_MASK: usize = 96 as "offsetof(AmdExtTable, hsa_amd_queue_cu_set_mask_fn)",
    SLOT_READER_FROM_FILE: usize = 936 as "offsetof(CoreApiTable, hsa_code_object_reader_create_from_file_fn)",
    SLOT_READER_FROM_MEMORY: usize = 944 as "offsetof(CoreApiTable, hsa_code_object_reader_create_from_memory_fn)",
    SLOT_LOAD_CODE_OBJECT: usize = 976 as "offsetof(CoreApiTable, hsa_executable_load_agent_code_object_fn)",
    SLOT_SYMBOL_GET_INFO: usize = 760 as "offsetof(CoreApiTable, hsa_executable_symbol_get_info_fn)",
}

/// `hsa_amd_memory_pool_allocate`'s flag for memory that holds commands. Early runtimes refuse it.
pub const ALLOCATE_EXECUTABLE: u32 = 4;

/// Where AMD's table has `hsa_amd_queue_intercept_create`, which `_register` and `hsa_amd_queue_set_priority` follow. They moved in ROCm
/// 5.6 with no new major version, so only the table's size tells.
pub const fn intercept_slot(table_bytes: usize) -> Option<usize> {
    match table_bytes {
        312..=424 => Some(296),
        456.. => Some(312),
        _ => None,
    }
}

#[test]
#[ignore = "needs HSA's headers; CTest runs it"]
fn hsa_layouts_match_the_headers() {
    let mut text = String::from("#define AMD_INTERNAL_BUILD\n#include <hsa_api_trace.h>\n");
    text += &(layout_assertions().replace("r#", "") + CONSTANT_ASSERTIONS);
    let sizes: String = (0..2048).map(|bytes| format!("{},", intercept_slot(bytes).unwrap_or(0))).collect();
    text += &format!("constexpr size_t slots[] = {{{sizes}}}, slot = slots[sizeof(AmdExtTable)];\n");
    text += "static_assert(offsetof(AmdExtTable, hsa_amd_queue_intercept_create_fn) == slot, \"\");\n";
    text += "static_assert(offsetof(AmdExtTable, hsa_amd_queue_intercept_register_fn) == slot + 8, \"\");\n";
    text += "static_assert(offsetof(AmdExtTable, hsa_amd_queue_set_priority_fn) == slot + 16, \"\");\n";
    text +=
        &format!("#ifdef HSA_AMD_QUEUE_CREATE_DESC_VERSION\n{}#endif\n", super::queue_request::assertions());
    for (name, offset) in super::aqlprofile::TABLE_OFFSETS {
        let field = format!("hsa_ven_amd_aqlprofile_pfn_t, hsa_ven_amd_aqlprofile_{name}");
        text += &format!("static_assert(offsetof({field}) == {offset}, \"{name}\");\n");
    }
    crate::sys::layout::assert_compiles(&["hsa_ven_amd_aqlprofile.h"], &text);
}
