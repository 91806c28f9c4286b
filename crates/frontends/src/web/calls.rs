//! Answers the page's calls, on the session's thread.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};
use clscope_report::debug::{Answer, Bookmark, Motion, Question};
use tokio::sync::oneshot;

use super::protocol::{Call, Reply, STALE};
use super::{Backend, breakpoints};

pub struct Job {
    pub call: Call,
    /// The channel for the reply, which closes if the page stops waiting.
    pub reply: oneshot::Sender<Result<Reply>>,
}

impl Call {
    /// Whether the call may replay the whole launch. Such a call is interrupted by any quick call,
    /// and then retried.
    pub fn is_slow(&self) -> bool {
        use Question::{History, RaceAccesses, Table, WorkItemGrid};
        matches!(
            self,
            Call::RaceAccesses { .. }
                | Call::Ask {
                    question: WorkItemGrid(..) | History { .. } | RaceAccesses(_) | Table { .. },
                    ..
                }
        )
    }

    fn only_reads(&self) -> bool {
        match self {
            Call::Ask { question, .. } => !matches!(question, Question::Evaluate { .. }),
            Call::RaceAccesses { .. }
            | Call::Source(_)
            | Call::Output { .. }
            | Call::Launches { .. } => true,
            _ => false,
        }
    }
}

impl Backend {
    pub(super) fn run_job(&mut self, job: Job) {
        if job.call.only_reads() && job.reply.is_closed() {
            return;
        }
        if !job.call.only_reads() {
            (self.is_state_stale, self.last_message) = (true, None);
        }
        match self.answer(&job) {
            Err(_) if job.call.is_slow() && self.jobs.iter().any(|it| !it.call.is_slow()) => {
                self.jobs.push_back(job);
            }
            answer => _ = job.reply.send(answer),
        }
    }

    fn answer(&mut self, job: &Job) -> Result<Reply> {
        if let Call::Go { epoch, .. } | Call::Ask { epoch, .. } | Call::RaceAccesses { epoch, .. } =
            job.call
        {
            ensure!(epoch == self.epoch && self.session.stopped.is_some(), STALE);
        }
        match job.call.clone() {
            Call::Ask { frame, question, .. } => return self.ask(job, frame, question),
            Call::RaceAccesses { finding, .. } => {
                let race =
                    self.history.findings.get(finding).context(NO_FINDING)?.found.raw.clone();
                return self.ask(job, 0, Question::RaceAccesses(race.into()));
            }
            Call::Source(file) => return self.source(&file),
            Call::Output { from } => return Ok(Reply::Output(self.output.since(from))),
            Call::Launches { start, count } => {
                return Ok(Reply::Launches(self.history.launches_from(start, count)));
            }
            Call::Go { motion, .. } => self.session.go(motion)?,
            Call::Pause => self.session.pause(),
            Call::Restart => {
                self.pending_site = None;
                self.history.clear();
                self.files.clear();
                self.start(1)?;
            }
            Call::Kill => self.session.kill(),
            Call::NextLaunch => {
                self.session.skip_to(self.session.stopped()?.stop.position.ordinal + 1)?
            }
            Call::ToLaunch(index) => self.go_to_launch(index)?,
            Call::ToSite { finding, site } => self.go_to_site(finding, site)?,
            Call::Break(target, options) => breakpoints::set(&mut self.session, target, options)?,
            Call::Delete(number) => {
                self.session.breakpoints.retain(|it| it.number != number);
                self.session.rebind();
            }
        }
        Ok(Reply::Answer(Answer::Done))
    }

    fn ask(&mut self, job: &Job, frame: usize, question: Question) -> Result<Reply> {
        self.epoch += u64::from(!job.call.only_reads());
        let Backend { session, server, jobs, has_quit, .. } = self;
        let should_cancel = || {
            jobs.extend(server.jobs(false));
            let is_unwanted = job.reply.is_closed() || has_quit.load(Relaxed);
            job.call.is_slow() && (is_unwanted || jobs.iter().any(|it| !it.call.is_slow()))
        };
        let mut answer =
            session.ask_cancellable(frame, question, &[server.descriptor()], should_cancel)?;
        let places: Vec<_> = match &mut answer {
            Answer::WorkItemGrid(grid) => grid.places.iter_mut().collect(),
            Answer::RaceAccesses(all) => all.iter_mut().flat_map(|it| &mut it.place).collect(),
            Answer::History(all) => all.accesses.iter_mut().flat_map(|it| &mut it.place).collect(),
            _ => Vec::new(),
        };
        let process = session.stopped()?.process;
        places.into_iter().for_each(|place| session.locate(process, place));
        Ok(Reply::Answer(answer))
    }

    fn source(&mut self, file: &str) -> Result<Reply> {
        ensure!(self.files.contains(file), "no kernel comes from `{file}`");
        let lines: Vec<_> = (1..).map_while(|line| self.session.sources.line(file, line)).collect();
        ensure!(!lines.is_empty(), "cannot read `{file}`");
        Ok(Reply::Source(lines))
    }

    /// Going to a launch that has already ended restarts the program.
    fn go_to_launch(&mut self, index: usize) -> Result<()> {
        let ordinal = self.history.launches.get(index).context("there is no such launch")?.ordinal;
        ensure!(!self.session.is_running(), "the program is running; pause it first");
        self.pending_site = None;
        match self.current_launch() {
            Some(current) if current == index => {
                let start =
                    Bookmark { group: 0, item: 0, first_group: 0, tick: 0, is_store: false };
                self.session.go(Motion::ToBookmark(start))
            }
            Some(current) if current < index => self.session.skip_to(ordinal),
            _ => self.start(ordinal),
        }
    }

    pub(super) fn go_to_site(&mut self, finding: usize, site: usize) -> Result<()> {
        let known = self.history.findings.get(finding).context(NO_FINDING)?;
        let launch = known.launch.context("that finding does not belong to a launch")?;
        if self.current_launch() == Some(launch) {
            return self.session.go(Motion::ToSite(known.found.raw.clone().into(), site));
        }
        self.go_to_launch(launch)?;
        self.pending_site = Some((finding, site));
        Ok(())
    }
}

const NO_FINDING: &str = "there is no such finding";
