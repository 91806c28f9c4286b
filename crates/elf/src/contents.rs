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
    /// The functions, in order of address.
    pub routines: &'a [Routine],
    /// The unwinding rules that all the routines share.
    pub common_unwinding: CommonInformationEntry,
    pub work_item: WorkItemLayout,
    /// Label the code as C99 and not as OpenCL C. lldb shows no variables in OpenCL C, whereas gdb
    /// needs that label to understand a vector's `.x`.
    pub is_for_lldb: bool,
    /// Maps the locations that the compiler saw to locations in the user's files.
    pub locate: &'a dyn Fn(Vec<Place>) -> Vec<Place>,
}

/// The record that Cranelift's pinned register points to.
pub struct WorkItemLayout {
    /// The name and the offset of each array of three words that debuggers are to show.
    pub ids: &'static [(&'static str, usize)],
    /// The offset of a pointer to the group's own copy of the array [`crate::ADDRESSES_SYMBOL`], if
    /// several groups run at once.
    pub addresses: Option<usize>,
}

/// One function's machine code. All offsets count from the start of [`Contents::code`].
pub struct Routine {
    pub symbol: String,
    /// The name that debuggers show, if it differs from the name in the source.
    pub name: Option<String>,
    /// The source function that this routine implements.
    pub scope: Option<ScopeId>,
    pub code: Range<u64>,
    /// The end of the prologue, from where the parameters are in their homes.
    pub body: u64,
    /// The source location of each range of code from `body` on, in order and without gaps.
    pub lines: Vec<(Range<u64>, Loc)>,
    pub variables: Vec<Variable>,
    pub unwinding: UnwindInfo,
}

pub struct Variable {
    pub source: SourceVariableId,
    /// The call at which the variable's function was inlined.
    pub caller: Option<Loc>,
    pub home: Home,
}

/// Where a variable is stored. Offsets count from the frame pointer.
pub enum Home {
    /// At the first address from `offset` on that has this alignment.
    Frame { offset: i64, align: u32 },
    /// At the address that is stored at `offset`.
    Behind { offset: i64 },
    /// A copy of an optimised variable. For each range of code, `valid` lists the bytes that are up
    /// to date.
    Copy { offset: i64, valid: Vec<(Range<u64>, Vec<Range<u64>>)> },
}
