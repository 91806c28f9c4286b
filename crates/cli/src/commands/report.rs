//! `clscope report`

use std::path::PathBuf;

use anyhow::Result;
use clscope_results::Report;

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
    let mut reporter = Reporter::with_files(arguments.report, arguments.files.clone())?;
    for file in &arguments.files {
        reporter.merge(Report::read(file)?);
    }
    reporter.finish()
}
