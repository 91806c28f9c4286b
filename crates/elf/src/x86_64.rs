//! What is particular to the processor.

use gimli::{Register, X86_64};

pub const MACHINE: object::elf::Machine = object::elf::EM_X86_64;
pub const PAGE: u64 = 4096;
pub const FRAME_POINTER: Register = X86_64::RBP;
/// The one that Cranelift pins.
pub const WORK_ITEM: Register = X86_64::R15;
