//! A program under the debugger, in terms of the user's files.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::os::fd::RawFd;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, anyhow, bail};
use clscope_launcher::{Attended, ConnectionId, Ending, Observer};
use clscope_report::debug::{Answer, Cause, CodeLine, Message, Motion, Order, Question, Stop};
use clscope_report::debug::{Variable, finding_key};
use clscope_report::{Event, Finding, Process, Settings, Severity};
use clscope_sources::{Place, Sources};

use super::breakpoints::{Breakpoint, Where};
use crate::target::Target;
use crate::{FAILED, FOUND_ERROR, collector, library, render};

pub struct Program {
    pub target: Target,
    pub settings: Settings,
}

pub enum News {
    /// It may hold colours.
    Text(String),
    Bound(u32),
    Stopped,
    Ended(Ending),
}

pub struct Stopped {
    pub process: ConnectionId,
    /// Its frames are in the user's files.
    pub stop: Stop,
    /// For a finding.
    pub report: Option<String>,
    /// That which it stopped at.
    pub breakpoint: Option<Breakpoint>,
}

#[derive(Default)]
pub struct Session {
    run: Option<Attended>,
    pub sources: Sources,
    clients: BTreeMap<ConnectionId, Client>,
    pub breakpoints: Vec<Breakpoint>,
    numbered: u32,
    pub stopped: Option<Stopped>,
    /// Of other processes.
    waiting: VecDeque<(ConnectionId, Stop)>,
    answer: Option<Result<Answer, String>>,
    pub news: VecDeque<News>,
    /// The user wants the program to pause, or an answer to be given up.
    pub interrupt: Arc<AtomicBool>,
    wants_pause: bool,
    reported: HashSet<String>,
    has_launches: bool,
    /// As `clscope check` would give it.
    pub status: u8,
}

#[derive(Default)]
struct Client {
    process: Process,
    is_listening: bool,
    known_lines: BTreeSet<CodeLine>,
    /// Searching the user's files takes time, so it waits for a breakpoint that needs it.
    unplaced: Vec<CodeLine>,
    lines: Vec<(CodeLine, Place)>,
    names: Vec<String>,
}

#[derive(Default)]
struct Inbox(Vec<(ConnectionId, Option<Event>)>);

impl Observer for Inbox {
    fn event(&mut self, from: ConnectionId, event: Event) {
        self.0.push((from, Some(event)));
    }

    fn disconnected(&mut self, connection: ConnectionId) {
        self.0.push((connection, None));
    }

    fn tick(&mut self) {}

    fn is_in_long_launch(&self) -> bool {
        false
    }

    fn notice(&mut self, _: &str) {}
}

impl Session {
    pub fn start(&mut self, program: &Program, prepare: impl FnOnce(&mut Command)) -> Result<()> {
        self.kill();
        let folder = std::env::current_dir().context("cannot find the working folder")?;
        self.sources = Sources::new(folder, program.target.words());
        let mut settings = Settings { debug: true, ..program.settings.clone() };
        program
            .target
            .source_files()
            .iter()
            .for_each(|file| crate::target::add_kernel_file(&mut self.sources, file));
        settings.check_api |= !matches!(program.target, Target::Program { .. });
        for breakpoint in &mut self.breakpoints {
            (breakpoint.hits, breakpoint.is_bound, breakpoint.place) = (0, false, None);
            if let Where::Line(Some(file), _) = &breakpoint.at {
                self.sources.add_file(Path::new(file));
            }
        }
        (self.status, self.has_launches) = (0, false);
        self.reported.clear();
        let library = library::find()?;
        let mut command = program.target.command(&library)?;
        prepare(&mut command);
        self.run = Some(Attended::start(command, &library, &settings)?);
        Ok(())
    }

    pub fn kill(&mut self) {
        (self.run, self.stopped, self.wants_pause) = (None, None, false);
        self.clients.clear();
        self.waiting.clear();
        self.breakpoints.retain(|it| !matches!(it.at, Where::Watch { .. }));
    }

    pub fn is_alive(&self) -> bool {
        self.run.is_some()
    }

    pub fn is_running(&self) -> bool {
        self.is_alive() && self.stopped.is_none()
    }

    pub fn stopped(&self) -> Result<&Stopped> {
        self.stopped.as_ref().context(match self.is_alive() {
            true => "no work-item is stopped; the program is running",
            false => "the program is not running; use `run` or `start`",
        })
    }

    fn send(&mut self, to: ConnectionId, order: &Order) {
        self.run.iter_mut().for_each(|run| run.send(to, order));
    }

    fn listeners(&self) -> Vec<ConnectionId> {
        self.clients.iter().filter(|(_, client)| client.is_listening).map(|(&id, _)| id).collect()
    }

