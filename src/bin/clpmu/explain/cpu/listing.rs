//! x86-64 machine code as instructions, and what each of them makes a worker wait for.

use super::strides;
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register,
};
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// Outside a loop, so many instructions on each side tell whether code is vectorised.
const NEIGHBOURS: usize = 32;
/// An access is part of a stream if it moves on by at most a cache line in each round, or by so many of its own size,
/// as in an unrolled loop.
const CACHE_LINE: u64 = 64;
const UNROLLING: u64 = 16;

/// What an instruction's time goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    /// A load or store whose address depends on data, or jumps by more than a cache line.
    Scattered,
    /// A gather or a scatter. Its addresses may be neighbours, if the compiler could not prove it.
    Gathered,
    /// A load or store of the next few bytes.
    Streaming,
    /// An atomic operation.
    Atomic,
    /// Arithmetic, branches and the stack.
    Computing,
}

/// Instructions in order of address.
pub struct Listing {
    pub instructions: Vec<Instruction>,
    /// From each backward branch's target to that branch.
    loops: Vec<RangeInclusive<usize>>,
}

impl Listing {
    /// Decodes `bytes`, which are at `start`. Instructions are known to begin at `sampled`, which corrects a decoder
    /// that has started in the middle of one.
    pub fn decode(bytes: &[u8], start: u64, sampled: &BTreeSet<u64>) -> Self {
        let (mut decoder, mut instructions) =
            (Decoder::with_ip(64, bytes, start, DecoderOptions::NONE), Vec::new());
        while decoder.can_decode() {
            let instruction = decoder.decode();
            let next = sampled.range(instruction.ip().saturating_add(1)..).next();
            match next.filter(|&&next| next < instruction.next_ip()) {
                Some(&inside) if decoder.set_position((inside - start) as usize).is_ok() => {
                    decoder.set_ip(inside)
                }
                _ => instructions.push(instruction),
            }
        }
        let mut listing = Self { instructions, loops: Vec::new() };
        let branches = listing.instructions.iter().enumerate().filter(|(_, instruction)| {
            matches!(
                instruction.flow_control(),
                FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch
            )
        });
        let loops =
            branches.filter_map(|(last, branch)| Some(listing.index_of(branch.near_branch_target())?..=last));
        listing.loops = loops.filter(|body| !body.is_empty()).collect();
        listing
    }

