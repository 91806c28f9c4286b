//! Runs Z3, as one subprocess for each attempt at a query.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::Error;
use crate::smt::{Query, Theory};
use crate::term::{Model, Term, Terms};

const MEMORY_MEGABYTES: u32 = 2048;
/// Each theory is tried for this long before either is given more time.
const FIRST_TRY: Duration = Duration::from_secs(1);

/// Runs at most `threads` queries at once, however many threads share it.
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
    /// The solver ran out of time or memory.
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

    fn run(&self, terms: &Terms, query: &Query, session: Session) -> Result<Answer, Error> {
        let mut running = self.running.lock();
        self.finished.wait_while(&mut running, |running| *running >= self.threads);
        *running += 1;
        drop(running);
        let answer =
            self.answer(terms, query, session.deadline.min(Instant::now() + session.query_limit));
        *self.running.lock() -= 1;
        self.finished.notify_one();
        self.queries.fetch_add(1, Relaxed);
        answer
    }

    fn answer(&self, terms: &Terms, query: &Query, deadline: Instant) -> Result<Answer, Error> {
        let mut is_spurious = false;
        let first_tries = query.theories(terms).map(|theory| (theory, FIRST_TRY));
        let all = deadline.saturating_duration_since(Instant::now());
        for (theory, most) in
            first_tries.into_iter().chain([(Theory::Integers, all / 4), (Theory::Bits, all)])
        {
            let time = deadline.saturating_duration_since(Instant::now()).min(most);
            if time.is_zero() || is_spurious && theory == Theory::Integers {
                continue;
            }
            let output = self.output(&query.script(terms, theory), time);
            let output = output.map_err(|error| Error::Solver(error.to_string()))?;
            match output.split_once('\n').unwrap_or((&output, "")) {
                ("unsat", _) => return Ok(Answer::Impossible),
                ("sat", values) => match query.model(terms, values) {
                    Some(model) => return Ok(Answer::Possible(model)),
                    None => is_spurious = true,
                },
                (line, _) if line.starts_with("(error") && !line.contains("memory") => {
                    return Err(Error::Solver(line.to_owned()));
                }
                _ => {}
            }
        }
        Ok(Answer::Undecided)
    }

    pub(crate) fn output(&self, script: &str, time: Duration) -> io::Result<String> {
        let mut child = Command::new(&self.program)
            .args(["-in", "-smt2", &format!("-memory:{MEMORY_MEGABYTES}")])
            .arg(format!("-T:{}", time.as_secs_f64().ceil()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut input = child.stdin.take().expect("standard input is piped");
        let output = std::thread::scope(|scope| {
            // A solver that stops reading has given up, and its output says so.
            scope.spawn(move || input.write_all(script.as_bytes()));
            child.wait_with_output()
        })?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

/// The solver with the time limits of one launch.
#[derive(Clone, Copy)]
pub(crate) struct Session<'a> {
    pub solver: &'a Solver,
    pub deadline: Instant,
    /// The most time that one query may take.
    pub query_limit: Duration,
}

impl Session<'_> {
    /// A session for optional queries, which only save time or improve an answer.
    pub fn optional(self) -> Self {
        Session { query_limit: self.query_limit / 5, ..self }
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
                false => Ok(Query::new(terms, formula)),
            };
            let jobs: Vec<Result<Query, Answer>> = batch.iter().map(&mut job).collect();
            let terms = &*terms;
            std::thread::scope(|scope| {
                let run = |query| self.solver.run(terms, &query, *self);
                let start = |job: Result<_, _>| job.map(|query| scope.spawn(move || run(query)));
                for job in jobs.into_iter().map(start).collect::<Vec<_>>() {
                    answers.push(
                        job.map_or_else(Ok, |run| run.join().expect("a query does not panic")),
                    );
                }
            });
        }
        answers.into_iter().collect()
    }
}
