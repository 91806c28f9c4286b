//! One compilation: what goes in and what comes out.

use std::path::PathBuf;

use crate::options::BuildOptions;
use crate::toolchain::Toolchain;

/// The start of every [`source_name`].
pub const SOURCE_PREFIX: &str = "/clscope-source/";

/// A header that is given as text, as in `clCompileProgram`.
#[derive(Clone, Copy, Debug)]
pub struct Header<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

#[derive(Clone, Debug)]
pub struct Compiled {
    pub spirv: Vec<u8>,
    /// The compiler's warnings.
    pub log: String,
}

/// The file name that a source has in logs and debug information. No such file exists.
pub fn source_name(source: &str) -> String {
    format!("{SOURCE_PREFIX}{}.cl", &blake3::hash(source.as_bytes()).to_hex()[..12])
}

pub struct Job<'a> {
    pub tools: &'static Toolchain,
    pub source: &'a str,
    pub options: &'a BuildOptions,
    pub headers: &'a [Header<'a>],
    /// The working folder when the build was asked for.
    pub folder: PathBuf,
}
