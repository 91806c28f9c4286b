//! Findings about a command that conflicts with another, or with a mapped region.

use clscope_engine::AccessedRange;
use clscope_report::{Finding, Kind};

use super::wording::{finding, report, verb};
use crate::core::mapping::MappedAccess;
use crate::core::trace::Trace;

#[cold]
pub fn mapped(trace: &Trace, mapped_access: &MappedAccess) {
    let MappedAccess { mapping, touch, offset } = mapped_access;
    let writable = mapping.touches.iter().any(|mapped| mapped.writes);
    let label = format!("mapped for {}", if writable { "writing" } else { "reading" });
    let mut sites = vec![trace.site(touch, *offset), mapping.stack.site(label)];
    sites.extend(trace.launch_sites());
    let (who, what) = (trace.who(), trace.element(*offset));
    let message = format!("{who} {} {what} while the host has it mapped", verb(touch.writes));
    let help = "unmap the region first, and order the command after the unmap";
    let finding = finding(Kind::ApiMisuse, message, sites, help);
    report(Finding { kernel: trace.kernel(), object: trace.object(), ..finding });
}

/// Reports a race between two commands. A kernel is named first, since its parameter gives the
/// memory a name.
#[cold]
pub fn command_race(mut sides: [(&Trace, &AccessedRange); 2], offset: u64) {
    sides.sort_by_key(|(trace, _)| trace.kernel().is_none());
    let [(first, _), (second, _)] = sides;
    let who = match (first.who(), second.who()) {
        (one, other) if one != other => format!("{one} and {other}"),
        (one, _) if first.kernel().is_some() => format!("two launches of {one}"),
        (one, _) => format!("two calls of {one}"),
    };
    let message = format!("{who} use {} with nothing to order them", first.element(offset));
    let mut sites = Vec::from_iter(sides.iter().map(|(trace, touch)| trace.site(touch, offset)));
    sites.extend(sides.iter().flat_map(|(trace, _)| trace.launch_sites()));
    sites.dedup();
    let help = "make one command wait for the other's event, or put both in one in-order queue";
    let finding = finding(Kind::CommandRace, message, sites, help);
    report(Finding { kernel: first.kernel(), object: first.object(), ..finding });
}
