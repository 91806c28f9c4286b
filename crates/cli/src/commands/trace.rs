//! `clscope trace`

use std::path::PathBuf;

use anyhow::Result;
use clscope_files::{Format, Outputs};
use clscope_report::unmatched_kernel_error;
use clscope_results::render::Console;
use clscope_results::render::table::counted;
use clscope_results::{FAILED, files};

use crate::interposed::{self, ProgramArguments};
use crate::trace::{Timeline, chrome, summary};

const TRACE: Format =
    Format { noun: "a trace", starts: &[r#"{"otherData":{"version":"#], extensions: &["json"] };

#[derive(clap::Args)]
#[command(after_help = interposed::EXIT_STATUS_HELP)]
pub struct Arguments {
    #[command(flatten)]
    program: ProgramArguments,
    /// Write the trace here; %p stands for the process id and %q{VAR} for a variable
    #[arg(short, long, value_name = "FILE", default_value = "clscope-trace.json")]
    output: PathBuf,
    /// Show only kernels of this name, in which `*` matches anything; may be repeated
    #[arg(long, value_name = "NAME")]
    kernel: Vec<String>,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let program = arguments.program.resolve()?;
    let output =
        Outputs::new(program.inputs()).claim(&files::expand(&arguments.output)?, &TRACE)?;
    let run = interposed::run(&program, None)?;
    let console = &mut Console::standard_error();
    run.print_notes(console);
    let (status, why) = (run.ending.status(), run.why_nothing_was_seen());
    let timeline = Timeline::new(run, &arguments.kernel);

    let commands = || timeline.processes.iter().flat_map(|process| &process.commands);
    if timeline.launched.is_empty() && commands().next().is_none() {
        console.note(&format!("no command was seen: {why}"));
    }
    console.text(&summary(&timeline));
    for (has_ended, what) in
        [(false, "had not been seen to end when the program did"), (true, "failed")]
    {
        let untimed = || commands().filter(|it| it.times.is_none() && it.has_ended == has_ended);
        if let Some(first) = untimed().next() {
            let count = counted(untimed().count() as u64, "command", "commands");
            console.note(&format!("{count} {what}, starting with `{}`", first.name));
        }
    }
    output.write_with(|file| chrome(&timeline, file))?;
    console.note(&format!(
        "wrote {}; open it in Perfetto or chrome://tracing",
        output.path().display()
    ));
    let unmatched = unmatched_kernel_error(&arguments.kernel, &timeline.launched);
    unmatched.iter().for_each(|message| console.error(message));
    Ok(if unmatched.is_some() { FAILED } else { status })
}
