//! The debug sections: one compilation unit for the whole program.

mod accessors;
mod lines;
mod scopes;
mod types;
mod variables;

use std::ops::Range;

use clscope_ir::debug::{ScopeId, SourceTypeId};
use clscope_ir::{DebugInfo, Language};
use gimli::write::{self, Address, AttributeValue, DwarfUnit, EndianVec, Sections, UnitEntryId};
use gimli::{DwAt, DwTag, Encoding, Format, LittleEndian};
use rustc_hash::FxHashMap;

use crate::contents::Contents;
use crate::layout::CODE_START;
use lines::Places;

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };

struct Unit<'a> {
    contents: &'a Contents<'a>,
    debug: &'a DebugInfo,
    dwarf: DwarfUnit,
    places: Places,
    is_cpp: bool,
    /// The address of the array [`crate::ADDRESSES_SYMBOL`].
    addresses: u64,
    types: FxHashMap<SourceTypeId, UnitEntryId>,
    /// Types that have an entry, and no contents yet.
    unfinished_types: Vec<SourceTypeId>,
    /// For each function that is inlined somewhere, the entry that names it.
    origins: FxHashMap<ScopeId, UnitEntryId>,
}

pub fn sections(
    contents: &Contents,
    addresses: u64,
) -> write::Result<Vec<(&'static str, Vec<u8>)>> {
    let debug = &contents.module.debug;
    let mut dwarf = DwarfUnit::new(ENCODING);
    let places = Places::new(contents, &mut dwarf.unit.line_program);
    let has_methods = debug.variables.values().any(|variable| variable.name == "this");
    let is_cpp = contents.module.language == Language::Sycl || has_methods;
    let (types, unfinished_types, origins) = Default::default();
    let mut unit = Unit {
        contents,
        debug,
        dwarf,
        places,
        is_cpp,
        addresses,
        types,
        unfinished_types,
        origins,
    };
    unit.describe_root();
    unit.add_ids();
    unit.add_program_variables();
    for routine in contents.routines {
        unit.add_routine(routine);
    }
    unit.finish_types();

    let mut sections = Sections::new(EndianVec::new(LittleEndian));
    unit.dwarf.write(&mut sections)?;
    let mut all = Vec::new();
    sections.for_each_mut(|id, section| {
        all.push((id.name(), section.take()));
        write::Result::Ok(())
    })?;
    all.retain(|(_, bytes)| !bytes.is_empty());
    Ok(all)
}

fn address(offset: u64) -> Address {
    Address::Constant(CODE_START + offset)
}

impl Unit<'_> {
    fn describe_root(&mut self) {
        let root = self.dwarf.unit.root();
        let language = match (self.is_cpp, self.contents.is_for_lldb) {
            (true, _) => gimli::DW_LANG_C_plus_plus,
            (false, true) => gimli::DW_LANG_C99,
            (false, false) => gimli::DW_LANG_OpenCL,
        };
        self.set_text(root, gimli::DW_AT_producer, concat!("clscope ", env!("CARGO_PKG_VERSION")));
        self.set(root, gimli::DW_AT_language, AttributeValue::Language(language));
        self.set_text(root, gimli::DW_AT_name, &self.places.main_file.clone());
        self.set_text(root, gimli::DW_AT_comp_dir, "/");
        // The base of every list of ranges.
        self.set(root, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        let described = self.contents.routines.iter().filter(|routine| routine.scope.is_some());
        let ranges: Vec<_> = described.map(|routine| routine.code.clone()).collect();
        self.set_ranges(root, &ranges);
    }

    fn add(&mut self, parent: UnitEntryId, tag: DwTag) -> UnitEntryId {
        self.dwarf.unit.add(parent, tag)
    }

    fn add_to_root(&mut self, tag: DwTag) -> UnitEntryId {
        self.add(self.dwarf.unit.root(), tag)
    }

    fn set(&mut self, entry: UnitEntryId, attribute: DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(attribute, value);
    }

    fn set_number(&mut self, entry: UnitEntryId, attribute: DwAt, number: u64) {
        self.set(entry, attribute, AttributeValue::Udata(number));
    }

    /// Sets a string attribute, unless the text is empty.
    fn set_text(&mut self, entry: UnitEntryId, attribute: DwAt, text: &str) {
        if !text.is_empty() {
            let text = self.dwarf.strings.add(text);
            self.set(entry, attribute, AttributeValue::StringRef(text));
        }
    }

    fn set_code(&mut self, entry: UnitEntryId, code: &Range<u64>) {
        self.set(entry, gimli::DW_AT_low_pc, AttributeValue::Address(address(code.start)));
        self.set(
            entry,
            gimli::DW_AT_high_pc,
            AttributeValue::Data4((code.end - code.start) as u32),
        );
    }

    fn set_ranges(&mut self, entry: UnitEntryId, ranges: &[Range<u64>]) {
        let range = |code: &Range<u64>| write::Range::StartEnd {
            begin: address(code.start),
            end: address(code.end),
        };
        let list = self.dwarf.unit.ranges.add(write::RangeList(ranges.iter().map(range).collect()));
        self.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(list));
    }
}
