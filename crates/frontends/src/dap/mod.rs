//! The debugger as a debug adapter. The editor sees one thread, which is the chosen work-item.

mod breakpoints;
mod launch;
mod transport;
mod variables;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clscope_report::debug::{Cause, Motion, StepKind, tuple};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::breakpoints::Location;
use super::commands::Shell;
use super::session::Update;
use super::streams::Streams;
use launch::Launch;
use transport::{Incoming, Transport};
use variables::Container;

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
    transport: Transport,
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
    data: Vec<Location>,
    source_names: Vec<String>,
}

pub fn serve(library: PathBuf) -> Result<u8> {
    let shell = Shell::default();
    let mut adapter = Adapter {
        transport: Transport::open(shell.session.interrupt.clone())?,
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
        source_names: Vec::new(),
    };
    while !adapter.shell.has_quit {
        match adapter.transport.receive(!adapter.shell.session.is_alive()) {
            Some(Incoming::Request(request)) => adapter.handle(request),
            Some(Incoming::Malformed(why)) => {
                adapter.write_console(&format!("clscope: a message is no request: {why}"))
            }
            Some(Incoming::End(result)) => return result.map(|()| 0),
            None => {
                let streams = adapter.streams.descriptors();
                adapter
                    .shell
                    .session
                    .poll(&streams.chain([adapter.transport.descriptor()]).collect::<Vec<_>>());
            }
        }
        adapter.forward_output();
        adapter.show_updates();
    }
    Ok(0)
}

fn arguments<T: DeserializeOwned>(given: Value) -> Result<T> {
    let mut given = if given.is_null() { json!({}) } else { given };
    given.as_object_mut().into_iter().for_each(|all| all.retain(|_, value| !value.is_null()));
    serde_json::from_value(given).context("the request's arguments are wrong")
}

impl Adapter {
    fn handle(&mut self, mut request: transport::Request) {
        let (was_alive, was_stopped) =
            (self.shell.session.is_alive(), self.shell.session.stopped.is_some());
        let result = self.answer(&request.command, std::mem::take(&mut request.arguments));
        self.transport.respond(&request, result);
        let session = &self.shell.session;
        let has_ended = session.updates.iter().any(|update| matches!(update, Update::Ended(_)));
        match &request.command[..] {
            "initialize" => self.transport.event("initialized", json!({})),
            _ if was_alive && !session.is_alive() && !has_ended => {
                self.transport.event("terminated", json!({}))
            }
            // The editor doesn't expect these to move the program.
            "evaluate" | "selectWorkItem" if was_stopped && session.is_running() => {
                self.transport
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

    fn write_console(&mut self, line: &str) {
        let text = format!("{}\n", anstream::adapter::strip_str(line));
        self.transport.event("output", json!({"category": "console", "output": text}));
    }

    fn show_updates(&mut self) {
        while let Some(update) = self.shell.session.updates.pop_front() {
            match update {
                Update::Text(text) => self.write_console(&text),
                Update::Launching(_) | Update::Finding(_) => {}
                Update::Bound(number) if Some(number) == self.entry => {}
                Update::Bound(number) => {
                    let breakpoint = self.breakpoint(number);
                    if !breakpoint.is_null() {
                        self.transport.event(
                            "breakpoint",
                            json!({"reason": "changed", "breakpoint": breakpoint}),
                        );
                    }
                }
                Update::Stopped => self.show_stop(),
                Update::Ended(ending) => {
                    self.transport.event("exited", json!({"exitCode": ending.status()}));
                    self.transport.event("terminated", json!({}));
                }
            }
        }
    }

    fn show_stop(&mut self) {
        let Some(stopped) = &self.shell.session.stopped else { return };
        let (report, breakpoint) = (stopped.report.clone(), stopped.breakpoint.clone());
        let (reason, text) = match &stopped.stop.cause {
            Cause::Breakpoint(number) if Some(*number) == self.entry => ("entry", None),
            Cause::Breakpoint(_) => match breakpoint.as_ref().map(|it| &it.at) {
                Some(Location::Function(_)) => ("function breakpoint", None),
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
        report.or(text.clone()).into_iter().for_each(|line| self.write_console(&line));
        let hit = breakpoint.map(|breakpoint| [breakpoint.number]);
        let body = json!({"reason": reason, "text": text, "threadId": THREAD, "allThreadsStopped": true, "hitBreakpointIds": hit});
        self.transport.event("stopped", body);
    }
}
