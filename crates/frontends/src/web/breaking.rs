//! Breakpoints, as the page sets and lists them.

use anyhow::Result;
use clscope_report::debug::HitRule;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::breakpoints::{Breakpoint, Where, hit_rule};
use crate::session::Session;

#[derive(Clone, Deserialize)]
pub enum Subject {
    Existing(u32),
    Line(String, u32),
    Function(String),
    /// An expression in a frame.
    Memory(String, usize),
}

/// Empty text stands for none.
#[derive(Clone, Deserialize)]
pub struct Terms {
    condition: String,
    hits: String,
    log: String,
    is_enabled: bool,
}

pub fn set(session: &mut Session, subject: Subject, terms: Terms) -> Result<()> {
    let old = match subject {
        Subject::Existing(number) => session.breakpoint(number)?.clone(),
        Subject::Line(file, line) => Breakpoint::new(Where::Line(Some(file), line)),
        Subject::Function(name) => Breakpoint::new(Where::Function(name)),
        Subject::Memory(expression, frame) => {
            Breakpoint::new(session.watchable(frame, &expression)?.0)
        }
    };
    let said = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    let rule = said(&terms.hits).map(|text| hit_rule(&text)).transpose()?;
    let (condition, log) = (said(&terms.condition), said(&terms.log));
    let new = Breakpoint { condition, rule, log, is_enabled: terms.is_enabled, ..old };
    new.check()?;
    match session.breakpoint(new.number) {
        Ok(old) => *old = new,
        Err(_) => _ = session.add(new)?,
    }
    session.rebind();
    Ok(())
}

pub fn describe(breakpoint: &Breakpoint) -> Value {
    let place = match (&breakpoint.place, &breakpoint.at) {
        (Some(place), _) => Some((&place.file, place.line)),
        (_, Where::Line(Some(file), line)) => Some((file, *line)),
        _ => None,
    };
    let hits = breakpoint.rule.map(|rule| match rule {
        HitRule::Exactly(hit) => format!("{hit}"),
        HitRule::From(hit) => format!(">= {hit}"),
        HitRule::UpTo(hit) => format!("< {}", hit.saturating_add(1)),
        HitRule::Every(hit) => format!("% {hit}"),
    });
    json!({
        "number": breakpoint.number,
        "name": breakpoint.to_string(),
        "place": place,
        "is_watchpoint": matches!(breakpoint.at, Where::Watch { .. }),
        "is_bound": breakpoint.is_bound,
        "count": breakpoint.hits,
        "terms": {
            "condition": breakpoint.condition.as_deref().unwrap_or_default(),
            "hits": hits.unwrap_or_default(),
            "log": breakpoint.log.as_deref().unwrap_or_default(),
            "is_enabled": breakpoint.is_enabled,
        },
    })
}
