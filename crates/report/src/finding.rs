//! One bug, in the user's terms. These types are also the JSON report.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    OutOfBounds,
    UseAfterFree,
    Misaligned,
    ReadOnlyWrite,
    WriteOnlyRead,
    DataRace,
    CommandRace,
    Uninitialized,
    BarrierDivergence,
    DivisionByZero,
    Assertion,
    ApiMisuse,
    Numeric,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    pub severity: Severity,
    /// None where only host code is involved.
    pub kernel: Option<String>,
    /// How often it happened. Findings that are the same bug add up.
    pub count: u64,
    pub message: String,
    /// The variable or buffer concerned, which tells apart two bugs on one line.
    pub object: Option<String>,
    /// The main one first.
    pub sites: Vec<Site>,
    pub notes: Vec<String>,
    pub help: Option<String>,
}

/// The innermost line of the user's code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// Empty, with line 0, where the program has no debug information.
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// The global id.
    pub work_item: Option<[u64; 3]>,
    /// What happened here, such as "read by work-item (1) of group (0)".
    pub label: String,
    /// The whole call stack, innermost first.
    pub stack: Vec<Frame>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub function: String,
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// In a header of the SYCL or C++ library.
    pub library: bool,
}
