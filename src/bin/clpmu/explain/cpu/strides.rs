//! How far an address moves from one round of a loop to the next.

use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};
use std::collections::HashMap;

/// What each register gains in a round, or `None` if that varies. Those that are absent never change.
#[derive(Default)]
struct Strides(HashMap<Register, Option<i64>>);

/// How many instructions ahead of a loop are searched for the constants that it adds.
const PRELUDE: usize = 32;

/// The stride in bytes of the memory operand of `body[index]`, or `None` if it is no constant. `before` is the code
/// ahead of the loop.
pub fn of_address(before: &[Instruction], body: &[Instruction], index: usize) -> Option<i64> {
    let (mut factory, mut strides) = (InstructionInfoFactory::new(), Strides::default());
    let mut constants = HashMap::new();
    for instruction in &before[before.len().saturating_sub(PRELUDE)..] {
        let value = constant(instruction, 1).filter(|_| instruction.mnemonic() == Mnemonic::Mov);
        constants
            .extend(registers(&mut factory, instruction).1.into_iter().map(|register| (register, value)));
    }
    for instruction in body {
        registers(&mut factory, instruction).1.iter().for_each(|changed| _ = constants.remove(changed));
    }
    // A register counts the rounds if the loop only ever adds constants to it.
    for instruction in body {
        for register in registers(&mut factory, instruction).1 {
            let stride = strides.0.entry(register).or_insert(Some(0));
            *stride = stride.and_then(|stride| stride.checked_add(step(instruction, &constants)?));
        }
    }
    for instruction in &body[..index] {
        let (read, written) = registers(&mut factory, instruction);
        let is_invariant = read.iter().all(|&register| strides.of(register) == Some(0));
        let stride = if is_invariant { Some(0) } else { strides.of_result(instruction) };
        strides.0.extend(written.into_iter().map(|register| (register, stride)));
    }
    strides.of_address(&body[index])
}

impl Strides {
    fn of(&self, register: Register) -> Option<i64> {
        self.0.get(&register.full_register()).copied().unwrap_or(Some(0))
    }

    fn of_address(&self, instruction: &Instruction) -> Option<i64> {
        let scaled =
            self.of(instruction.memory_index())?.checked_mul(instruction.memory_index_scale().into())?;
        scaled.checked_add(self.of(instruction.memory_base())?)
    }

    fn of_operand(&self, instruction: &Instruction, operand: u32) -> Option<i64> {
        match instruction.op_kind(operand) {
            OpKind::Register => self.of(instruction.op_register(operand)),
            OpKind::Memory => self.of_address(instruction).filter(|&stride| stride == 0),
            _ => Some(0),
        }
    }

    fn of_result(&self, instruction: &Instruction) -> Option<i64> {
        let (operand, constant) =
            (|index| self.of_operand(instruction, index), |index| constant(instruction, index));
        match instruction.mnemonic() {
            Mnemonic::Mov | Mnemonic::Movsxd | Mnemonic::Movzx => operand(1),
            Mnemonic::Cdqe => self.of(Register::RAX),
            Mnemonic::Lea => self.of_address(instruction),
            Mnemonic::Inc | Mnemonic::Dec => operand(0),
            // Compilers add with `or` where they know that no bit is in both.
            Mnemonic::Add | Mnemonic::Or => operand(0)?.checked_add(operand(1)?),
            Mnemonic::Sub => operand(0)?.checked_sub(operand(1)?),
            Mnemonic::And => operand(0).filter(|_| operand(1) == Some(0)),
            Mnemonic::Shl => operand(0)?.checked_mul(1 << (constant(1)? & 63)),
            Mnemonic::Sar | Mnemonic::Shr => Some(operand(0)? >> (constant(1)? & 63)),
            Mnemonic::Imul => operand(1)?.checked_mul(constant(2)?),
            _ => None,
        }
    }
}

/// The constant that `instruction` adds to its register, if that is what it does.
fn step(instruction: &Instruction, constants: &HashMap<Register, Option<i64>>) -> Option<i64> {
    let amount = || {
        constant(instruction, 1).or_else(|| *constants.get(&instruction.op1_register().full_register())?)
    };
    let is_own_base = instruction.memory_base().full_register() == instruction.op0_register().full_register();
    match instruction.mnemonic() {
        Mnemonic::Inc => Some(1),
        Mnemonic::Dec => Some(-1),
        Mnemonic::Add => amount(),
        Mnemonic::Sub => amount()?.checked_neg(),
        Mnemonic::Lea if is_own_base && instruction.memory_index() == Register::None => {
            Some(instruction.memory_displacement64() as i64)
        }
        _ => None,
    }
}

fn constant(instruction: &Instruction, operand: u32) -> Option<i64> {
    (operand < instruction.op_count())
        .then(|| instruction.try_immediate(operand).ok())?
        .map(|bits| bits as i64)
}

/// The registers that `instruction` reads, and those that it writes.
pub fn registers(
    factory: &mut InstructionInfoFactory,
    instruction: &Instruction,
) -> (Vec<Register>, Vec<Register>) {
    let used = factory.info(instruction).used_registers();
    let without = |left_out: [OpAccess; 2]| {
        let others = used.iter().filter(|used| !left_out.contains(&used.access()));
        Vec::from_iter(others.map(|used| used.register().full_register()))
    };
    (without([OpAccess::Write, OpAccess::NoMemAccess]), without([OpAccess::Read, OpAccess::CondRead]))
}
