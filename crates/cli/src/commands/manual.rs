//! Shell completions and man pages, from the command definitions.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;

pub fn completions(shell: Shell) -> Result<u8> {
    let full = Cli::command();
    let visible = full.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command =
        clap::Command::new("clscope").version(env!("CARGO_PKG_VERSION")).subcommands(visible);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "clscope", &mut script);
    io::stdout().write_all(&script).context("cannot print the script")?;
    Ok(0)
}

pub fn man(folder: &Path) -> Result<u8> {
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    Ok(0)
}