    /// It takes effect at the next statement of a kernel.
    pub fn pause(&mut self) {
        self.wants_pause = self.stopped.is_none();
        self.listeners().into_iter().for_each(|process| self.send(process, &Order::Pause));
    }

    fn request(&mut self, order: Order) -> Result<Answer> {
        let process = self.stopped()?.process;
        self.interrupt.store(false, Relaxed);
        self.send(process, &order);
        while self.answer.is_none() && self.clients.contains_key(&process) {
            self.receive(&[]);
            if self.interrupt.swap(false, Relaxed) {
                self.send(process, &Order::Pause);
            }
        }
        self.answer.take().context("the program has ended")?.map_err(|error| anyhow!(error))
    }

    pub fn go(&mut self, motion: Motion) -> Result<()> {
        self.request(Order::Move(motion))?;
        self.stopped = None;
        Ok(())
    }

    pub fn ask(&mut self, frame: usize, question: Question) -> Result<Answer> {
        self.request(Order::Ask { frame, question })
    }

    pub fn variables(&mut self, frame: usize, question: Question) -> Result<Vec<Variable>> {
        let Answer::Variables(variables) = self.ask(frame, question)? else { bail!(MISMATCH) };
        Ok(variables)
    }

    pub fn evaluate(
        &mut self,
        frame: usize,
        expression: &str,
        format: Option<char>,
    ) -> Result<Variable> {
        let question = Question::Evaluate { expression: expression.into(), format };
        self.variables(frame, question)?.pop().context(MISMATCH)
    }

    pub fn memory(&mut self, address: u64, bytes: u64) -> Result<Vec<Option<u8>>> {
        let Answer::Memory(all) = self.ask(0, Question::Memory { address, bytes })? else {
            bail!(MISMATCH)
        };
        Ok(all)
    }

    /// Also says whether it lasts beyond this launch.
    pub fn watchable(&mut self, frame: usize, expression: &str) -> Result<(Where, bool)> {
        let (process, expression) = (self.stopped()?.process, expression.to_owned());
        let answer = self.ask(frame, Question::Watch { expression: expression.clone() })?;
        let Answer::Watch { id, is_global } = answer else { bail!(MISMATCH) };
        Ok((Where::Watch { expression, process, id }, is_global))
    }

    /// Call [`Self::rebind`] after any change to the breakpoints.
    pub fn add(&mut self, mut breakpoint: Breakpoint) -> Result<u32> {
        breakpoint.check()?;
        self.numbered += 1;
        breakpoint.number = self.numbered;
        self.breakpoints.push(breakpoint);
        Ok(self.numbered)
    }

    pub fn breakpoint(&mut self, number: u32) -> Result<&mut Breakpoint> {
        let found = self.breakpoints.iter_mut().find(|it| it.number == number);
        found.with_context(|| format!("there is no breakpoint {number}"))
    }

    pub fn rebind(&mut self) {
        let needs_lines = self.breakpoints.iter().any(|it| matches!(it.at, Where::Line(..)));
        for id in self.listeners() {
            let Client { process, unplaced, lines, names, .. } =
                self.clients.entry(id).or_default();
            for code in unplaced.extract_if(.., |_| needs_lines) {
                let place = self.sources.locate(process, &code.file, code.line, code.column);
                lines.push((code, place));
            }
            let mut bound = Vec::new();
            for breakpoint in &mut self.breakpoints {
                let was_bound = breakpoint.is_bound;
                bound.extend(breakpoint.bind(id, lines, names));
                self.news.extend(
                    (breakpoint.is_bound != was_bound).then_some(News::Bound(breakpoint.number)),
                );
            }
            self.send(id, &Order::Breakpoints(bound));
        }
    }

