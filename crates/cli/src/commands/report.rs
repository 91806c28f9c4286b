//! `clscope report`

use std::path::PathBuf;

use anyhow::Result;
use clscope_results::Report;
use clscope_results::render::Console;

use crate::options::ReportOptions;
use crate::reporter::Reporter;

#[derive(clap::Args)]
pub struct Arguments {
    /// Files that `clscope check --json` wrote
    #[arg(required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    report: ReportOptions,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let mut reporter = Reporter::new(arguments.report, Console::standard_error())?;
    for file in &arguments.files {
        reporter.merge(Report::read(file)?);
    }
    reporter.finish()
}
