//! What a kernel's code can reach: which arguments are memory, and whether it has effects beyond them.

use crate::model::error::{Error, Result};
use crate::sys::opencl::{Device, OwnKernel, Program, explain};
use opencl_sys::{CL_KERNEL_ARG_ADDRESS_CONSTANT, CL_KERNEL_ARG_ADDRESS_GLOBAL};

const PRINTS: &str = "its program calls printf";
const KEEPS_STATE: &str = "its program has global variables";
const ENQUEUES: &str = "it may enqueue kernels";

/// For each argument, whether it is a memory object. It fails unless those are all that a launch can change.
pub fn memory_arguments(
    (program, device): (Program, Device),
    kernel: &OwnKernel,
    name: &str,
) -> Result<Vec<bool>> {
    let binary = program.binary(device).unwrap_or_default();
    let from_ptx = str::from_utf8(&binary).ok().and_then(|ptx| read_ptx(ptx, name));
    from_ptx.unwrap_or_else(|| ask_runtime((program, device), kernel))
}

/// NVIDIA's binaries are PTX, which has the answer however the program was made. `None` if this is not that.
pub fn read_ptx(ptx: &str, name: &str) -> Option<Result<Vec<bool>>> {
    let after_name = |rest| str::strip_prefix(rest, name)?.trim_start().strip_prefix('(');
    let (parameters, _) = ptx.split(".entry ").skip(1).find_map(after_name)?.split_once(')')?;
    // The compiler's own tables, such as that of `sin`, are global too, and never change.
    let is_variable = |line: &str| {
        let mut words = line
            .split_whitespace()
            .skip_while(|word| [".visible", ".common", ".weak", ".extern"].contains(word));
        words.next() == Some(".global") && !words.any(|word| word.starts_with("__") || word == ".samplerref")
    };
    let obstacle = [
        (ptx.contains("vprintf"), PRINTS),
        (ptx.lines().any(is_variable), KEEPS_STATE),
        (ptx.contains("enqueue_kernel"), ENQUEUES),
    ];
    if let Some((_, obstacle)) = obstacle.into_iter().find(|(is_there, _)| *is_there) {
        return Some(Err(Error::unavailable(obstacle)));
    }
    let is_memory = |parameter: &str| {
        parameter.split_whitespace().any(|word| [".global", ".const", ".texref", ".surfref"].contains(&word))
    };
    Some(Ok(parameters.split(',').filter(|parameter| !parameter.trim().is_empty()).map(is_memory).collect()))
}

fn ask_runtime((program, device): (Program, Device), kernel: &OwnKernel) -> Result<Vec<bool>> {
    let source = program.source().map_err(explain)?;
    let text = source.clone() + &program.options(device).map_err(explain)?;
    let obstacles = [
        (text.contains("printf"), PRINTS),
        (text.contains("enqueue_kernel"), ENQUEUES),
        (program.global_variable_bytes(device).unwrap_or(0) > 0, KEEPS_STATE),
        (source.is_empty() || text.contains("include"), "not all of its source can be seen"),
    ];
    if let Some((_, obstacle)) = obstacles.into_iter().find(|(is_there, _)| *is_there) {
        return Err(Error::unavailable(obstacle));
    }
    let is_memory = |index| {
        let (space, kind) = kernel
            .argument_type(index)
            .map_err(|_| Error::unavailable("the runtime does not say which of its arguments are memory"))?;
        Ok(matches!(space, CL_KERNEL_ARG_ADDRESS_GLOBAL | CL_KERNEL_ARG_ADDRESS_CONSTANT)
            || kind.starts_with("image"))
    };
    (0..kernel.argument_count().map_err(explain)?).map(is_memory).collect()
}

#[test]
fn ptx_says_which_arguments_are_memory_and_what_else_can_change() {
    let ptx = |head: &str| {
        format!(
            "{head}\n.entry add2(\n.param .u32 a\n)\n.entry none()\n.entry add(\n.param .u64 .ptr .global .align 4 a,\n\
             .param .u64 b,\n.param .texref c,\n.param .samplerref d,\n.param .u64 .ptr .shared .align 4 e\n)\n\
             {{\nld.global.f32 %f1, [%rd1];\n}}"
        )
    };
    let tables = ptx(".global .align 4 .b8 __cudart_table[24] = {1};\n.global .samplerref nearest;");
    assert_eq!(read_ptx(&tables, "add"), Some(Ok(vec![true, false, true, false, false])));
    assert_eq!((read_ptx(&tables, "none"), read_ptx(&tables, "ad")), (Some(Ok(Vec::new())), None));
    assert_eq!(
        read_ptx(&ptx(".visible .global .align 4 .u32 calls;"), "add"),
        Some(Err(Error::unavailable(KEEPS_STATE)))
    );
    assert_eq!(
        read_ptx(&ptx(".extern .func (.param .b32 r) vprintf"), "add"),
        Some(Err(Error::unavailable(PRINTS)))
    );
}
