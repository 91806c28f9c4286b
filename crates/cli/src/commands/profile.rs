//! `clscope profile`

use std::path::PathBuf;

use anyhow::Result;
use clscope_files::{Format, Outputs};
use clscope_report::Settings;
use clscope_results::files;
use clscope_results::render::Console;

use super::check::check;
use crate::options::{ReportOptions, RunOptions, TargetArguments};
use crate::profile::{PAGE_START, Roof, callgrind, html, text};
use crate::reporter::Reporter;

const JSON: Format =
    Format { noun: "a profile", starts: &[r#"{"version":1,"model":"#], extensions: &["json"] };
const HTML: Format =
    Format { noun: "a profile's page", starts: &[PAGE_START], extensions: &["html"] };
const CALLGRIND: Format = Format {
    noun: "a Callgrind file",
    starts: &["# callgrind format"],
    extensions: &["callgrind"],
};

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
    let outputs = &mut Outputs::new(target.inputs());
    let json = files::claim(outputs, arguments.json.as_deref(), &JSON)?;
    let page = files::claim(outputs, arguments.html.as_deref(), &HTML)?;
    let calls = files::claim(outputs, arguments.callgrind.as_deref(), &CALLGRIND)?;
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
    // Every file is tried, so that one failure does not lose the others.
    let results = [
        json.map(|output| output.write_json(&profile)),
        page.map(|output| output.write(html(&profile, roof))),
        calls.map(|output| output.write(callgrind(&profile))),
    ];
    results.into_iter().flatten().collect::<Result<()>>()?;
    Ok(status)
}
