//! Finds the OpenCL library that programs are to load.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

const NAME: &str = "libclscope_opencl.so";

pub fn find() -> Result<PathBuf> {
    let beside = env::current_exe().context("cannot find clscope's own file")?.with_file_name(NAME);
    ensure!(beside.is_file(), "{} is missing; `cargo build --release` makes it", beside.display());
    Ok(beside)
}
