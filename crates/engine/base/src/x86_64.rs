//! What is particular to x86-64: the floating-point environment, and comparing many words at once.
#![allow(unsafe_code)]

use std::arch::asm;
use std::arch::x86_64::{
    _mm_castsi128_ps, _mm_cmpeq_epi32, _mm_loadu_si128, _mm_movemask_ps, _mm_set1_epi32,
};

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

/// A bit for each of up to 128 words, which is set if the word equals `wanted`.
#[inline]
pub fn equal_words(words: &[u32], wanted: u32) -> u128 {
    let of_four = |four: &[u32; 4]| {
        // SAFETY: every x86-64 processor has SSE2, and the load covers exactly the four words.
        unsafe {
            let equal = _mm_cmpeq_epi32(
                _mm_loadu_si128(four.as_ptr().cast()),
                _mm_set1_epi32(wanted as i32),
            );
            _mm_movemask_ps(_mm_castsi128_ps(equal)) as u64
        }
    };
    let of_half = |half: &[u32]| {
        let (fours, rest) = half.as_chunks();
        let last = rest.iter().rev().fold(0, |bits, &word| bits << 1 | u64::from(word == wanted));
        u128::from(fours.iter().rev().fold(last, |bits, four| bits << 4 | of_four(four)))
    };
    words.chunks(64).rev().fold(0, |bits, half| bits << 64 | of_half(half))
}