    /// The instruction that starts at `address`.
    pub fn index_of(&self, address: u64) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, Instruction::ip).ok()
    }

    /// The instruction that took the time of a sample at `index`. The interrupt comes when the slow one is done, so
    /// that is the one before; but a gather can be interrupted part of the way through.
    pub fn cause_of(&self, index: usize) -> usize {
        let back_edge = self.loops.iter().find(|body| *body.start() == index).map(|body| *body.end());
        let falls_through = |&before: &usize| {
            let before = &self.instructions[before];
            before.flow_control() == FlowControl::Next && before.mnemonic() != Mnemonic::Nop
        };
        match self.instructions[index].is_vsib() {
            true => index,
            false => back_edge.or(index.checked_sub(1).filter(falls_through)).unwrap_or(index),
        }
    }

    /// What the time of the instruction at `index` goes to.
    pub fn cost(&self, index: usize) -> Cost {
        let instruction = &self.instructions[index];
        let Some(is_store) = touches_buffer(instruction) else { return Cost::Computing };
        if instruction.has_lock_prefix() || instruction.mnemonic() == Mnemonic::Xchg {
            return Cost::Atomic;
        }
        let size = instruction.memory_size();
        let stride = match self.innermost_loop(index) {
            _ if instruction.is_vsib() => return Cost::Gathered,
            Some(body) => {
                let (before, index) = (&self.instructions[..*body.start()], index - body.start());
                strides::of_address(before, &self.instructions[body], index)
            }
            // A whole work-group's loop is often unrolled, and then nothing is known but the width.
            None if size.is_packed() => Some(size.size() as i64),
            None => return Cost::Computing,
        };
        match stride.map(i64::unsigned_abs) {
            Some(0) => Cost::Computing,
            Some(stride) if stride > CACHE_LINE.max(UNROLLING * size.size() as u64) => Cost::Scattered,
            // Scalar arithmetic is slower than memory is at streaming.
            Some(_) if !is_store && !size.is_packed() && !name(instruction).contains("mov") => {
                Cost::Computing
            }
            Some(_) => Cost::Streaming,
            None => Cost::Scattered,
        }
    }

    /// If the instruction at `index` loads one lane of a vector in a loop: the branch that closes that loop, and the
    /// instruction in it that last changed the address.
    pub fn lane_load(&self, index: usize) -> Option<(usize, usize)> {
        let load = &self.instructions[index];
        let is_lane = load.op0_register().is_xmm() && !load.memory_size().is_packed() && !load.is_vsib();
        let body = self.innermost_loop(index).filter(|_| is_lane && touches_buffer(load) == Some(false))?;
        let address = [load.memory_base(), load.memory_index()].map(Register::full_register);
        let mut factory = InstructionInfoFactory::new();
        let changes_address = |&earlier: &usize| {
            let written = strides::registers(&mut factory, &self.instructions[earlier]).1;
            written.iter().any(|register| address.contains(register))
        };
        Some((*body.end(), (*body.start()..index).rev().find(changes_address)?))
    }

    /// Whether the code around `index` works mostly on vectors.
    pub fn is_vectorised(&self, index: usize) -> bool {
        let nearby = index.saturating_sub(NEIGHBOURS)..=(index + NEIGHBOURS).min(self.instructions.len() - 1);
        let around = &self.instructions[self.innermost_loop(index).unwrap_or(nearby)];
        let count =
            |is: fn(&Instruction) -> bool| around.iter().filter(|&instruction| is(instruction)).count();
        count(works_on_vectors) >= count(is_scalar_arithmetic).max(1)
    }

    fn innermost_loop(&self, index: usize) -> Option<RangeInclusive<usize>> {
        self.loops
            .iter()
            .filter(|body| body.contains(&index))
            .min_by_key(|body| body.end() - body.start())
            .cloned()
    }
}

fn name(instruction: &Instruction) -> String {
    format!("{:?}", instruction.mnemonic()).to_ascii_lowercase()
}

/// If it uses memory other than the stack and constants: whether it writes there.
fn touches_buffer(instruction: &Instruction) -> Option<bool> {
    let is_local = match instruction.memory_base() {
        Register::RSP | Register::RIP => true,
        Register::RBP => (instruction.memory_displacement64() as i64) < 0,
        _ => false,
    };
    if is_local || !instruction.op_kinds().any(|kind| kind == OpKind::Memory) {
        return None;
    }
    let access = InstructionInfoFactory::new().info(instruction).used_memory().first()?.access();
    Some(!matches!(access, OpAccess::Read | OpAccess::CondRead))
}

fn is_scalar_arithmetic(instruction: &Instruction) -> bool {
    let name = name(instruction);
    (name.ends_with("ss") || name.ends_with("sd"))
        && !instruction.memory_size().is_packed()
        && !instruction.memory_size().is_broadcast()
        && !["mov", "broadcast"].iter().any(|part| name.contains(part))
}

