//! Verifies every launch, several at once, and reports each kernel as its launches end.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::Result;
use clscope_ir::Loc;
use clscope_passes::{Flat, FlattenError, SourceVariables, flatten};
use clscope_report::{Frame, LaunchShape, Settings, Site};
use clscope_results::render::Console;
use clscope_verifier::{Problem, STACK_BYTES, Solver, Verdict};

use super::evidence::Evidence;
use super::replay::Replayer;
use super::results::{Outcome, Results};
use super::{Study, Subject};

const TICK: Duration = Duration::from_millis(200);

pub struct Plan<'a> {
    pub solver: Solver,
    pub replayer: Replayer,
    pub time_limit: Duration,
    pub settings: &'a Settings,
}

#[derive(Default)]
struct Shared {
    flat: OnceLock<Result<Flat, FlattenError>>,
    is_refuted: AtomicBool,
}

pub fn prove(study: &mut Study, plan: &Plan, console: &mut Console) -> Result<Results> {
    let Study { subjects, sources, run } = study;
    let subjects = &*subjects;
    let shared: Vec<Shared> = subjects.iter().map(|_| Shared::default()).collect();
    let jobs = subjects
        .iter()
        .enumerate()
        .flat_map(|(at, it)| (0..it.launches.len()).map(move |launch| (at, launch)));
    let (jobs, next, started): (Vec<_>, _, _) =
        (jobs.collect(), AtomicUsize::new(0), Instant::now());
    let mut outcomes: Vec<Vec<(usize, Outcome)>> = subjects.iter().map(|_| Vec::new()).collect();
    let mut results = Results::default();
    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        for _ in 0..plan.settings.thread_count().min(jobs.len()) {
            let (sender, jobs, next, shared) = (sender.clone(), &jobs, &next, &shared);
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                while let Some(&(at, launch)) = jobs.get(next.fetch_add(1, Relaxed)) {
                    let outcome =
                        verify(&subjects[at], &shared[at], &subjects[at].launches[launch], plan);
                    if sender.send((at, launch, outcome)).is_err() {
                        break;
                    }
                }
            })?;
        }
        drop(sender);
        let (mut done, mut reported) = (0, 0);
        while let Some(subject) = subjects.get(reported) {
            if outcomes[reported].len() == subject.launches.len() {
                let mut own = std::mem::take(&mut outcomes[reported]);
                own.sort_by_key(|&(launch, _)| launch);
                results.add(
                    subject,
                    own.into_iter().map(|it| it.1).collect(),
                    run,
                    sources,
                    console,
                );
                reported += 1;
                continue;
            }
            match receiver.recv_timeout(TICK) {
                Ok((at, launch, outcome)) => {
                    outcomes[at].push((launch, outcome?));
                    done += 1;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => anyhow::bail!("the verifier failed"),
            }
            let (kernel, queries, seconds) = (
                &subject.kernel().display_name,
                plan.solver.queries(),
                started.elapsed().as_secs(),
            );
            console.status(format!(
                "verifying `{kernel}`: {done} of {} launches done, {queries} queries, {seconds} s",
                jobs.len()
            ));
        }
        Ok(())
    })?;
    results.summarise(run, console);
    Ok(results)
}

fn verify(
    subject: &Subject,
    shared: &Shared,
    launch: &LaunchShape,
    plan: &Plan,
) -> Result<Outcome> {
    if shared.is_refuted.load(Relaxed) {
        return Ok(Outcome::Skipped);
    }
    let (module, kernel) = (&subject.program.module, subject.kernel());
    let flat = match shared.flat.get_or_init(|| flatten(module, kernel, SourceVariables::Drop)) {
        Ok(flat) => flat,
        Err(error) => {
            return Ok(Outcome::Unknown {
                reason: format!("{error} is not supported"),
                sites: Vec::new(),
                help: None,
            });
        }
    };
    let problem = Problem {
        module,
        kernel,
        flat,
        launch,
        sub_group_size: kernel
            .required_sub_group_size
            .unwrap_or(plan.settings.limits.sub_group_size),
        uniform_writes: plan.settings.uniform_writes,
        preconditions: &subject.preconditions,
        time_limit: plan.time_limit,
    };
    let sites = |places: &[Loc]| places.iter().map(|&loc| site(&problem, loc)).collect::<Vec<_>>();
    let (mut evidence, mut failure) = (Evidence::new(&plan.replayer, subject, &problem), Ok(()));
    let verdict = clscope_verifier::verify(&problem, &plan.solver, &mut |witness, suspicion| {
        let is_bug =
            evidence.try_input(witness, &sites(&suspicion.places), suspicion.is_before_start);
        is_bug.map_err(|error| failure = Err(error)).unwrap_or(false)
    })?;
    failure?;
    Ok(match verdict {
        Verdict::Proved { assumptions } => Outcome::Proved { assumptions },
        Verdict::Unknown(doubt) if !evidence.accept_hiding_error() => {
            let cannot_run = |cause| format!("`check` could not run the solver's input: {cause}");
            let help = evidence.obstacle.map(cannot_run).or(doubt.help);
            Outcome::Unknown { reason: doubt.reason, sites: sites(&doubt.places), help }
        }
        _ if shared.is_refuted.swap(true, Relaxed) => Outcome::Skipped,
        _ => Outcome::Refuted(evidence.save()?),
    })
}

/// The innermost line of the user's code, or else the kernel's own.
fn site(problem: &Problem, loc: Loc) -> Site {
    let (debug, locations) = (&problem.module.debug, &problem.flat.locations);
    let mut stack = locations.stack(loc).chain(locations.stack(problem.kernel.declared));
    let Some(place) = stack.find(|place| debug.is_user_code(place)) else { return Site::default() };
    let file = place.file.map(|file| debug.files[file].path.clone()).unwrap_or_default();
    let (line, column) = (place.line, place.column);
    let function =
        place.scope.map(|scope| debug.function_name(scope).to_owned()).unwrap_or_default();
    let stack = vec![Frame { function, file: file.clone(), line, column, library: false }];
    Site { file, line, column, stack, ..Site::default() }
}
