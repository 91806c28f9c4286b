//! What the user is told of each bug.

mod access;
mod bounds;
mod divergence;
mod faults;
mod race;
mod undefined;

use clscope_base::{ObjectId, WorkItem};
use clscope_ir::Loc;
use clscope_race::AccessKind;
use clscope_report::{Finding, Site};

use super::{Attempt, Bug, Names, Subject};

/// One sighting, with all that is needed to name it.
pub(super) struct Case<'a> {
    pub names: Names<'a>,
    pub subject: &'a Subject,
    pub others: &'a dyn Fn(ObjectId) -> Subject,
    pub loc: Loc,
    pub who: WorkItem,
}

#[derive(Default)]
struct Text {
    message: String,
    /// What the work-item did, to go before its name.
    lead: &'static str,
    other_sites: Vec<Site>,
    note: Option<String>,
    help: Option<String>,
}

fn text(message: impl Into<String>, lead: &'static str, help: impl Into<String>) -> Text {
    Text { message: message.into(), lead, help: Some(help.into()), ..Text::default() }
}

fn done_by(kind: AccessKind) -> &'static str {
    match kind {
        AccessKind::AtomicRead => "read atomically by",
        AccessKind::AtomicWrite => "changed atomically by",
        _ if kind.writes() => "written by",
        _ => "read by",
    }
}

fn deed(kind: AccessKind) -> &'static str {
    if kind.writes() { "write to" } else { "read of" }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Case<'_> {
    #[cold]
    pub fn finding(&self, bug: &Bug, launch: u64) -> Finding {
        let (names, Text { message, lead, other_sites, note, help }) = (self.names, self.text(bug));
        let kernel = names.kernel.source().display_name.clone();
        let [global, local] = [names.range.global, names.range.local].map(|size| names.tuple(size));
        let size = if names.is_sycl() { "range" } else { "size" };
        let launch = format!(
            "in kernel `{kernel}`, launch {launch}, global {size} {global}, local {size} {local}"
        );
        let history =
            self.subject.binding.region.as_ref().and_then(|region| region.history.as_ref());
        let mut sites = vec![names.site(self.loc, self.who, lead)];
        sites.extend(other_sites.into_iter().chain(history.into_iter().flat_map(|it| it.sites())));
        Finding {
            kind: bug.kind(),
            severity: bug.severity(),
            kernel: Some(kernel),
            count: 0,
            object: names.name(self.subject),
            notes: note.into_iter().chain([launch]).collect(),
            message,
            sites,
            help,
        }
    }

    fn whole(&self, subject: &Subject) -> String {
        let noun = subject.noun();
        let article = if noun.starts_with(['a', 'i', 'S']) { "an" } else { "a" };
        let named = self.names.name(subject).map(|name| format!("`{name}`"));
        named.unwrap_or_else(|| format!("{article} {noun}"))
    }

    fn part(&self, Attempt { offset, bytes, .. }: Attempt) -> String {
        let element = self.names.element(self.subject, offset, bytes);
        element.map_or_else(
            || format!("byte {} of {}", offset as i64, self.whole(self.subject)),
            |it| format!("`{it}`"),
        )
    }

    fn text(&self, bug: &Bug) -> Text {
        match *bug {
            Bug::OutOfBounds(attempt) => self.out_of_bounds(attempt),
            Bug::PastArray { attempt, start, bytes, element } => {
                self.past_array(attempt, start, bytes, element)
            }
            Bug::OutsideImage { at, writes } => self.outside_image(at, writes),
            Bug::Freed(attempt) => self.freed(attempt),
            Bug::Dead => self.dead(),
            Bug::Misaligned { attempt, align, excess } => self.misaligned(attempt, align, excess),
            Bug::ReadOnlyWrite(attempt) => self.read_only_write(attempt),
            Bug::WriteOnlyRead(attempt) => self.write_only_read(attempt),
            Bug::Race(race) => self.race(race),
            Bug::Undefined(how) => self.undefined(how),
            Bug::Divergence(divergence) => self.divergence(divergence),
            Bug::Fault(fault) => self.fault(fault),
            Bug::Assertion(ref condition) => faults::assertion(condition),
            Bug::Unreachable => faults::unreachable(),
            Bug::UnknownEvent => faults::unknown_event(),
            Bug::AbandonedCopy => faults::abandoned_copy(),
            Bug::BadFormat(ref why) => faults::bad_format(why),
        }
    }

    fn declaration(&self) -> Vec<Site> {
        let site = Site {
            label: "declared here".into(),
            ..self.names.place(self.names.declaration(self.subject))
        };
        let is_users = site.stack.first().is_some_and(|frame| !frame.library);
        (site.line != 0 && is_users).then_some(site).into_iter().collect()
    }
}
