//! The input: machine code, and how it relates to the source.

use std::ops::Range;

use clscope_ir::debug::{ScopeId, SourceVariableId};
use clscope_ir::{Loc, Module};
use clscope_report::Place;
use cranelift_codegen::isa::unwind::systemv::UnwindInfo;
use gimli::write::CommonInformationEntry;

pub struct Contents<'a> {
    pub module: &'a Module,
    pub code: &'a [u8],
    /// In the order of their code.
    pub routines: &'a [Routine],
    /// What the unwinding of every routine starts from.
    pub common_unwinding: CommonInformationEntry,
    pub work_item: WorkItemLayout,
    /// lldb shows no variables of OpenCL C by that name, and gdb no `.x` of a vector by any other.
    pub is_for_lldb: bool,
    /// Turns the places that the compiler saw into those in the user's files.
    pub locate: &'a dyn Fn(Vec<Place>) -> Vec<Place>,
}

/// The record that Cranelift's pinned register points to.
pub struct WorkItemLayout {
    /// The name and the offset of each array of three words that debuggers are to show.
    pub ids: &'static [(&'static str, usize)],
    /// The offset of a pointer to the group's own copy of [`crate::ADDRESSES_SYMBOL`], if several groups
    /// run at once.
    pub addresses: Option<usize>,
}

/// One function's machine code. All ranges count from the start of the whole code.
pub struct Routine {
    pub symbol: String,
    /// What debuggers are to call it, if not what the source does.
    pub name: Option<String>,
    /// The function of the source that it stands for.
    pub scope: Option<ScopeId>,
    pub code: Range<u64>,
    /// From here on, its parameters are in their places.
    pub body: u64,
    /// In order and without gaps, from `body` on.
    pub lines: Vec<(Range<u64>, Loc)>,
    pub variables: Vec<Variable>,
    pub unwinding: UnwindInfo,
}

pub struct Variable {
    pub source: SourceVariableId,
    /// The call that its function was inlined at.
    pub caller: Option<Loc>,
    pub home: Home,
}

/// Offsets count from the frame pointer.
pub enum Home {
    /// At the first address from `offset` on that has this alignment.
    Frame { offset: i64, align: u32 },
    /// At the address that is stored here.
    Behind { offset: i64 },
    /// A copy, of which each stretch of code keeps only some bytes up to date.
    Copy { offset: i64, valid: Vec<(Range<u64>, Vec<Range<u64>>)> },
}
