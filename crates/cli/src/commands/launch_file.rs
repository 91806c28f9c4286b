//! The child process that stands in for a launch file's host program.

use std::path::PathBuf;

use anyhow::Result;
use clscope_launch_file::{LaunchFile, Outcome};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long)]
    global_mem: bool,
    library: PathBuf,
    file: PathBuf,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let file = LaunchFile::read(&arguments.file)?;
    Ok(match clscope_launch_file::run(&file, &arguments.library, arguments.global_mem)? {
        Outcome::Ran => 0,
        Outcome::Failed => crate::FAILED,
    })
}
