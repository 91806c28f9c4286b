//! The requests for frames, variables and memory.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clscope_report::debug::{Question, Role, Variable, tuple};
use clscope_sources::is_stand_in;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Adapter, arguments};
use crate::commands;

/// For an editor that doesn't ask for elements in pages.
const UNPAGED: u64 = 1000;

/// What a `variablesReference` stands for, until the program moves.
#[derive(Clone, PartialEq)]
pub enum Container {
    Locals,
    Statics,
    WorkItem,
    Value(String),
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
struct Given {
    frame_id: Option<usize>,
    variables_reference: usize,
    source_reference: usize,
    start_frame: usize,
    levels: usize,
    start: u64,
    count: u64,
    name: String,
    value: String,
    expression: String,
    context: String,
    memory_reference: String,
    offset: i64,
    format: Format,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Format {
    hex: bool,
}

impl Adapter {
    pub(super) fn inspect(&mut self, command: &str, given: Value) -> Result<Value> {
        let given = || arguments::<Given>(given.clone());
        match command {
            "stackTrace" => self.stack_trace(given()?),
            "scopes" => self.scopes(given()?),
            "variables" => self.variables(given()?),
            "evaluate" => self.evaluate(given()?),
            "readMemory" => self.read_memory(given()?),
            "source" => self.source(given()?),
            "setVariable" => {
                let Given { variables_reference, name, value, .. } = given()?;
                let (frame, place) = self.child(variables_reference, &name)?;
                self.assign(frame, &place, &value)
            }
            "setExpression" => {
                let Given { frame_id, expression, value, .. } = given()?;
                self.assign(self.frame(frame_id)?, &expression, &value)
            }
            _ => bail!("the request `{command}` is not supported"),
        }
    }

    /// Ids count from 1.
    pub(super) fn frame(&self, id: Option<usize>) -> Result<usize> {
        let frames = self.shell.session.stopped()?.stop.frames.len();
        let frame = id.unwrap_or(1).saturating_sub(1);
        ensure!(frame < frames.max(1), "there is no such frame");
        Ok(frame)
    }

    fn reference(&mut self, frame: usize, container: Container) -> usize {
        self.containers.push((frame, container));
        self.containers.len()
    }

    fn container(&self, reference: usize) -> Result<(usize, Container)> {
        let found = self.containers.get(reference.wrapping_sub(1));
        found.cloned().context("these variables are of an earlier stop")
    }

    /// Its frame, and an expression for it.
    pub(super) fn child(&self, reference: usize, name: &str) -> Result<(usize, String)> {
        let (frame, container) = self.container(reference)?;
        let Container::Value(parent) = container else { return Ok((frame, name.into())) };
        let is_plain = parent.chars().all(|c| c.is_alphanumeric() || "_.[]".contains(c));
        let parent = if is_plain { parent } else { format!("({parent})") };
        Ok((frame, format!("{parent}{}{name}", if name.starts_with('[') { "" } else { "." })))
    }

    fn stack_trace(&mut self, given: Given) -> Result<Value> {
        let stop = self.shell.session.stopped()?.stop.clone();
        let mut frames = Vec::new();
        for (id, (frame, _)) in (1..).zip(&stop.frames) {
            let path = std::path::absolute(&frame.file)?;
            let source = if is_stand_in(&frame.file) {
                let known = self.source_names.iter().position(|name| *name == frame.file);
                self.source_names.extend(known.is_none().then(|| frame.file.clone()));
                json!({"name": frame.file, "sourceReference": known.map_or(self.source_names.len(), |it| it + 1)})
            } else {
                json!({"name": path.file_name().map(|it| it.to_string_lossy()), "path": path.to_string_lossy()})
            };
            let (line, column) =
                (frame.line - 1 + self.first_line, frame.column.max(1) - 1 + self.first_column);
            frames.push(json!({"id": id, "name": frame.function, "source": source, "line": line, "column": column}));
        }
        if frames.is_empty() {
            frames.push(json!({"id": 1, "name": stop.position.kernel, "line": 0, "column": 0}));
        }
        let (total, levels) =
            (frames.len(), if given.levels == 0 { usize::MAX } else { given.levels });
        let page: Vec<_> = frames.into_iter().skip(given.start_frame).take(levels).collect();
        Ok(json!({"stackFrames": page, "totalFrames": total}))
    }

    fn source(&mut self, given: Given) -> Result<Value> {
        let name = self
            .source_names
            .get(given.source_reference.wrapping_sub(1))
            .context("there is no such source")?;
        let lines = (1..).map_while(|line| self.shell.session.sources.line(name, line));
        Ok(json!({"content": lines.collect::<Vec<_>>().join("\n"), "mimeType": "text/x-c"}))
    }

