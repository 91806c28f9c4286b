//! Turns OpenCL C and C++ for OpenCL into SPIR-V with clang and llvm-spirv.
//!
//! The tools are subprocesses, and results are cached on disk by content.

mod cache;
mod cache_folder;
mod clang;
mod device;
mod error;
mod job;
mod llvm_text;
mod options;
mod process;
mod prune;
mod rewrite;
mod toolchain;
mod translate;
mod unfold;

use std::path::PathBuf;

pub use cache_folder::{cache_folder, write_unless_held, write_whole};
pub use device::{EXTENSIONS, FEATURES};
pub use error::{Error, SOURCE_LIMIT};
use job::Job;
pub use job::{Compiled, Header, SOURCE_PREFIX, source_name};
pub use options::{BuildOptions, Standard};
pub use prune::prune_cache;
pub use toolchain::Toolchain;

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
    let (compiled, inputs) = clang::run(&job)?;
    entry.store(&compiled, &inputs);
    prune_cache();
    Ok(compiled)
}
