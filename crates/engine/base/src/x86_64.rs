//! What is particular to the processor.
#![allow(unsafe_code)]

use std::arch::asm;

/// Gives a thread IEEE arithmetic for as long as it lives. A host program built with fast math
/// flushes denormals, and one may have changed the rounding or unmasked exceptions.
pub struct StandardFloats(u32);

const STANDARD: u32 = 0x1f80;

fn set(control: u32) {
    // SAFETY: the value is the standard one, or one that the register has held.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &control, options(nostack, readonly)) }
}

impl StandardFloats {
    pub fn enable() -> StandardFloats {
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
