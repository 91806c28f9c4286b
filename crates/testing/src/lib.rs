//! Inputs and oracles that the tests of several crates share. Everything here panics on bad input.

mod interpret;
mod operations;
mod parse;
mod random;

use clscope_compiler::BuildOptions;
use clscope_ir::Module;

pub use interpret::{Trace, interpret};
pub use parse::parse;
pub use random::{assert_same_behaviour, random_expressions, random_function};

/// Compiles OpenCL C to IR with the real compiler and reader. `options` are OpenCL build options.
pub fn compile(source: &str, options: &str) -> Module {
    let options = BuildOptions::parse(options).unwrap();
    let compiled = clscope_compiler::compile(source, &options, &[]);
    let spirv = compiled.unwrap_or_else(|error| panic!("{error}")).spirv;
    clscope_spirv::read(&[&spirv], &Default::default()).unwrap()
}
