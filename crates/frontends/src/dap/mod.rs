//! The debugger as a debug adapter. The editor sees one thread, which is the chosen work-item.

mod breaking;
mod inspecting;
mod launch;
mod wire;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clscope_report::debug::{Cause, Motion, StepKind, tuple};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::breakpoints::Where;
use super::commands::Shell;
use super::session::News;
use super::streams::Streams;
use inspecting::Container;
use launch::Launch;
use wire::{Incoming, Wire};

const THREAD: u32 = 1;
const CAPABILITIES: [&str; 16] = [
    "supportsConfigurationDoneRequest",
    "supportsFunctionBreakpoints",
    "supportsConditionalBreakpoints",
    "supportsHitConditionalBreakpoints",
    "supportsLogPoints",
    "supportsDataBreakpoints",
    "supportsDataBreakpointBytes",
    "supportsEvaluateForHovers",
    "supportsStepBack",
    "supportsSetVariable",
    "supportsSetExpression",
    "supportsReadMemoryRequest",
    "supportsExceptionInfoRequest",
    "supportsValueFormattingOptions",
    "supportsDelayedStackTraceLoading",
    "supportsTerminateRequest",
];

struct Adapter {
    wire: Wire,
    shell: Shell,
    library: PathBuf,
    /// It starts once the editor has set its breakpoints.
    launch: Option<Launch>,
    is_configured: bool,
    /// The breakpoint behind `stopOnEntry`.
    entry: Option<u32>,
    streams: Streams,
    /// What the editor counts from.
    first_line: u32,
    first_column: u32,
    /// The editor's references are indices into these.
    containers: Vec<(usize, Container)>,
    data: Vec<Where>,
    texts: Vec<String>,
}

pub fn serve(library: PathBuf) -> Result<u8> {
    let shell = Shell::default();
    let mut adapter = Adapter {
        wire: Wire::open(shell.session.interrupt.clone())?,
        shell,
        library,
        launch: None,
        is_configured: false,
        entry: None,
        streams: Streams::default(),
        first_line: 1,
        first_column: 1,
        containers: Vec::new(),
        data: Vec::new(),
        texts: Vec::new(),
    };
    while !adapter.shell.has_quit {
        match adapter.wire.receive(!adapter.shell.session.is_alive()) {
            Some(Incoming::Request(request)) => adapter.handle(request),
            Some(Incoming::Nonsense(why)) => {
                adapter.say(&format!("clscope: a message is no request: {why}"))
            }
            Some(Incoming::End(result)) => return result.map(|()| 0),
            None => {
                let streams = adapter.streams.descriptors();
                adapter
                    .shell
                    .session
                    .poll(&streams.chain([adapter.wire.descriptor()]).collect::<Vec<_>>());
            }
        }
        adapter.pass_on_output();
        adapter.tell_news();
    }
    Ok(0)
}

fn arguments<T: DeserializeOwned>(given: Value) -> Result<T> {
    let mut given = if given.is_null() { json!({}) } else { given };
    given.as_object_mut().into_iter().for_each(|all| all.retain(|_, value| !value.is_null()));
    serde_json::from_value(given).context("the request's arguments are wrong")
}

impl Adapter {
    fn handle(&mut self, mut request: wire::Request) {
        let (was_alive, was_stopped) =
            (self.shell.session.is_alive(), self.shell.session.stopped.is_some());
        let result = self.answer(&request.command, std::mem::take(&mut request.arguments));
        self.wire.respond(&request, result);
        let session = &self.shell.session;
        let has_ended = session.news.iter().any(|news| matches!(news, News::Ended(_)));
        match &request.command[..] {
            "initialize" => self.wire.event("initialized", json!({})),
            _ if was_alive && !session.is_alive() && !has_ended => {
                self.wire.event("terminated", json!({}))
            }
            // The editor doesn't expect these to move the program.
            "evaluate" | "selectWorkItem" if was_stopped && session.is_running() => {
                self.wire
                    .event("continued", json!({"threadId": THREAD, "allThreadsContinued": true}));
            }
            _ => {}
        }
    }

