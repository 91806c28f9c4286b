//! Turns OpenCL C and C++ for OpenCL into SPIR-V with clang and llvm-spirv.
//!
//! The tools are subprocesses, and results are cached on disk by content.

mod cache;
mod device;
mod folded;
mod options;
mod pipeline;
mod process;
mod prune;
mod rewrite;
mod toolchain;

use std::path::PathBuf;

pub use cache::{cache_folder, write_unless_held, write_whole};
pub use device::{EXTENSIONS, FEATURES};
pub use options::{BuildOptions, Standard};
pub use prune::prune_cache;
pub use toolchain::Toolchain;

/// The most bytes that a source and its embedded headers may have together.
pub const SOURCE_LIMIT: usize = 32 << 20;

/// The start of every [`source_name`].
pub const SOURCE_PREFIX: &str = "/clscope-source/";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("invalid build options: {0}")]
    InvalidOptions(String),
    /// The source is wrong. This is the compiler's log.
    #[error("{0}")]
    Rejected(String),
    #[error("{0}")]
    NoCompiler(String),
    #[error("the source has {0} bytes, and the limit is {SOURCE_LIMIT}")]
    TooLarge(usize),
    /// A tool failed on a source that may well be right.
    #[error("{tool} could not translate this program:\n{log}")]
    Tool { tool: String, log: String },
    #[error("could not run the compiler: {0}")]
    Io(#[from] std::io::Error),
}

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

/// Compiles one translation unit, unoptimised. Relative paths start at the working folder.
pub fn compile(
    source: &str,
    options: &BuildOptions,
    headers: &[Header],
) -> Result<Compiled, Error> {
    let bytes = source.len() + headers.iter().map(|header| header.text.len()).sum::<usize>();
    if bytes > SOURCE_LIMIT {
        return Err(Error::TooLarge(bytes));
    }
    let job = Job {
        tools: Toolchain::find()?,
        source,
        options,
        headers,
        folder: std::env::current_dir().unwrap_or_else(|_| PathBuf::from("/")),
    };
    let entry = cache::Entry::for_job(&job);
    if let Some(compiled) = entry.load() {
        return Ok(compiled);
    }
    let (compiled, inputs) = pipeline::run(&job)?;
    entry.store(&compiled, &inputs);
    prune_cache();
    Ok(compiled)
}

struct Job<'a> {
    tools: &'static Toolchain,
    source: &'a str,
    options: &'a BuildOptions,
    headers: &'a [Header<'a>],
    /// The working folder when the build was asked for.
    folder: PathBuf,
}
