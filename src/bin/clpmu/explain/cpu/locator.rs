//! The source line of an instruction that the line table may not cover.

use super::listing::Listing;
use super::object::{Function, Location, Object};
use iced_x86::{Instruction, Mnemonic, OpKind};
use similar::{Algorithm, DiffOp};
use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

/// Two functions are the same code if this share of their instructions pair up in order.
const ALIKE: f64 = 0.6;
/// How far the compiler is taken to have moved an instruction that is out of order.
const MOVED: usize = 12;
/// The time for pairing two functions, after which the pairs are fewer.
const PATIENCE: Duration = Duration::from_secs(2);
/// How many built-in functions deep the call from the source is looked for.
const DEEPEST_CALL: usize = 4;

pub struct Locator<'a> {
    object: &'a Object<'a>,
    instructions: &'a [Instruction],
    /// For an instruction with no line, the address of one that does the same.
    twins: HashMap<u64, u64>,
}

impl<'a> Locator<'a> {
    /// PoCL 3 runs `K_workgroup`, which has no lines, but leaves beside it the function `K` that it inlined there,
    /// which has. They differ in little but their registers.
    pub fn new(object: &'a Object<'a>, listing: Option<&'a Listing>) -> Self {
        let instructions = listing.map_or(&[][..], |listing| &listing.instructions);
        let mut locator = Self { object, instructions, twins: HashMap::new() };
        for running in object.functions.iter().filter(|_| object.has_lines()) {
            let named =
                |function: &&Function<'_>| running.name.strip_suffix("_workgroup") == Some(function.name);
            if let Some(original) = object.functions.iter().find(named) {
                locator.twins.extend(pair_up(&locator.body(running), &locator.body(original)));
            }
        }
        locator
    }

    /// The line of the instruction at `address`, and then those of the calls through which it was inlined. A built-in
    /// function has the line of its calls, if they all have one.
    pub fn locations(&self, address: u64) -> Vec<Location> {
        let (mut addresses, mut found) = (BTreeSet::from([address]), BTreeSet::new());
        for _ in 0..DEEPEST_CALL {
            let mut callers = BTreeSet::new();
            for address in addresses {
                let mut locations = self.object.locations(address);
                if locations.is_empty() {
                    locations.extend(
                        self.twins.get(&address).into_iter().flat_map(|&twin| self.object.locations(twin)),
                    );
                }
                match locations.is_empty() {
                    true => callers.extend(self.calls_to(address)),
                    false => _ = found.insert(locations),
                }
            }
            addresses = callers;
        }
        found.pop_first().filter(|first| found.iter().all(|other| other[0] == first[0])).unwrap_or_default()
    }

    /// The calls and jumps from other functions to the one that holds `address`.
    fn calls_to(&self, address: u64) -> impl Iterator<Item = u64> {
        let callee = self.object.function_at(address).map(|function| &function.addresses);
        let enters = move |call: &&Instruction| {
            callee.is_some_and(|callee| {
                call.near_branch_target() == callee.start && !callee.contains(&call.ip())
            })
        };
        self.instructions.iter().filter(enters).map(Instruction::ip)
    }

    fn body(&self, function: &Function<'_>) -> Vec<&'a Instruction> {
        let inside =
            self.instructions.iter().filter(|instruction| function.addresses.contains(&instruction.ip()));
        inside.filter(|instruction| instruction.mnemonic() != Mnemonic::Nop).collect()
    }
}

/// The address of each of `running` with that of its twin in `original`; or nothing, if they are too unlike.
fn pair_up(running: &[&Instruction], original: &[&Instruction]) -> Vec<(u64, u64)> {
    let shapes = |body: &[&Instruction]| Vec::from_iter(body.iter().map(|instruction| shape(instruction)));
    let (left, right) = (shapes(running), shapes(original));
    let steps = similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        &left,
        &right,
        Some(Instant::now() + PATIENCE),
    );
    let (mut twins, mut is_taken) = (vec![None; left.len()], vec![false; right.len()]);
    let in_order = steps.iter().filter(|step| matches!(step, DiffOp::Equal { .. }));
    for (index, twin) in in_order.flat_map(|step| step.old_range().zip(step.new_range())) {
        (twins[index], is_taken[twin]) = (Some(twin), true);
    }
    if (twins.iter().flatten().count() as f64) < ALIKE * left.len() as f64 {
        return Vec::new();
    }
    let mut expected = 0;
    for (twin, shape) in twins.iter_mut().zip(&left) {
        expected = twin.unwrap_or(expected);
        let near = expected.saturating_sub(MOVED)..(expected + MOVED).min(right.len());
        let alike = near.filter(|&other| right[other] == *shape);
        *twin = twin.or_else(|| alike.min_by_key(|&other| (is_taken[other], other.abs_diff(expected))));
    }
    running
        .iter()
        .zip(twins)
        .filter_map(|(instruction, twin)| Some((instruction.ip(), original[twin?].ip())))
        .collect()
}

/// An instruction without its registers and addresses.
fn shape(instruction: &Instruction) -> (Mnemonic, Option<usize>, Option<u64>) {
    let constant = (0..instruction.op_count()).find_map(|operand| instruction.try_immediate(operand).ok());
    (instruction.mnemonic(), instruction.op_kinds().position(|kind| kind == OpKind::Memory), constant)
}