fn works_on_vectors(instruction: &Instruction) -> bool {
    // Scalar code too uses whole registers to copy, clear, select and change a sign.
    const HOUSEKEEPING: [&str; 8] = ["mov", "or", "and", "blend", "shuf", "unpck", "perm", "ternlog"];
    let (name, size) = (name(instruction), instruction.memory_size());
    let is_work =
        touches_buffer(instruction).is_some() || !HOUSEKEEPING.iter().any(|part| name.contains(part));
    instruction.is_vsib() || ((size.is_packed() || size.is_broadcast()) && is_work)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cost of the instruction at `index` of a loop with this body, and whether that is vectorised.
    fn in_loop(body: &[&[u8]], index: usize) -> (Cost, bool) {
        let mut bytes = body.concat();
        bytes.extend([0x75, (-2 - bytes.len() as i8) as u8]);
        let listing = Listing::decode(&bytes, 0x1000, &BTreeSet::new());
        assert_eq!((listing.cause_of(index + 1), listing.cause_of(0)), (index, body.len()));
        (listing.cost(index), listing.is_vectorised(index))
    }

    const ADD_4_TO_RDI: &[u8] = &[0x48, 0x83, 0xc7, 0x04];
    const ADD_4096_TO_RDI: &[u8] = &[0x48, 0x81, 0xc7, 0x00, 0x10, 0x00, 0x00];
    const LOAD_EAX_FROM_RDI: &[u8] = &[0x8b, 0x07];
    const LOAD_EAX_FROM_RSI_AT_RAX: &[u8] = &[0x8b, 0x04, 0x86];
    const ADDSS_FROM_RDI: &[u8] = &[0xf3, 0x0f, 0x58, 0x07];
    const VADDPS_FROM_RDI: &[u8] = &[0xc5, 0xfc, 0x58, 0x07];
    const XORPS: &[u8] = &[0x0f, 0x57, 0xc0];

    #[test]
    fn an_access_is_judged_by_how_its_address_moves() {
        assert_eq!(in_loop(&[LOAD_EAX_FROM_RSI_AT_RAX], 0), (Cost::Scattered, false));
        assert_eq!(
            in_loop(&[LOAD_EAX_FROM_RDI, LOAD_EAX_FROM_RSI_AT_RAX, ADD_4_TO_RDI], 0).0,
            Cost::Streaming
        );
        assert_eq!(
            in_loop(&[LOAD_EAX_FROM_RDI, LOAD_EAX_FROM_RSI_AT_RAX, ADD_4_TO_RDI], 1).0,
            Cost::Scattered
        );
        assert_eq!(in_loop(&[ADDSS_FROM_RDI, ADD_4096_TO_RDI], 0), (Cost::Scattered, false));
        assert_eq!(in_loop(&[ADDSS_FROM_RDI, XORPS, ADD_4_TO_RDI], 0), (Cost::Computing, false));
        assert_eq!(in_loop(&[VADDPS_FROM_RDI, ADD_4_TO_RDI], 0), (Cost::Streaming, true));
        assert_eq!(in_loop(&[&[0xf0, 0xff, 0x07]], 0).0, Cost::Atomic);
    }

    #[test]
    fn a_stride_may_wait_in_a_register() {
        let cost = |stride: u32| {
            let (set_esi, add_rsi_to_rdi) =
                ([&[0xbe], &stride.to_le_bytes()[..]].concat(), [0x48, 0x01, 0xf7]);
            let bytes = [&set_esi, VADDPS_FROM_RDI, &add_rsi_to_rdi, &[0x75, 0xf7]].concat();
            Listing::decode(&bytes, 0, &BTreeSet::new()).cost(1)
        };
        assert_eq!([cost(32), cost(4096)], [Cost::Streaming, Cost::Scattered]);
    }

    #[test]
    fn a_lanes_load_leads_to_what_computed_its_address() {
        let (lea_rcx, insert_from_rax_at_rcx) =
            ([0x48, 0x8d, 0x4f, 0x10], [0x66, 0x0f, 0x3a, 0x22, 0x04, 0x88, 1]);
        let bytes =
            [&lea_rcx, ADD_4_TO_RDI, &insert_from_rax_at_rcx, VADDPS_FROM_RDI, &[0x75, 0xeb]].concat();
        let listing = Listing::decode(&bytes, 0, &BTreeSet::new());
        assert_eq!([2, 3].map(|index| listing.lane_load(index)), [Some((4, 0)), None]);
    }

    #[test]
    fn a_sample_corrects_a_wrong_start() {
        let listing = Listing::decode(&[&[0x05], ADD_4_TO_RDI].concat(), 0, &[1].into());
        assert_eq!(listing.instructions[listing.index_of(1).unwrap()].op0_register(), Register::RDI);
    }
}
