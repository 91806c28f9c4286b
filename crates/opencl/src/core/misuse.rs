//! The wording of findings about what the host does.

use clscope_engine::{History, Touch};
use clscope_report::{Event, Finding, Kind, Severity, Site, client};

use super::host::Stack;
use super::mapping::Trespass;
use super::schedule::Trace;
use super::shared::Shared;

fn finding(kind: Kind, message: String, sites: Vec<Site>, help: &str) -> Finding {
    Finding {
        kind,
        severity: Severity::Error,
        kernel: None,
        count: 1,
        message,
        object: None,
        sites,
        notes: Vec::new(),
        help: Some(help.to_owned()),
    }
}

fn report(finding: Finding) {
    client::send(Event::Finding(finding));
}

#[cold]
pub fn released_handle(function: &str, noun: &str, released: &Stack) {
    let mut sites = vec![Stack::here().site(format!("passed to `{function}`"))];
    if !matches!(released, Stack::Unknown) {
        sites.push(released.site("its last reference was released"));
    }
    let message = format!("`{function}` is given a released {noun}");
    let help = format!("release the {noun} after its last use, once for each reference");
    report(finding(Kind::ApiMisuse, message, sites, &help));
}

#[cold]
pub fn released_argument(kernel: &str, parameter: &str) {
    let message = format!("the memory object in `{parameter}` was released before the launch");
    let sites = vec![Stack::here().site("the kernel is enqueued")];
    let help = "setting an argument doesn't retain it: release it after the launch is enqueued";
    let finding = finding(Kind::ApiMisuse, message, sites, help);
    report(Finding { kernel: Some(kernel.into()), object: Some(parameter.into()), ..finding });
}

#[cold]
pub fn freed_twice(shared: &Shared, at: &Stack) {
    let sites = [vec![at.site("freed again")], shared.sites()].concat();
    let message = format!("the host frees one {} twice", shared.noun());
    report(finding(Kind::ApiMisuse, message, sites, "free each allocation once"));
}

#[cold]
pub fn freed_stray(function: &str, inside: Option<&Shared>, at: &Stack) {
    let sites = [vec![at.site("freed")], inside.map(Shared::sites).unwrap_or_default()].concat();
    let message = format!("`{function}` is given a pointer that is not the start of an allocation");
    report(finding(Kind::ApiMisuse, message, sites, "free the pointer that the allocation gave"));
}

#[cold]
pub fn host_use_after_free(function: &str, shared: &Shared, writes: bool, at: &Stack) {
    let label = format!("{} by `{function}`", participle(writes));
    let sites = [vec![at.site(label)], shared.sites()].concat();
    let message = format!("the host {} a freed {}", verb(writes), shared.noun());
    let help = "free the memory after the last command that uses it has finished";
    report(finding(Kind::UseAfterFree, message, sites, help));
}

#[cold]
pub fn host_out_of_bounds(function: &str, shared: &Shared, address: u64, bytes: u64, writes: bool) {
    let label = format!("{} by `{function}`", participle(writes));
    let sites = [vec![Stack::here().site(label)], shared.sites()].concat();
    let (noun, size, offset) = (shared.noun(), shared.request.bytes, address - shared.address);
    let verb = verb(writes);
    let message =
        format!("the host {verb} {bytes} bytes at offset {offset} of a {size}-byte {noun}");
    let help = "check that both sizes are in bytes, not in elements";
    report(finding(Kind::OutOfBounds, message, sites, help));
}

#[cold]
pub fn mapped(trace: &Trace, trespass: &Trespass) {
    let Trespass { mapping, touch, offset } = trespass;
    let writable = mapping.touches.iter().any(|mapped| mapped.writes);
    let label = format!("mapped for {}", if writable { "writing" } else { "reading" });
    let sites = vec![trace.site(touch, *offset), mapping.stack.site(label)];
    let (who, what) = (trace.who(), trace.element(*offset));
    let message = format!("{who} {} {what} while the host has it mapped", verb(touch.writes));
    let help = "unmap the region first, and order the command after the unmap";
    let finding = finding(Kind::ApiMisuse, message, sites, help);
    report(Finding { kernel: trace.kernel(), object: trace.object(), ..finding });
}

/// A kernel's side comes first, since it knows the memory's name.
#[cold]
pub fn command_race(mut sides: [(&Trace, &Touch); 2], offset: u64) {
    sides.sort_by_key(|(trace, _)| trace.kernel().is_none());
    let [(first, _), (second, _)] = sides;
    let who = match (first.who(), second.who()) {
        (one, other) if one != other => format!("{one} and {other}"),
        (one, _) if first.kernel().is_some() => format!("two launches of {one}"),
        (one, _) => format!("two calls of {one}"),
    };
    let message = format!("{who} use {} with nothing to order them", first.element(offset));
    let sites = sides.iter().map(|(trace, touch)| trace.site(touch, offset)).collect();
    let help = "make one command wait for the other's event, or put both in one in-order queue";
    let finding = finding(Kind::CommandRace, message, sites, help);
    report(Finding { kernel: first.kernel(), object: first.object(), ..finding });
}

fn verb(writes: bool) -> &'static str {
    if writes { "writes" } else { "reads" }
}

pub fn participle(writes: bool) -> &'static str {
    if writes { "written" } else { "read" }
}
