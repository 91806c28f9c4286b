//! Reads debug information on demand. A malformed record counts as missing, and is never an error.

mod files;
mod scopes;
mod types;
mod variables;

use clscope_ir::debug::{File, FileId, ScopeId, SourceTypeId, SourceVariableId};
use clscope_ir::{DebugInfo, Loc};
use rustc_hash::FxHashMap;

use crate::binary::{Id, Inst};
use crate::object::{Dialect, InstructionSet, Object};
pub use scopes::Position;

/// Opcodes of debug records. Those above 100 exist only in the `NonSemantic` dialects.
pub mod code {
    pub const BASIC: u32 = 2;
    pub const POINTER: u32 = 3;
    pub const QUALIFIER: u32 = 4;
    pub const ARRAY: u32 = 5;
    pub const VECTOR: u32 = 6;
    pub const TYPEDEF: u32 = 7;
    pub const ENUM: u32 = 9;
    pub const COMPOSITE: u32 = 10;
    pub const MEMBER: u32 = 11;
    pub const INHERITANCE: u32 = 12;
    pub const TEMPLATE: u32 = 14;
    pub const GLOBAL_VARIABLE: u32 = 18;
    pub const FUNCTION: u32 = 20;
    pub const BLOCK: u32 = 21;
    pub const DISCRIMINATOR: u32 = 22;
    pub const SCOPE: u32 = 23;
    pub const NO_SCOPE: u32 = 24;
    pub const INLINED_AT: u32 = 25;
    pub const LOCAL_VARIABLE: u32 = 26;
    pub const DECLARE: u32 = 28;
    pub const VALUE: u32 = 29;
    pub const SOURCE: u32 = 35;
    pub const LINE: u32 = 103;
    pub const NO_LINE: u32 = 104;
    pub const SUBRANGE: u32 = 201;
}

/// One instruction of debug information.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub code: u32,
    pub operands: &'a [u32],
    dialect: Dialect,
    object: &'a Object<'a>,
}

impl<'a> Record<'a> {
    pub fn of(object: &'a Object<'a>, inst: Inst<'a>) -> Option<Record<'a>> {
        if !matches!(inst.op, spirv::Op::ExtInst | spirv::Op::ExtInstWithForwardRefsKHR) {
            return None;
        }
        let InstructionSet::Debug(dialect) = *object.sets.get(&inst.get(2)?)? else { return None };
        Some(Record { code: inst.get(3)?, operands: inst.rest(4), dialect, object })
    }

    fn find(object: &'a Object<'a>, id: Id) -> Option<Record<'a>> {
        Record::of(object, *object.definitions.get(&id)?)
    }

    pub fn id(self, index: usize) -> Option<Id> {
        self.operands.get(index).copied()
    }

    fn record(self, index: usize) -> Option<Record<'a>> {
        Record::find(self.object, self.id(index)?)
    }

    fn text(self, index: usize) -> &'a str {
        self.id(index).and_then(|id| self.object.strings.get(&id)).map_or("", String::as_str)
    }

    /// An operand that names a constant in every dialect.
    fn constant(self, index: usize) -> Option<u64> {
        self.object.integer(self.id(index)?)
    }

    /// An operand that is a literal in `OpenCL.DebugInfo.100`, and a constant's id in other
    /// dialects.
    fn number(self, index: usize) -> u32 {
        let number = match self.dialect {
            Dialect::OpenCl100 => self.id(index),
            _ => self.constant(index).map(|bits| bits as u32),
        };
        number.unwrap_or(0)
    }
}

/// Whether a variable is a SYCL kernel's function object. DPC++ gives that variable the name of its
/// class, or `__SYCLKernel` if the class has no name.
fn is_function_object(variable: Record) -> bool {
    let class = || variable.record(1).and_then(scopes::template_target)?.text(0).split('<').next();
    variable.text(0) == "__SYCLKernel" || Some(variable.text(0)) == class()
}

pub struct DebugReader<'a> {
    object: &'a Object<'a>,
    libraries: files::Libraries,
    /// The record of each variable outside functions.
    globals: FxHashMap<Id, Record<'a>>,
    /// The records of each function's parameters.
    arguments: FxHashMap<Id, Vec<Id>>,
    /// The type of each SYCL kernel's function object.
    function_objects: FxHashMap<Id, Id>,
    /// The size of each struct, and the offset of its last member.
    last_members: Vec<(u64, u64)>,
    /// The module writes parameters' numbers as literals, though its dialect calls for constants'
    /// ids.
    literal_arguments: bool,
    pub is_present: bool,
    files: FxHashMap<&'a str, FileId>,
    scopes: FxHashMap<Id, ScopeId>,
    callers: FxHashMap<Id, Loc>,
    variables: FxHashMap<Id, SourceVariableId>,
    /// Each source type with its depth of nesting, or `None` while the type is being read.
    types: FxHashMap<Id, Option<(SourceTypeId, u32)>>,
    pending_pointers: Vec<(SourceTypeId, Id)>,
}

impl<'a> DebugReader<'a> {
    pub fn new(object: &'a Object<'a>) -> DebugReader<'a> {
        let mut reader = DebugReader {
            object,
            libraries: files::Libraries::of(object),
            globals: FxHashMap::default(),
            arguments: FxHashMap::default(),
            function_objects: FxHashMap::default(),
            last_members: Vec::new(),
            literal_arguments: false,
            is_present: false,
            files: FxHashMap::default(),
            scopes: FxHashMap::default(),
            callers: FxHashMap::default(),
            variables: FxHashMap::default(),
            types: FxHashMap::default(),
            pending_pointers: Vec::new(),
        };
        for (&id, &inst) in &object.definitions {
            let Some(record) = Record::of(object, inst) else { continue };
            reader.is_present = true;
            match record.code {
                code::GLOBAL_VARIABLE => reader.globals.extend(record.id(7).map(|id| (id, record))),
                code::LOCAL_VARIABLE if record.operands.len() > 7 => {
                    reader.literal_arguments |= record.operands[7] == 1;
                    reader.arguments.entry(record.operands[5]).or_default().push(id);
                }
                code::LOCAL_VARIABLE if is_function_object(record) => {
                    let function = match record.record(5) {
                        Some(block) if block.code == code::BLOCK => block.id(3),
                        Some(block) if block.code == code::DISCRIMINATOR => block.id(2),
                        _ => record.id(5),
                    };
                    reader.function_objects.extend(function.zip(record.id(1)));
                }
                code::COMPOSITE => reader.last_members.extend(types::last_member(record)),
                _ => {}
            }
        }
        reader.last_members.sort_unstable();
        reader
    }

    /// Whether the source has a struct of this size whose last member lies at this offset.
    pub fn has_last_member(&self, struct_bytes: u64, offset: u64) -> bool {
        self.last_members.binary_search(&(struct_bytes, offset)).is_ok()
    }

    /// The file that a string or a source record names.
    fn file(&mut self, info: &mut DebugInfo, id: Id) -> Option<FileId> {
        let path = match self.object.strings.get(&id) {
            Some(path) => path.as_str(),
            None => Record::find(self.object, id).filter(|it| it.code == code::SOURCE)?.text(0),
        };
        let add = || {
            let is_library = self.libraries.contains(path);
            info.files.push(File { path: path.replace("/./", "/"), is_library })
        };
        (!path.is_empty()).then(|| *self.files.entry(path).or_insert_with(add))
    }
}
