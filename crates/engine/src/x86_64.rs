//! What is particular to the processor.
#![allow(unsafe_code)]

use std::arch::asm;

/// Gives a thread IEEE arithmetic for as long as it lives. A host program built with fast math
/// flushes denormals, and one may have changed the rounding or unmasked exceptions.
pub(crate) struct StandardFloats(u32);

const STANDARD: u32 = 0x1f80;

fn set(control: u32) {
    // SAFETY: the value is the standard one, or one that the register has held.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &control, options(nostack, readonly)) }
}

impl StandardFloats {
    pub fn new() -> StandardFloats {
        let mut before = 0;
        // SAFETY: it only writes to `before`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut before, options(nostack)) }
        set(STANDARD);
        StandardFloats(before)
    }
}

impl Drop for StandardFloats {
    fn drop(&mut self) {
        set(self.0);
    }
}

/// Turns the load of a byte that the code starts with into a prefetch, which Cranelift lacks. The
/// two have one encoding but for the opcode and the register. None if it is no such load.
pub(crate) fn make_prefetch(code: &mut [u8]) -> Option<()> {
    const WIDE_OR_HIGH_REGISTER: u8 = 0b1100;
    let instruction = match code {
        [prefix @ 0x40..=0x4f, rest @ ..] => {
            *prefix &= !WIDE_OR_HIGH_REGISTER;
            rest
        }
        _ => code,
    };
    let [0x0f, opcode @ 0xb6, operands, ..] = instruction else { return None };
    (*opcode, *operands) = (0x18, *operands & 0b1100_0111 | 0b1000);
    Some(())
}
