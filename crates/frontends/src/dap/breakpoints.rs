//! The requests that set breakpoints. Each replaces all of its kind.

use anyhow::{Context, Result};
use clscope_sources::is_stand_in;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Adapter, arguments};
use crate::breakpoints::{Breakpoint, Location, hit_rule};

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
struct Given {
    line: u32,
    name: String,
    data_id: String,
    condition: Option<String>,
    hit_condition: Option<String>,
    log_message: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Set {
    source: Source,
    breakpoints: Option<Vec<Given>>,
    lines: Vec<u32>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Source {
    path: Option<String>,
    name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    name: String,
    variables_reference: Option<usize>,
    frame_id: Option<usize>,
    #[serde(default)]
    as_address: bool,
    bytes: Option<u64>,
}

impl Adapter {
    pub(super) fn set_line_breakpoints(&mut self, given: Value) -> Result<Value> {
        let Set { source, breakpoints, lines } = arguments(given)?;
        let text = source.name.clone().filter(|name| is_stand_in(name));
        let file = text.or(source.path).or(source.name).context("the source has no path")?;
        let plain = || lines.into_iter().map(|line| Given { line, ..Given::default() }).collect();
        let (file, shift) = (Some(file), 1 - self.first_line);
        let is_replaced = |at: &Location| matches!(at, Location::Line(own, _) if *own == file);
        let place =
            |given: &Given| Ok(Location::Line(file.clone(), given.line.saturating_add(shift)));
        Ok(self.replace(is_replaced, breakpoints.unwrap_or_else(plain), place))
    }

    pub(super) fn set_function_breakpoints(&mut self, given: Value) -> Result<Value> {
        let all = arguments::<Set>(given)?.breakpoints.unwrap_or_default();
        let place = |given: &Given| Ok(Location::Function(given.name.trim().into()));
        Ok(self.replace(|at| matches!(at, Location::Function(_)), all, place))
    }

    pub(super) fn set_data_breakpoints(&mut self, given: Value) -> Result<Value> {
        let (all, known) =
            (arguments::<Set>(given)?.breakpoints.unwrap_or_default(), self.data.clone());
        let place = |given: &Given| {
            let found = given.data_id.parse().ok().and_then(|index: usize| known.get(index));
            found.cloned().context("this memory is of another run")
        };
        Ok(self.replace(|at| matches!(at, Location::Watch { .. }), all, place))
    }

    pub(super) fn describe_data(&mut self, given: Value) -> Result<Value> {
        let Data { name, variables_reference, frame_id, as_address, bytes } = arguments(given)?;
        let (frame, expression) = match variables_reference.filter(|&reference| reference != 0) {
            Some(reference) => self.child(reference, &name)?,
            None if as_address => (0, format!("*(uchar*){name}@{}", bytes.unwrap_or(1))),
            None => (self.frame(frame_id)?, name),
        };
        Ok(match self.shell.session.watch_location(frame, &expression) {
            Ok((at, is_global)) => {
                self.data.push(at);
                let description =
                    if is_global { expression } else { format!("{expression}, in this launch") };
                json!({"dataId": (self.data.len() - 1).to_string(), "description": description, "accessTypes": ["write"]})
            }
            Err(error) => json!({"dataId": null, "description": error.to_string()}),
        })
    }

    /// One that is as it was keeps its number, and so its hits.
    fn replace(
        &mut self,
        is_replaced: impl Fn(&Location) -> bool,
        all: Vec<Given>,
        place: impl Fn(&Given) -> Result<Location>,
    ) -> Value {
        let session = &mut self.shell.session;
        let mut old: Vec<_> =
            session.breakpoints.extract_if(.., |it| is_replaced(&it.at)).collect();
        let mut add = |given: Given| {
            let said = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
            let rule = said(&given.hit_condition).map(|text| hit_rule(&text)).transpose()?;
            let (condition, log) = (said(&given.condition), said(&given.log_message));
            let new = Breakpoint { condition, rule, log, ..Breakpoint::new(place(&given)?) };
            let is_same = |it: &Breakpoint| {
                (&it.at, &it.condition, it.rule, &it.log)
                    == (&new.at, &new.condition, new.rule, &new.log)
            };
            let Some(index) = old.iter().position(is_same) else { return session.add(new) };
            session.breakpoints.push(old.swap_remove(index));
            Ok(session.breakpoints[session.breakpoints.len() - 1].number)
        };
        let numbers: Vec<Result<u32>> = all.into_iter().map(&mut add).collect();
        session.rebind();
        let described = numbers.into_iter().map(|number| match number {
            Ok(number) => self.breakpoint(number),
            Err(error) => {
                json!({"verified": false, "reason": "failed", "message": error.to_string()})
            }
        });
        json!({"breakpoints": described.collect::<Vec<_>>()})
    }

    pub(super) fn breakpoint(&mut self, number: u32) -> Value {
        let Ok(breakpoint) = self.shell.session.breakpoint(number) else { return Value::Null };
        let asked = if let Location::Line(_, line) = breakpoint.at { Some(line) } else { None };
        let line = breakpoint.place.as_ref().map(|place| place.line).or(asked);
        let mut described = json!({
            "id": number,
            "verified": breakpoint.is_bound,
            "line": line.map(|line| line - 1 + self.first_line),
        });
        if !breakpoint.is_bound {
            described["reason"] = "pending".into();
            described["message"] = "No kernel that has been launched so far has code here.".into();
        }
        described
    }
}
