//! Runs a target on the virtual device, and records its programs and launches.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::{Context, Result};
use clscope_launcher::{ConnectionId, Ending, Observer};
use clscope_report::{Event, LaunchShape, Process, ProgramCode, Settings};
use clscope_results::render::Console;
use clscope_sources::Sources;
use clscope_targets::{Target, add_kernel_file};

use super::{KernelLaunches, Program, Workload};
use crate::collector::Collector;
use crate::library;
use crate::options::ReportOptions;
use crate::reporter::Reporter;

/// Keeps the programs and launches, and passes other events on as for `check`.
struct Recorder<'a> {
    collector: Collector<'a>,
    sources: Sources,
    processes: HashMap<ConnectionId, Process>,
    programs: HashMap<String, (ProgramCode, Process)>,
    launches: Vec<(String, usize, LaunchShape)>,
}

pub fn record_run(
    target: &Target,
    settings: &Settings,
    timeout: Option<Duration>,
) -> Result<Workload> {
    let file = if let Target::LaunchFile { kernel_file, .. } = target {
        Some(kernel_file.clone())
    } else {
        None
    };
    let settings = &Settings { check_api: file.is_some(), ..settings.clone() };
    let mut sources = Sources::new(
        std::env::current_dir().context("cannot find the working folder")?,
        target.words(),
    );
    target.source_files().iter().for_each(|file| add_kernel_file(&mut sources, file));
    let quietly = ReportOptions { max_errors: 0, ..ReportOptions::default() };
    let (library, mut reporter) =
        (library::find()?, Reporter::new(quietly, Console::standard_error())?);
    let (collector, processes, programs) =
        (Collector::new(target, settings, &mut reporter)?, HashMap::new(), HashMap::new());
    let mut recorder = Recorder { collector, sources, processes, programs, launches: Vec::new() };
    let ending = clscope_launcher::run(
        target.command(&library)?,
        &library,
        settings,
        timeout,
        &mut recorder,
    )?;
    clscope_launcher::stop_catching_signals()?;
    let Recorder { collector, sources, programs, mut launches, .. } = recorder;
    collector.finish(ending);
    if let Ending::Interrupted(_) = ending {
        launches.clear();
    }

    let read = |(id, (code, process))| Ok((id, Program::read(code, process, file.clone())?));
    let programs: HashMap<String, _> = programs.into_iter().map(read).collect::<Result<_>>()?;
    let (mut kernels, mut places, mut seen) =
        (Vec::<KernelLaunches>::new(), HashMap::new(), HashSet::new());
    for (id, index, launch) in launches.iter().filter(|launch| seen.insert(*launch)) {
        let program = programs.get(id).context("a kernel ran whose program was not reported")?;
        if settings.selects(&program.module.kernels[*index].display_name) {
            let place = *places.entry((id, index)).or_insert(kernels.len());
            if place == kernels.len() {
                let (launches, preconditions) = Default::default();
                kernels.push(KernelLaunches {
                    program: program.clone(),
                    index: *index,
                    launches,
                    preconditions,
                });
            }
            kernels[place].launches.push(launch.clone());
        }
    }
    Ok(Workload { kernels, sources, run: reporter.report })
}

impl Observer for Recorder<'_> {
    fn event(&mut self, from: ConnectionId, event: Event) {
        match event {
            Event::Program { id, code } => {
                self.programs
                    .insert(id, (code, self.processes.get(&from).cloned().unwrap_or_default()));
                return;
            }
            Event::Shape { program, kernel, shape } => {
                return self.launches.push((program, kernel, shape));
            }
            Event::Process(ref process) => _ = self.processes.insert(from, process.clone()),
            Event::Source { ref name, ref text } => self.sources.add_program(name.clone(), text),
            _ => {}
        }
        self.collector.event(from, event);
    }

    fn disconnected(&mut self, connection: ConnectionId) {
        self.collector.disconnected(connection);
    }

    fn tick(&mut self) {
        self.collector.tick();
    }

    fn is_in_long_launch(&self) -> bool {
        self.collector.is_in_long_launch()
    }

    fn notice(&mut self, message: &str) {
        self.collector.notice(message);
    }
}
