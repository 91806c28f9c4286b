//! `clscope replay`

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clscope_capture::{Capture, Comparison, Difference, Element, Launch, Tolerance};
use clscope_results::render::Console;
use clscope_results::render::table::{counted, grouped, heading, printable, table};
use clscope_targets::Target;

use super::check::check;
use super::hosts::Request;
use crate::options::{ReportOptions, RunOptions};
use crate::reporter::Reporter;

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 if the results agree, 1 if they differ or an error was found, \
                        and 2 if clscope could not do its job."
)]
pub struct Arguments {
    /// A folder that `clscope capture` made
    folder: PathBuf,
    /// Floats agree within this fraction of the real device's value, plus the absolute tolerance
    #[arg(long, value_name = "FRACTION", default_value = "1e-5", value_parser = tolerance)]
    tolerance: f64,
    /// The difference that any two floats may have
    #[arg(long, value_name = "NUMBER", default_value = "1e-8", value_parser = tolerance)]
    absolute_tolerance: f64,
    /// Compare memory of unknown type as this, and not as bytes
    #[arg(long = "as", value_name = "TYPE", value_parser = element())]
    assumed: Option<Element>,
    #[command(flatten)]
    run: RunOptions,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or("expected a number of 0 or more, such as 1e-4")
}

fn element() -> impl TypedValueParser<Value = Element> {
    PossibleValuesParser::new(Element::names())
        .try_map(|it| Element::of_type(&it).ok_or("unknown type"))
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let results = tempfile::NamedTempFile::with_prefix("clscope-")?;
    let (relative, absolute) = (arguments.tolerance, arguments.absolute_tolerance);
    let tolerance = Tolerance { relative, absolute, assumed: arguments.assumed };
    let request = serde_json::to_string(&Request { tolerance, results: results.path().into() })?;
    let target = Target::capture(&arguments.folder, Some(request))?;
    let launches = Capture::open(&arguments.folder)?.manifest.launches;

    let settings = arguments.run.settings();
    let mut reporter = Reporter::new(ReportOptions::usual(), Console::standard_error())?;
    check(&target, settings.clone(), arguments.run.timeout, &mut reporter)?;
    let status = reporter.finish()?;
    // With no results, the capture's host has already printed why.
    let Ok(comparisons) = serde_json::from_slice::<Vec<Comparison>>(&fs::read(&results)?) else {
        return Ok(if status == 0 { clscope_results::FAILED } else { status });
    };
    let console = &mut Console::standard_error();
    let (mut compared, mut differing, mut tolerated) = (0, 0, 0);
    for (launch, comparison) in
        launches.iter().zip(comparisons).filter(|it| settings.selects(&it.0.name))
    {
        if !launch.finished {
            console.note(&format!(
                "{} never ended on the real device, so it has no results",
                title(launch)
            ));
            continue;
        }
        comparison.differences.iter().for_each(|it| console.text(&describe(launch, it)));
        (compared, tolerated) = (compared + 1, tolerated + comparison.tolerated);
        differing += u64::from(!comparison.differences.is_empty());
    }
    let launches = counted(compared, "launch", "launches");
    let verdict = match differing {
        0 if compared == 0 => "no results were compared".into(),
        0 => format!("the results of {launches} agree with the real device's"),
        _ => format!("the results of {differing} of {launches} differ from the real device's"),
    };
    let floats =
        format!("; {} within the tolerance", counted(tolerated, "float differs", "floats differ"));
    console.note(&(verdict + if tolerated > 0 { &floats } else { "" }));
    Ok(match (differing, status) {
        (0, 0) if compared == 0 => clscope_results::FAILED,
        (0, _) => status,
        _ => clscope_results::FOUND_ERROR,
    })
}

fn title(launch: &Launch) -> String {
    format!("launch {} of `{}`", launch.number, printable(&launch.name))
}

fn describe(launch: &Launch, difference: &Difference) -> String {
    let Difference { memory, element, elements, differing, examples, worst } = difference;
    let (memory, unit) = (printable(memory), if element.is_some() { "elements" } else { "bytes" });
    let row = |[index, real, ours]: &[String; 3]| {
        vec![format!("    {memory}{index}"), real.clone(), ours.clone()]
    };
    let mut rows = vec![heading(&["", &printable(&launch.device), "clscope"])];
    rows.extend(examples.iter().map(row));
    rows.extend(worst.iter().map(|worst| [row(worst), vec!["(the furthest)".into()]].concat()));
    let advice =
        "    its type is unknown: build SYCL with -g, or give `--as float` or another type\n";
    format!(
        "\n{}: `{memory}` differs in {} of {} {unit}\n{}{}",
        title(launch),
        grouped(*differing),
        grouped(*elements),
        table(&rows, &[0]),
        if element.is_some() { "" } else { advice }
    )
}