    fn scopes(&mut self, given: Given) -> Result<Value> {
        let frame = self.frame(given.frame_id)?;
        let variables = self.shell.session.variables(frame, Question::Variables)?;
        let mut all = vec![("Locals", Container::Locals), ("Work-item", Container::WorkItem)];
        all.extend(
            variables
                .iter()
                .any(|it| it.role == Role::Static)
                .then_some(("Program", Container::Statics)),
        );
        let scope = |(name, container)| {
            let hint = (container == Container::Locals).then_some("locals");
            let reference = self.reference(frame, container);
            json!({"name": name, "presentationHint": hint, "variablesReference": reference, "expensive": false})
        };
        Ok(json!({"scopes": all.into_iter().map(scope).collect::<Vec<_>>()}))
    }

    fn variables(&mut self, given: Given) -> Result<Value> {
        let ((frame, container), session) =
            (self.container(given.variables_reference)?, &mut self.shell.session);
        let mut variables = match container {
            Container::Value(expression) => {
                let count = if given.count == 0 { UNPAGED } else { given.count };
                session.variables(
                    frame,
                    Question::Children { expression, start: given.start, count },
                )?
            }
            Container::WorkItem => {
                let at = &session.stopped()?.stop.position;
                let names = ["global id", "local id", "group id", "global size", "local size"];
                let ids =
                    [&at.global_id, &at.local_id, &at.group_id, &at.global_size, &at.local_size];
                let id = |(name, id): (&str, &Vec<u64>)| Variable {
                    name: name.into(),
                    value: tuple(id),
                    ..Variable::default()
                };
                names.into_iter().zip(ids).map(id).collect()
            }
            _ => {
                let mut all = session.variables(frame, Question::Variables)?;
                all.retain(|it| (it.role == Role::Static) == (container == Container::Statics));
                all
            }
        };
        for variable in variables.iter_mut().filter(|it| given.format.hex && it.literal.is_some()) {
            variable.value = session.evaluate(frame, &variable.expression, Some('x'))?.value;
        }
        let shown: Vec<_> =
            variables.into_iter().map(|it| self.variable(frame, it, "value")).collect();
        Ok(json!({"variables": shown}))
    }

    fn variable(&mut self, frame: usize, variable: Variable, value_key: &str) -> Value {
        let Variable { name, value, ty, expression, members, elements, address, .. } = variable;
        let has_parts = members + elements > 0;
        let reference =
            if has_parts { self.reference(frame, Container::Value(expression.clone())) } else { 0 };
        json!({
            "name": name,
            value_key: value,
            "type": ty,
            "evaluateName": Some(expression).filter(|it| !it.is_empty()),
            "variablesReference": reference,
            "namedVariables": Some(members).filter(|&count| count > 0),
            "indexedVariables": Some(elements.min(i32::MAX as u64)).filter(|&count| count > 0),
            "memoryReference": address.map(|address| format!("{address:#x}")),
        })
    }

    fn assign(&mut self, frame: usize, place: &str, value: &str) -> Result<Value> {
        clscope_expression::parse(value).map_err(anyhow::Error::msg)?;
        self.shell.session.evaluate(frame, &format!("({place}) = ({value})"), None)?;
        let variable = self.shell.session.evaluate(frame, place, None)?;
        Ok(self.variable(frame, variable, "value"))
    }

    /// In the console, what is no expression may be one of the terminal's commands.
    fn evaluate(&mut self, given: Given) -> Result<Value> {
        let (text, format) = (given.expression.trim(), given.format.hex.then_some('x'));
        let is_assignment = matches!(
            clscope_expression::parse(text),
            Ok(clscope_expression::Expression::Assign(..))
        );
        ensure!(
            !is_assignment || !matches!(&given.context[..], "hover" | "watch"),
            "this would change a value; `==` compares"
        );
        let frame = self.frame(given.frame_id)?;
        let error = match self.shell.session.evaluate(frame, text, format) {
            Ok(variable) => return Ok(self.variable(frame, variable, "result")),
            Err(error) => error,
        };
        let (name, rest) = commands::split(text);
        let is_spelt_out = |names: &[&str]| {
            names[0] == name && name != "x"
                || names.contains(&name) && (name == "bt" || rest.starts_with('/'))
        };
        let is_command = commands::find(name).is_ok_and(|command| is_spelt_out(command.names));
        if given.context != "repl" || !is_command {
            return Err(error);
        }
        self.shell.frame = frame;
        let result = self.shell.execute(text);
        let said = std::mem::take(&mut self.shell.text);
        result.map(|()| json!({"result": said.trim_end(), "variablesReference": 0}))
    }

    /// An undefined byte reads as zero.
    fn read_memory(&mut self, given: Given) -> Result<Value> {
        let text = &given.memory_reference;
        let base = text
            .strip_prefix("0x")
            .map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16));
        let address = base
            .with_context(|| format!("`{text}` is not an address"))?
            .wrapping_add_signed(given.offset);
        let data: Vec<u8> = self
            .shell
            .session
            .memory(address, given.count)?
            .into_iter()
            .map(|it| it.unwrap_or(0))
            .collect();
        Ok(json!({
            "address": format!("{address:#x}"),
            "data": BASE64_STANDARD.encode(&data),
            "unreadableBytes": given.count - data.len() as u64,
        }))
    }
}