    fn answer(&mut self, command: &str, given: Value) -> Result<Value> {
        let session = &mut self.shell.session;
        let mut go = |motion| session.go(motion).map(|()| json!({"allThreadsContinued": true}));
        match command {
            "continue" => go(Motion::Continue),
            "next" => go(Motion::Step(StepKind::Over)),
            "stepIn" => go(Motion::Step(StepKind::Into)),
            "stepOut" => go(Motion::Step(StepKind::Out(0))),
            "stepBack" => go(Motion::ReverseStep(StepKind::Over)),
            "reverseContinue" => go(Motion::ReverseContinue),
            "selectWorkItem" => go(Motion::Switch(arguments(given["globalId"].clone())?)),
            "initialize" => {
                self.first_line = (given["linesStartAt1"] != false).into();
                self.first_column = (given["columnsStartAt1"] != false).into();
                Ok(CAPABILITIES.into_iter().map(|name| (name, true)).collect())
            }
            "launch" => self.launch(given),
            "configurationDone" => {
                self.is_configured = true;
                self.start_if_ready()
            }
            "pause" => {
                session.pause();
                Ok(Value::Null)
            }
            "terminate" | "disconnect" => {
                session.kill();
                self.shell.has_quit = command == "disconnect";
                Ok(Value::Null)
            }
            "threads" => {
                let at = session.stopped.as_ref().map(|stopped| &stopped.stop.position);
                let name = at.map_or("Kernels".into(), |at| {
                    format!("{}: work-item {}", at.kernel, tuple(&at.global_id))
                });
                Ok(json!({"threads": [{"id": THREAD, "name": name}]}))
            }
            "workItem" => {
                let at = &session.stopped()?.stop.position;
                Ok(json!({
                    "kernel": at.kernel,
                    "globalId": at.global_id,
                    "localId": at.local_id,
                    "groupId": at.group_id,
                    "globalSize": at.global_size,
                    "localSize": at.local_size,
                    "globalOffset": at.global_offset,
                }))
            }
            "exceptionInfo" => {
                let stop = &session.stopped()?.stop;
                let Cause::Finding(finding) = &stop.cause else {
                    anyhow::bail!("this stop is at no finding")
                };
                let description = [&finding.message]
                    .into_iter()
                    .chain(&finding.help)
                    .cloned()
                    .collect::<Vec<_>>();
                Ok(
                    json!({"exceptionId": finding.kind.name(), "description": description.join("\n"), "breakMode": "always"}),
                )
            }
            "setBreakpoints" => self.set_line_breakpoints(given),
            "setFunctionBreakpoints" => self.set_function_breakpoints(given),
            "setDataBreakpoints" => self.set_data_breakpoints(given),
            "setExceptionBreakpoints" => Ok(Value::Null),
            "dataBreakpointInfo" => self.describe_data(given),
            _ => self.inspect(command, given),
        }
    }

    fn say(&mut self, line: &str) {
        let text = format!("{}\n", anstream::adapter::strip_str(line));
        self.wire.event("output", json!({"category": "console", "output": text}));
    }

    fn tell_news(&mut self) {
        while let Some(news) = self.shell.session.news.pop_front() {
            match news {
                News::Text(text) => self.say(&text),
                News::Launching(_) | News::Found(_) => {}
                News::Bound(number) if Some(number) == self.entry => {}
                News::Bound(number) => {
                    let breakpoint = self.breakpoint(number);
                    if !breakpoint.is_null() {
                        self.wire.event(
                            "breakpoint",
                            json!({"reason": "changed", "breakpoint": breakpoint}),
                        );
                    }
                }
                News::Stopped => self.tell_stop(),
                News::Ended(ending) => {
                    self.wire.event("exited", json!({"exitCode": ending.status()}));
                    self.wire.event("terminated", json!({}));
                }
            }
        }
    }

    fn tell_stop(&mut self) {
        let Some(stopped) = &self.shell.session.stopped else { return };
        let (report, breakpoint) = (stopped.report.clone(), stopped.breakpoint.clone());
        let (reason, text) = match &stopped.stop.cause {
            Cause::Breakpoint(number) if Some(*number) == self.entry => ("entry", None),
            Cause::Breakpoint(_) => match breakpoint.as_ref().map(|it| &it.at) {
                Some(Where::Function(_)) => ("function breakpoint", None),
                _ => ("breakpoint", None),
            },
            Cause::Write { number, old, new } => {
                let name = breakpoint.as_ref().map_or("The value".into(), ToString::to_string);
                (
                    if number.is_some() { "data breakpoint" } else { "goto" },
                    Some(format!("{name} was {old}, and is now {new}")),
                )
            }
            Cause::Finding(finding) => ("exception", Some(finding.message.clone())),
            Cause::Step => ("step", None),
            Cause::Switch | Cause::End | Cause::Bookmark { .. } => ("goto", None),
            Cause::Pause => ("pause", None),
            Cause::Start => ("entry", Some("There is nothing earlier to go back to.".into())),
        };
        self.containers.clear();
        report.or(text.clone()).into_iter().for_each(|line| self.say(&line));
        let hit = breakpoint.map(|breakpoint| [breakpoint.number]);
        let body = json!({"reason": reason, "text": text, "threadId": THREAD, "allThreadsStopped": true, "hitBreakpointIds": hit});
        self.wire.event("stopped", body);
    }
}
