//! `clscope profile`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clscope_report::Settings;
use clscope_results::files;
use clscope_results::render::Console;

use super::check::check;
use crate::options::{ReportOptions, RunOptions, TargetArguments};
use crate::profile::{Roof, callgrind, html, text};
use crate::reporter::Reporter;

#[derive(clap::Args)]
#[command(after_help = "The checks stay on, and the exit status is that of `clscope check`.")]
pub struct Arguments {
    #[command(flatten)]
    target: TargetArguments,
    /// Write the counts as JSON; %p stands for the process id and %q{VAR} for a variable
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a page with the annotated source and a roofline plot
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the counts for KCachegrind
    #[arg(long, value_name = "FILE")]
    callgrind: Option<PathBuf>,
    /// The roofline's peak, in GFLOP/s; the default is an H100's in single precision
    #[arg(long, value_name = "N", default_value = "67000", value_parser = positive)]
    peak_gflops: f64,
    /// The roofline's memory bandwidth, in GB/s; the default is an H100's
    #[arg(long, value_name = "N", default_value = "3350", value_parser = positive)]
    bandwidth: f64,
    #[command(flatten)]
    run: RunOptions,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number: &f64| (1e-3..1e12).contains(number));
    number.ok_or("expected a number above 0")
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let target = arguments.target.resolve()?;
    let output = |path: &Option<PathBuf>| path.as_deref().map(files::output).transpose();
    let (json, page) = (output(&arguments.json)?, output(&arguments.html)?);
    let calls = output(&arguments.callgrind)?;
    let settings = Settings { profile: true, ..arguments.run.settings() };
    let mut reporter = Reporter::new(ReportOptions::usual(), Console::standard_error())?;
    check(&target, settings, arguments.run.timeout, &mut reporter)?;
    let profile = std::mem::take(&mut reporter.profile);
    for note in profile.notes_on_missing_launches(&reporter.report.launches) {
        reporter.notice(&note);
    }
    let status = reporter.finish()?;
    Console::standard_error().text(&text(&profile));

    let roof = Roof { gflops: arguments.peak_gflops, bandwidth: arguments.bandwidth };
    let write = |path: &Path, text: String| {
        fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
    };
    // One that fails must not lose the others.
    let results = [
        json.map(|path| files::write_json(&path, &profile)),
        page.map(|path| write(&path, html(&profile, roof))),
        calls.map(|path| write(&path, callgrind(&profile))),
    ];
    results.into_iter().flatten().collect::<Result<()>>()?;
    Ok(status)
}
