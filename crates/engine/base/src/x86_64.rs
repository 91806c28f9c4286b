//! Control of the x86-64 floating-point environment.
#![allow(unsafe_code)]

use std::arch::asm;

/// A guard that gives the thread default IEEE arithmetic until it is dropped. The host program may
/// have set the thread to flush denormals, to round differently or to trap.
pub struct StandardFloats(u32);

const STANDARD: u32 = 0x1f80;

fn set(control: u32) {
    // SAFETY: the value is the standard one, or one that the register has held.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &control, options(nostack, readonly)) }
}

impl StandardFloats {
    pub fn enable() -> StandardFloats {
        let mut before = 0;
        // SAFETY: the instruction writes only to `before`.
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
