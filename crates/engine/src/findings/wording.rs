//! What the user is told of each bug.

use clscope_ir::{Fault, Loc, Space};
use clscope_passes::Root;
use clscope_report::{Finding, Site};

use super::names::Shape;
use super::{Attempt, Bug, Divergence, Elsewhere, Names, Race, Subject, Use};
use crate::abi::Reason;
use crate::kernel::ObjectId;
use crate::launch::WorkItem;
use crate::race::{AccessKind, Memory, Order};

/// Lines that one finding shows of an undefined object's uses.
const MOST_USES: usize = 4;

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

    /// Shows one more line that uses the same undefined object.
    pub fn add_use(&self, finding: &mut Finding) {
        let site = self.names.site(self.loc, self.who, "also used by");
        let is_shown = |shown: &Site| {
            shown.work_item.is_some() && (&shown.file, shown.line) == (&site.file, site.line)
        };
        if finding.sites.len() < MOST_USES && !finding.sites.iter().any(is_shown) {
            finding.sites.push(site);
        }
    }

    fn whole(&self, subject: &Subject) -> String {
        self.names
            .name(subject)
            .map_or_else(|| format!("a {}", subject.noun()), |name| format!("`{name}`"))
    }

    fn part(&self, Attempt { offset, bytes, .. }: Attempt) -> String {
        let element = self.names.element(self.subject, offset, bytes);
        element.map_or_else(
            || format!("byte {} of {}", offset as i64, self.whole(self.subject)),
            |it| format!("`{it}`"),
        )
    }

    fn text(&self, bug: &Bug) -> Text {
        let (whole, noun) = (self.whole(self.subject), self.subject.noun());
        match *bug {
            Bug::OutOfBounds(attempt) => self.out_of_bounds(attempt),
            Bug::PastArray { attempt, start, bytes, element } => {
                self.past_array(attempt, start, bytes, element)
            }
            Bug::OutsideImage { at, writes } => self.outside_image(at, writes),
            Bug::Freed(attempt) => text(
                format!("{} {} after the host freed it", deed(attempt.kind), self.part(attempt)),
                done_by(attempt.kind),
                "free the memory only after the kernels that use it have finished",
            ),
            Bug::Dead | Bug::Fault(Fault::DeadVariable(_)) => Text {
                other_sites: self.declaration(),
                ..text(
                    format!("{whole} is used after its function has returned"),
                    "used by",
                    "return the value itself, or let the caller own the variable",
                )
            },
            Bug::Misaligned { attempt, align, excess } => Text {
                note: Some(format!(
                    "the address is {} past a multiple of {align}",
                    counted(excess, "byte")
                )),
                ..text(
                    format!(
                        "{} {} through a type that needs {align}-byte alignment",
                        deed(attempt.kind),
                        self.part(attempt)
                    ),
                    done_by(attempt.kind),
                    "cast only aligned pointers; `vloadn` and `vstoren` need no more than an element's alignment",
                )
            },
            Bug::ReadOnlyWrite(attempt) if self.subject.space == Space::Constant => text(
                format!("write to {}, which is constant", self.part(attempt)),
                done_by(attempt.kind),
                "write to a copy of it",
            ),
            Bug::ReadOnlyWrite(attempt) => text(
                format!("write to {}, but the host made the {noun} read-only", self.part(attempt)),
                done_by(attempt.kind),
                "create it with `CL_MEM_READ_WRITE`, or write elsewhere",
            ),
            Bug::WriteOnlyRead(attempt) => text(
                format!("read of {}, but the host made the {noun} write-only", self.part(attempt)),
                done_by(attempt.kind),
                "create it with `CL_MEM_READ_WRITE`",
            ),
            Bug::Race(race) => self.race(race),
            Bug::Undefined(how) => self.undefined(how),
            Bug::Divergence(divergence) => self.divergence(divergence),
            Bug::Fault(Fault::StreamFull) => text(
                "output of a `sycl::stream` is lost, because its buffer is full",
                "written by",
                "raise `totalBufferSize`, the stream's first argument",
            ),
            Bug::Fault(Fault::StatementTooLong) => text(
                "output of a `sycl::stream` is lost, because a work-item writes too much at once",
                "written by",
                "raise `workItemBufferSize`, the stream's second argument, or flush sooner",
            ),
            Bug::Fault(fault) => arithmetic(fault),
            Bug::Assertion(ref condition) => Text {
                message: format!("assertion `{condition}` failed"),
                lead: "failed in",
                ..Text::default()
            },
            Bug::Unreachable => text(
                "code that was marked unreachable is reached",
                "reached by",
                "look for a missing `return`, or a case that was thought impossible",
            ),
            Bug::UnknownEvent => text(
                "a wait for an event that no asynchronous copy gave",
                "waited for by",
                "pass only events that `async_work_group_copy` has returned",
            ),
            Bug::AbandonedCopy => text(
                "the kernel ends without waiting for an asynchronous copy",
                "started as",
                "pass its event to `wait_group_events`",
            ),
            Bug::BadFormat(ref why) => Text {
                message: format!("bad `printf`: {why}"),
                lead: "called by",
                ..Text::default()
            },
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

    fn out_of_bounds(&self, attempt: Attempt) -> Text {
        let (subject, lead, deed) = (self.subject, done_by(attempt.kind), deed(attempt.kind));
        let (whole, size) = (self.whole(subject), subject.binding.bytes);
        let is_pointer =
            matches!(subject.root, Some(Root::Null | Root::Argument(_) | Root::Field { .. }));
        if is_pointer
            && size == 0
            && subject.binding.region.is_none()
            && subject.space != Space::Local
        {
            let name = self.names.name(subject).map(|name| format!("`{name}`, "));
            let address = if subject.root == Some(Root::Null) {
                attempt.offset
            } else {
                subject.binding.start
            };
            let (what, help) = match address as i64 {
                -0xffff..=0xffff => {
                    ("a null pointer", "give the pointer some memory, or test it first")
                }
                _ => (
                    "a pointer to no memory that the device has",
                    "a kernel can reach only buffers and shared allocations, not the host's own memory",
                ),
            };
            return text(format!("{deed} {}{what}", name.unwrap_or_default()), lead, help);
        }
        let is_before = (attempt.offset as i64) < 0;
        let extent = match self.names.shape(subject, attempt.bytes) {
            Shape::Elements(element, _) if size.is_multiple_of(element) => {
                counted(size / element, "element")
            }
            _ => counted(size, "byte"),
        };
        let side = if is_before { "before the start" } else { "past the end" };
        let owner = if self.names.name(subject).is_some() {
            whole
        } else {
            format!("the {}", subject.noun())
        };
        let (first, last) =
            (attempt.offset as i64, attempt.offset.wrapping_add(attempt.bytes - 1) as i64);
        let mut note = format!("the access covers bytes {first} to {last}, and there are {size}");
        if subject.binding.start != 0 {
            note += &format!("; the kernel's pointer starts at byte {}", subject.binding.start);
        }
        Text {
            note: Some(note),
            ..text(
                format!("{deed} {}, {side} of {owner}, which has {extent}", self.part(attempt)),
                lead,
                if is_before {
                    "keep the index from going below 0"
                } else {
                    "test the index first, or make more room"
                },
            )
        }
    }

    fn past_array(&self, attempt: Attempt, start: u64, bytes: u64, element: u64) -> Text {
        let element = if element == 0 { attempt.bytes } else { element };
        let index = (attempt.offset.wrapping_sub(start) as i64).div_euclid(element as i64);
        let array = self
            .names
            .element(self.subject, start, bytes)
            .map_or("an array".into(), |it| format!("`{it}`"));
        Text {
            note: Some(format!("the access lands on {}", self.part(attempt))),
            ..text(
                format!(
                    "{} element {index} of {array}, which has {}",
                    deed(attempt.kind),
                    counted(bytes / element, "element")
                ),
                done_by(attempt.kind),
                "keep the index inside its own array",
            )
        }
    }

    fn outside_image(&self, [x, y, z]: [i32; 3], writes: bool) -> Text {
        let kind = if writes { AccessKind::Write } else { AccessKind::Read };
        let size = self
            .subject
            .binding
            .image
            .map(|it| format!("{} x {} x {}", it.width, it.height, it.depth.max(it.layers)));
        text(
            format!(
                "{} texel ({x}, {y}, {z}) of {}, which is {}",
                deed(kind),
                self.whole(self.subject),
                size.unwrap_or_default()
            ),
            done_by(kind),
            if writes {
                "test the coordinates first"
            } else {
                "test the coordinates first, or use a sampler that clamps"
            },
        )
    }

    fn race(&self, race: Race) -> Text {
        let (part, kind) = (self.part(race.attempt), race.attempt.kind);
        let barrier = match race.memory {
            _ if self.names.is_sycl() => "`sycl::group_barrier`",
            Memory::Local => "`barrier(CLK_LOCAL_MEM_FENCE)`",
            Memory::Global => "`barrier(CLK_GLOBAL_MEM_FENCE)`",
        };
        let (message, help) = if race.order == Order::Fenced {
            (
                format!("only `mem_fence` and an OpenCL 1.x atomic order two uses of {part}"),
                "today's GPUs allow this; to be sure, use atomics with release and acquire order"
                    .into(),
            )
        } else if race.is_benign {
            (
                format!("a plain read of {part} races with atomic changes"),
                "today's GPUs allow this; to be sure, read it with an atomic".into(),
            )
        } else if kind.is_atomic() && race.other_kind.is_atomic() {
            (
                format!("two atomics use {part} with a scope that doesn't hold both work-items"),
                "widen the scope of both, to the device if the groups differ".into(),
            )
        } else if [self.who.item, race.other.item].contains(&WorkItem::COPIER)
            && self.who.group == race.other.group
        {
            (
                format!("{part} is used while an asynchronous copy may be using it"),
                format!(
                    "put {barrier} before the copy, and `wait_group_events` before any use after it"
                ),
            )
        } else if self.who.group != race.other.group {
            (
                format!("work-items of two groups use {part} with nothing to order them"),
                "no barrier orders two groups: use an atomic, release and acquire at device scope, or a second kernel".into(),
            )
        } else if self.names.line(self.loc) == self.names.line(race.other_loc)
            && kind.writes() == race.other_kind.writes()
        {
            (
                format!("two work-items write {part} with no barrier between them"),
                "let only one work-item write it, or use an atomic".into(),
            )
        } else {
            (
                format!("two work-items use {part} with no barrier between them"),
                format!("put {barrier} between the two accesses"),
            )
        };
        let other_sites =
            vec![self.names.site(race.other_loc, race.other, done_by(race.other_kind))];
        Text { other_sites, ..text(message, done_by(kind), help) }
    }

    fn undefined(&self, how: Use) -> Text {
        let whole = self.whole(self.subject);
        let (source, help) = match self.subject.space {
            _ if self.subject.root == Some(Root::Null) => (
                "an undefined value".into(),
                "look for a variable that is not set on every path, or a shuffle from a work-item that takes no part".into(),
            ),
            Space::Private => (format!("a value of {whole} that was never set"), format!("give {whole} a value on every path to here")),
            Space::Local => (
                format!("a value of {whole} that was never set"),
                "local memory starts undefined in every group: write it first, then pass a barrier".into(),
            ),
            _ => (
                format!("a part of {whole} that was never written"),
                format!("a new {} is undefined: fill it from the host, or in an earlier kernel", self.subject.noun()),
            ),
        };
        let (message, lead) = match how {
            Use::Branch => (format!("a branch depends on {source}"), "tested by"),
            Use::Address => (format!("an address depends on {source}"), "used by"),
            Use::Divisor => (format!("a divisor depends on {source}"), "divided by"),
            Use::Printed => (format!("what `printf` shows depends on {source}"), "printed by"),
            Use::Store(to) => (
                format!("what is stored in {} depends on {source}", self.whole(&(self.others)(to))),
                "stored by",
            ),
        };
        Text { other_sites: self.declaration(), ..text(message, lead, help) }
    }

    fn divergence(
        &self,
        Divergence { reason, of_group, arrived, expected, other, elsewhere }: Divergence,
    ) -> Text {
        let what = match reason {
            Reason::Barrier | Reason::Spin => "barrier",
            Reason::Collective(_) => "collective function",
            Reason::AsyncCopy { .. } => "asynchronous copy",
            Reason::AsyncWait => "wait",
        };
        let (group, other_name) =
            (if of_group { "group" } else { "sub-group" }, self.names.work_item(other));
        let some =
            format!("only {arrived} of the {expected} work-items of a {group} reach this {what}");
        let (message, note) = match elsewhere {
            Elsewhere::Finished => {
                (some, Some(format!("{other_name} has returned without reaching it")))
            }
            Elsewhere::At(_) => (some, None),
            Elsewhere::Iteration => (
                format!(
                    "the work-items of a {group} reach this {what} in different iterations of a loop"
                ),
                Some(format!("{other_name} is in another iteration")),
            ),
            Elsewhere::Arguments => (
                format!("the work-items of a {group} pass different arguments to this {what}"),
                Some(format!("{other_name} passes others")),
            ),
        };
        let other_sites = match elsewhere {
            Elsewhere::At(loc) => vec![self.names.site(loc, other, "reached instead by")],
            _ => Vec::new(),
        };
        let help = format!(
            "the whole {group} must make the same call together: move it out of any condition that differs between work-items"
        );
        Text { other_sites, note, ..text(message, "reached by", help) }
    }
}

fn arithmetic(fault: Fault) -> Text {
    let (message, help) = match fault {
        Fault::SignedOverflow => ("signed integer overflow", "use a wider or an unsigned type"),
        Fault::MakesNan => {
            ("this operation makes a NaN from numbers", "keep its operands inside its domain")
        }
        Fault::MakesInfinity => {
            ("this operation makes an infinity from finite numbers", "scale or test its operands")
        }
        Fault::FloatTooLarge => (
            "a floating-point value doesn't fit the integer it is converted to",
            "clamp it, or use a saturating conversion",
        ),
        _ => ("integer division by zero", "test the divisor first"),
    };
    text(message, "computed by", help)
}
