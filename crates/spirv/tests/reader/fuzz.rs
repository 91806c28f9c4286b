//! Damaged modules give an error or valid IR. CLSCOPE_FUZZ_ROUNDS asks for a longer run, and
//! CLSCOPE_FUZZ_MODULE for another module to start from.

use clscope_spirv::{Options, read};
use fastrand::Rng;

use crate::assert_valid;

/// The positions of the instructions.
fn starts(words: &[u32]) -> Vec<usize> {
    let next = |&at: &usize| Some(at + (words[at] >> 16) as usize).filter(|&at| at < words.len());
    std::iter::successors(Some(5), next).collect()
}

fn damage(words: &mut [u32], original: &[u32], starts: &[usize], random: &mut Rng) {
    let mut pick = || starts[random.usize(..starts.len())];
    let (at, other) = (pick(), pick());
    let length = |at: usize| (original[at] >> 16) as usize;
    let operand = at + random.usize(..length(at)).max(1).min(length(at) - 1);
    match random.u8(..8) {
        0 => words[at] = words[at] & !0xFFFF | original[other] & 0xFFFF,
        1 => words[at] = words[at] & !0xFFFF | random.u32(..410),
        2 => words[operand] = words[operand].wrapping_add_signed(random.i32(-4..=4)),
        3 => words[operand] ^= 1 << random.u32(..32),
        4 => words[operand] = [0, 1, 3, 24, u32::MAX, 1 << 31][random.usize(..6)],
        5 if length(at) == length(other) => {
            words[at..at + length(at)].copy_from_slice(&original[other..other + length(at)]);
        }
        _ => words[operand] = original[other + random.usize(..length(other))],
    }
}

#[test]
fn damaged_modules() {
    let seed = match std::env::var("CLSCOPE_FUZZ_MODULE") {
        Ok(path) => std::fs::read(path).unwrap(),
        Err(_) => crate::spirv(include_str!("everything.cl"), "-cl-std=CL3.0"),
    };
    let options = Options { numeric: true, ..Options::default() };
    assert_valid(&read(&[&seed], &options).unwrap());
    let original: Vec<_> = seed.as_chunks().0.iter().map(|&it| u32::from_le_bytes(it)).collect();
    let starts = starts(&original);

    let rounds = std::env::var("CLSCOPE_FUZZ_ROUNDS").map_or(1500, |text| text.parse().unwrap());
    let mut accepted = 0;
    for round in 0..rounds {
        let (mut words, mut random) = (original.clone(), Rng::with_seed(round));
        (0..random.u8(1..4)).for_each(|_| damage(&mut words, &original, &starts, &mut random));
        let mut bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        if round % 50 == 0 {
            bytes.truncate(random.usize(..bytes.len()));
        }
        let attempt = || read(&[&bytes], &options).map(|module| assert_valid(&module));
        let result = std::panic::catch_unwind(attempt).unwrap_or_else(|_| panic!("round {round}"));
        accepted += u64::from(result.is_ok());
    }
    assert!(0 < accepted && accepted < rounds, "{accepted} modules were accepted");
}
