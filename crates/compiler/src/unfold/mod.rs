//! Restores the faulty operations that clang folds away even when it does not optimise.
//!
//! clang evaluates an operation on constants as it emits code: `1 / 0` becomes `poison`, and
//! `t[0][9]` on a local array of 8 columns becomes `t[1][1]`. So clang is asked for its sanitizer
//! checks, which it emits where the operation would have run, whatever it then folds. `checks`
//! removes all of them again and notes those on constants. `arithmetic` and `subscripts` then put
//! back what the notes describe. A function with no such fault is left as clang would emit it
//! without sanitizers.

mod arithmetic;
mod checks;
mod subscripts;

use crate::llvm_text::renumber;
use checks::SanitizerData;
use subscripts::StructTypes;

/// The flags that [`restore`] needs clang to have been given.
pub const CLANG_FLAGS: &[&str] = &[
    "-Xclang",
    "-fsanitize=array-bounds,integer-divide-by-zero,signed-integer-overflow,float-cast-overflow",
    // A trap takes less text than a handler, but does not show the operands.
    "-Xclang",
    "-fsanitize-trap=signed-integer-overflow,float-cast-overflow",
    // LLVM folds more as it inlines `always_inline` functions, which it does even at `-O0`.
    "-Xclang",
    "-disable-llvm-passes",
    // An attribute may not switch the checks off. `optnone` means nothing more at `-O0`.
    "-Dno_sanitize(...)=optnone",
    "-D__no_sanitize__(...)=optnone",
];

/// Takes and returns a module in LLVM's textual form.
pub fn restore(module: &str, is_cpp: bool) -> String {
    let (data, structs) = (SanitizerData::of(module), StructTypes::of(module));
    let mut result = String::with_capacity(module.len());
    let mut emit = |line| {
        result += &renumber(line, '@', &data.numbers);
        result.push('\n');
    };
    let mut lines = module.lines();
    while let Some(line) = lines.next() {
        if !SanitizerData::is_part(line) {
            emit(line.into());
        }
        if line.starts_with("define ") {
            let mut body = checks::remove(lines.by_ref().take_while(|&line| line != "}"), &data);
            subscripts::restore(&mut body, &structs, is_cpp);
            arithmetic::restore(body).into_iter().for_each(&mut emit);
            emit("}".into());
        }
    }
    result + arithmetic::DECLARATION
}
