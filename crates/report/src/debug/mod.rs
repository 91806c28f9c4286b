//! What the debugger in a program's process and its front end in the launcher say to each other.
//!
//! Files have the names that the program's debug information gives them.

mod views;

use serde::{Deserialize, Serialize};

use crate::{Finding, Frame};
pub use views::{Access, Bookmark, Buffer, Element, Field, History, Property};
pub use views::{ElementSlice, GridValue, MemoryGrid, Window, WorkItemGrid};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    /// A program is about to launch its first kernel. The process waits for [`Request::Proceed`].
    Loaded(Code),
    /// A launch that `--kernel` lets through begins, with this work-item.
    Launching(Box<Position>),
    Stopped(Box<Stop>),
    Answer(Result<Answer, String>),
    /// A line for the user: a log message, or news on the way to a stop.
    Log(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// All that there are. It may come at any time.
    Breakpoints(Vec<Breakpoint>),
    Proceed,
    Pause,
    /// Nothing stops until the launch with this ordinal, or the next that can, pauses as it begins.
    SkipTo(u64),
    /// It is answered at once: with an error, or with `Done` and later a stop, unless the launch ends.
    Move(Motion),
    /// Frames count from the innermost.
    Ask {
        frame: usize,
        question: Question,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Code {
    pub lines: Vec<CodeLine>,
    /// Of its kernels and functions.
    pub names: Vec<String>,
}

/// A line on which a statement starts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CodeLine {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// How many lines above it its function starts.
    pub lines_into_function: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Breakpoint {
    pub number: u32,
    pub trigger: Trigger,
    pub condition: Option<String>,
    pub hits: Option<HitRule>,
    /// Printed instead of stopping. It holds expressions in braces.
    pub log: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Trigger {
    Lines(Vec<(String, u32)>),
    /// Each work-item's first statement in a function or kernel of this name.
    Function(String),
    /// The first statement of each launch of a kernel of this name.
    Launch(String),
    /// The process knows the memory by this number.
    Watch(u32),
}

/// Which hits stop, counting from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HitRule {
    Exactly(u64),
    From(u64),
    UpTo(u64),
    Every(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StepKind {
    Into,
    Over,
    /// Out of this frame.
    Out(usize),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Motion {
    Continue,
    Step(StepKind),
    ReverseContinue,
    ReverseStep(StepKind),
    WhoWrote {
        frame: usize,
        expression: String,
    },
    /// To the work-item with this global id.
    Switch(Vec<u64>),
    /// To the place that a survey gives for that work-item.
    ToGridCell(Vec<u64>, Property),
    ToBookmark(Bookmark),
    /// To the site with this index.
    ToSite(Box<Finding>, usize),
    /// To the last statement of the launch.
    ToEnd,
}

/// A format is one of gdb's letters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Question {
    Evaluate {
        expression: String,
        format: Option<char>,
    },
    /// It changes nothing, and an error takes its value's place.
    Inspect(Vec<String>),
    Variables,
    Children {
        expression: String,
        start: u64,
        count: u64,
    },
    Table {
        expression: String,
        format: Option<char>,
    },
    /// Where an expression points, or else where it lies.
    Address {
        expression: String,
    },
    Memory {
        address: u64,
        bytes: u64,
    },
    Objects,
    Watch {
        expression: String,
    },
    /// The window is of linear global ids, in which OpenCL's first dimension counts fastest.
    WorkItemGrid(Property, Window),
    Buffers,
    MemoryGrid(ElementSlice, Window),
    History {
        address: u64,
        bytes: u64,
    },
    /// The two accesses of a race.
    RaceAccesses(Box<Finding>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Done,
    Variables(Vec<Variable>),
    Table(Vec<Row>),
    Address(u64),
    /// As much as there is, with None for an undefined byte.
    Memory(Vec<Option<u8>>),
    Objects(Vec<Object>),
    Watch {
        id: u32,
        is_global: bool,
    },
    WorkItemGrid(WorkItemGrid),
    Buffers(Vec<Buffer>),
    MemoryGrid(MemoryGrid),
    History(History),
    RaceAccesses(Vec<Access>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub value: String,
    pub ty: String,
    /// One that gives it.
    pub expression: String,
    /// For a number or a pointer, one that gives this value wherever it is evaluated.
    pub literal: Option<String>,
    pub role: Role,
    pub members: u64,
    pub elements: u64,
    /// Where it points, or else where it lies.
    pub address: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    #[default]
    Local,
    Argument,
    Capture,
    /// At program scope.
    Static,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub local_id: Vec<u64>,
    pub global_id: Vec<u64>,
    pub value: Option<String>,
    /// If not, the work-item doesn't get here, and the value is the one that it ends with.
    pub is_here: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub name: String,
    pub space: String,
    pub address: u64,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub cause: Cause,
    pub position: Position,
    /// The user's functions, innermost first, each with its arguments.
    pub frames: Vec<(Frame, String)>,
    /// For each breakpoint that has been hit, how often.
    pub hits: Vec<(u32, u64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    Breakpoint(u32),
    /// A watchpoint's, or else the one that was asked for.
    Write {
        number: Option<u32>,
        old: String,
        new: String,
    },
    Finding(Box<Finding>),
    Step,
    Switch,
    Pause,
    /// There is nothing earlier to go back to.
    Start,
    /// The launch has nothing more to do.
    End,
    /// Just after a store, or just before anything else.
    Bookmark {
        is_store: bool,
    },
}

/// Dimensions are in the order of the kernel's language.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub kernel: String,
    /// Among this kernel's launches, from 1.
    pub launch: u64,
    /// Among all the launches of its process, from 1.
    pub ordinal: u64,
    /// Then the last dimension counts fastest.
    pub is_sycl: bool,
    pub global_id: Vec<u64>,
    pub local_id: Vec<u64>,
    pub group_id: Vec<u64>,
    pub global_size: Vec<u64>,
    pub local_size: Vec<u64>,
    pub global_offset: Vec<u64>,
}

impl HitRule {
    pub fn selects(self, hit: u64) -> bool {
        match self {
            HitRule::Exactly(number) => hit == number,
            HitRule::From(number) => hit >= number,
            HitRule::UpTo(number) => hit <= number,
            HitRule::Every(number) => hit.is_multiple_of(number),
        }
    }
}

/// Such as `(3, 1)`.
pub fn tuple(ids: &[u64]) -> String {
    format!("({})", ids.iter().map(u64::to_string).collect::<Vec<_>>().join(", "))
}

/// What the stops at a finding and its later report have in common.
pub fn finding_key(finding: &Finding) -> String {
    let has_origin = finding.kind == crate::Kind::Uninitialized && finding.object.is_some();
    let sites = finding.sites.iter().filter(|site| !has_origin && site.work_item.is_some());
    let lines: std::collections::BTreeSet<_> = sites.map(|it| (&it.file, it.line)).collect();
    let kernel = finding.kernel.as_ref().filter(|_| has_origin);
    format!("{} {:?} {kernel:?} {lines:?}", finding.kind, finding.object)
}