    /// Of the kernels and functions that have been loaded.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.clients.values().flat_map(|client| &client.names)
    }

    /// Waits a moment for news, or for one of the other descriptors.
    pub fn poll(&mut self, others: &[RawFd]) {
        if self.stopped.is_some() || self.waiting.is_empty() {
            self.receive(others);
        }
        if self.stopped.is_none()
            && let Some((process, stop)) = self.waiting.pop_front()
        {
            self.present(process, stop);
        }
    }

    fn receive(&mut self, others: &[RawFd]) {
        let mut inbox = Inbox::default();
        let ending = self.run.as_mut().and_then(|run| run.poll(others, &mut inbox));
        for (from, event) in inbox.0 {
            match event {
                Some(event) => self.handle(from, event),
                None => {
                    self.clients.remove(&from);
                    self.waiting.retain(|(process, _)| *process != from);
                    self.stopped.take_if(|stopped| stopped.process == from);
                }
            }
        }
        ending.into_iter().for_each(|ending| self.end(ending));
    }

    fn end(&mut self, ending: Ending) {
        self.kill();
        if self.status == 0 {
            self.status = ending.status();
        }
        if !self.has_launches {
            self.note("no kernel reached the device");
        }
        let unbound = self.breakpoints.iter().filter(|it| !it.is_bound && self.has_launches);
        let notes: Vec<_> = unbound
            .map(|it| format!("breakpoint {} ({it}) is in no kernel that ran", it.number))
            .collect();
        notes.iter().for_each(|note| self.note(note));
        self.news.push_back(News::Ended(ending));
    }

    fn note(&mut self, text: &str) {
        self.news.push_back(News::Text(format!("clscope: {text}")));
    }

    fn handle(&mut self, from: ConnectionId, event: Event) {
        let client = self.clients.entry(from).or_default();
        match event {
            Event::Process(process) => client.process = process,
            Event::Source { name, text } => self.sources.add_program(name, &text),
            Event::Launched { .. } => self.has_launches = true,
            Event::BuildFailed { log } => {
                let log = self.sources.locate_in_log(&client.process, &log);
                self.note(&format!("a build failed:\n{}", log.trim_end()));
            }
            Event::Unsupported { message } => {
                let message = self.sources.locate_in_log(&client.process, &message);
                self.note(&format!("error: {message}"));
                self.status = if self.status == 0 { FAILED } else { self.status };
            }
            Event::ApiError { function, code, reason } => {
                self.note(&format!("{function} returned {code}: {reason}"));
            }
            Event::Notice { message } => self.note(&message),
            Event::Finding(finding) if !self.reported.contains(&report_key(&finding)) => {
                let report = self.report(from, finding);
                self.news.push_back(News::Text(report));
            }
            Event::Debug(message) => self.hear(from, *message),
            _ => {}
        }
    }

    fn hear(&mut self, from: ConnectionId, message: Message) {
        match message {
            Message::Loaded(code) => {
                if code.lines.is_empty() {
                    self.note("a kernel has no debug information; build the program with -g -O0");
                }
                let client = self.clients.entry(from).or_default();
                let is_new = |line: &CodeLine| client.known_lines.insert(line.clone());
                client.unplaced.extend(code.lines.into_iter().filter(is_new));
                client.names.extend(code.names);
                client.names.sort();
                client.names.dedup();
                client.is_listening = true;
                self.rebind();
                if self.wants_pause {
                    self.send(from, &Order::Pause);
                }
                self.send(from, &Order::Proceed);
            }
            Message::Stopped(stop) => self.waiting.push_back((from, *stop)),
            Message::Answer(answer) => self.answer = Some(answer),
            Message::Log(line) => self.news.push_back(News::Text(line)),
        }
    }

    fn report(&mut self, from: ConnectionId, finding: Finding) -> String {
        self.reported.insert(report_key(&finding));
        if finding.severity == Severity::Error {
            self.status = FOUND_ERROR;
        }
        let process = &self.clients.entry(from).or_default().process;
        render::finding_text(&collector::locate(&mut self.sources, process, finding))
    }

    fn present(&mut self, process: ConnectionId, mut stop: Stop) {
        for (frame, _) in &mut stop.frames {
            let owner = &self.clients.entry(process).or_default().process;
            Place { file: frame.file, line: frame.line, column: frame.column } =
                self.sources.locate(owner, &frame.file, frame.line, frame.column);
        }
        for &(number, hits) in &stop.hits {
            self.breakpoint(number).into_iter().for_each(|it| it.hits = hits);
        }
        let (mut report, mut breakpoint) = (None, None);
        match stop.cause {
            Cause::Finding(ref finding) => report = Some(self.report(process, (**finding).clone())),
            Cause::Breakpoint(number) | Cause::Write { number: Some(number), .. } => {
                breakpoint = self.breakpoint(number).ok().cloned();
            }
            _ => {}
        }
        if let Some(spent) = breakpoint.as_ref().filter(|it| it.is_temporary) {
            self.breakpoints.retain(|it| it.number != spent.number);
            self.rebind();
        }
        (self.stopped, self.wants_pause) =
            (Some(Stopped { process, stop, report, breakpoint }), false);
        self.news.push_back(News::Stopped);
    }
}

pub const MISMATCH: &str = "the OpenCL library is of another version";

/// Findings about host code have no work-item's line to tell them apart.
fn report_key(finding: &Finding) -> String {
    match finding.sites.iter().any(|site| site.work_item.is_some()) {
        true => finding_key(finding),
        false => format!("{:?}", finding.identity()),
    }
}
