//! Z3, as one subprocess for each query.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::Error;
use crate::term::{Model, Script, Term, Terms};

const MEMORY_MEGABYTES: u32 = 2048;

/// Any number of threads may share it. It runs at most `threads` queries at once.
pub struct Solver {
    program: PathBuf,
    threads: usize,
    running: Mutex<usize>,
    finished: Condvar,
    queries: AtomicU64,
}

pub(crate) enum Answer {
    Impossible,
    Possible(Model),
    /// It ran out of time or memory.
    Undecided,
}

impl Solver {
    pub fn new(program: PathBuf, threads: usize) -> Solver {
        let (running, finished, queries) = Default::default();
        Solver { program, threads, running, finished, queries }
    }

    /// How many queries have been answered.
    pub fn queries(&self) -> u64 {
        self.queries.load(Relaxed)
    }

    fn run(&self, script: &Script, deadline: Instant, most: Duration) -> Result<Answer, Error> {
        let mut running = self.running.lock();
        self.finished.wait_while(&mut running, |running| *running >= self.threads);
        *running += 1;
        drop(running);
        let time = deadline.saturating_duration_since(Instant::now()).min(most);
        let output = if time.is_zero() { Ok("timeout".into()) } else { self.output(script, time) };
        *self.running.lock() -= 1;
        self.finished.notify_one();
        self.queries.fetch_add(1, Relaxed);
        let output = output.map_err(|error| Error::Solver(error.to_string()))?;
        let (first, rest) = output.split_once('\n').unwrap_or((&output, ""));
        match first {
            "unsat" => Ok(Answer::Impossible),
            "sat" => Ok(script.model(rest).map_or(Answer::Undecided, Answer::Possible)),
            _ if first.starts_with("(error") && !first.contains("memory") => {
                Err(Error::Solver(first.to_owned()))
            }
            _ => Ok(Answer::Undecided),
        }
    }

    fn output(&self, script: &Script, time: Duration) -> io::Result<String> {
        let mut child = Command::new(&self.program)
            .args(["-in", "-smt2", &format!("-memory:{MEMORY_MEGABYTES}")])
            .arg(format!("-T:{}", time.as_secs_f64().ceil()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut input = child.stdin.take().expect("it is piped");
        let output = std::thread::scope(|scope| {
            // A solver that stops reading has given up, and its output says so.
            scope.spawn(move || input.write_all(script.text.as_bytes()));
            child.wait_with_output()
        })?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

/// The solver, for one launch.
#[derive(Clone, Copy)]
pub(crate) struct Session<'a> {
    pub solver: &'a Solver,
    pub deadline: Instant,
    /// For one query.
    pub patience: Duration,
}

impl Session<'_> {
    /// For queries that only save time or improve an answer.
    pub fn hasty(self) -> Self {
        Session { patience: self.patience / 5, ..self }
    }

    pub fn is_over(&self) -> bool {
        Instant::now() >= self.deadline
    }

    pub fn solve(&self, terms: &mut Terms, formula: Term) -> Result<Answer, Error> {
        Ok(self.solve_each(terms, &[formula])?.remove(0))
    }

    pub fn solve_each(&self, terms: &mut Terms, formulas: &[Term]) -> Result<Vec<Answer>, Error> {
        let mut answers = Vec::new();
        for batch in formulas.chunks(self.solver.threads * 8) {
            let mut job = |&formula: &Term| match terms.is_false(formula) {
                true => Err(Answer::Impossible),
                false if self.is_over() => Err(Answer::Undecided),
                false => Ok(terms.script(formula)),
            };
            let jobs: Vec<Result<Script, Answer>> = batch.iter().map(&mut job).collect();
            std::thread::scope(|scope| {
                let run = |script| self.solver.run(&script, self.deadline, self.patience);
                let start = |job: Result<_, _>| job.map(|script| scope.spawn(move || run(script)));
                for job in jobs.into_iter().map(start).collect::<Vec<_>>() {
                    answers.push(job.map_or_else(Ok, |run| run.join().expect("it can't panic")));
                }
            });
        }
        answers.into_iter().collect()
    }
}
