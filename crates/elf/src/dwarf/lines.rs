//! The line table, in terms of the user's files.

use std::collections::BTreeSet;

use clscope_ir::DebugInfo;
use clscope_ir::debug::{self, Location, ScopeId};
use clscope_report::Place;
use gimli::write::{FileId, LineProgram, LineString};
use rustc_hash::FxHashMap;

use super::{ENCODING, Unit, address};
use crate::contents::{Contents, Routine};

/// A file, a line and a column, as the compiler saw them.
type Seen = (debug::FileId, u32, u32);

#[derive(Clone, Copy, PartialEq)]
pub struct Position {
    pub file: FileId,
    pub line: u32,
    pub column: u32,
}

pub struct Places {
    pub main_file: String,
    positions: FxHashMap<Seen, Position>,
}

fn seen(location: &Location) -> Option<Seen> {
    Some((location.file.filter(|_| location.line != 0)?, location.line, location.column))
}

impl Places {
    /// Locates every position that the code uses, and starts the line table with their files.
    pub fn new(contents: &Contents, table: &mut LineProgram) -> Places {
        let debug = &contents.module.debug;
        let lines = contents.routines.iter().flat_map(|routine| &routine.lines);
        let locs: BTreeSet<_> = lines.map(|&(_, loc)| loc).collect();
        let frames = locs.into_iter().flat_map(|loc| debug.locations.stack(loc));
        let starts = debug.scopes.keys().filter_map(|scope| seen(&debug.function_start(scope)));
        let all: BTreeSet<Seen> = frames.filter_map(seen).chain(starts).collect();
        let (headers, users): (Vec<Seen>, Vec<Seen>) =
            all.into_iter().partition(|&(file, ..)| debug.files[file].is_library);
        let place = |&(file, line, column): &Seen| Place {
            file: debug.files[file].path.clone(),
            line,
            column,
        };
        let mut places = (contents.locate)(users.iter().map(place).collect());
        places.extend(headers.iter().map(place));

        let main_file = places.first().map_or("kernels", |place| &place.file).to_owned();
        let text = |text: &str| LineString::String(text.into());
        *table =
            LineProgram::new(ENCODING, Default::default(), text("/"), None, text(&main_file), None);
        let mut positions = FxHashMap::default();
        for (seen, Place { file, line, column }) in users.into_iter().chain(headers).zip(places) {
            let (folder, name) = file.rsplit_once('/').unwrap_or(("", &file));
            let folder = match folder {
                "" => table.default_directory(),
                _ => table.add_directory(text(folder)),
            };
            if !name.is_empty() {
                let file = table.add_file(text(name), folder, None);
                positions.insert(seen, Position { file, line, column });
            }
        }
        Places { main_file, positions }
    }

    pub fn of(&self, location: &Location) -> Option<Position> {
        self.positions.get(&seen(location)?).copied()
    }

    pub fn start_of(&self, debug: &DebugInfo, function: ScopeId) -> Option<Position> {
        self.of(&debug.function_start(function))
    }
}

impl Unit<'_> {
    pub(super) fn add_lines(&mut self, routine: &Routine, function: ScopeId) {
        let start = self.places.start_of(self.debug, function).map(|it| (routine.code.start, it));
        let body = routine.lines.iter().filter_map(|(code, loc)| {
            Some((code.start, self.places.of(&self.debug.locations[*loc])?))
        });
        let table = &mut self.dwarf.unit.line_program;
        table.begin_sequence(Some(address(routine.code.start)));
        for (offset, Position { file, line, column }) in start.into_iter().chain(body) {
            let row = table.row();
            (row.file, row.line, row.column) = (file, line.into(), column.into());
            row.address_offset = offset - routine.code.start;
            row.prologue_end = offset == routine.body;
            table.generate_row();
        }
        table.end_sequence(routine.code.end - routine.code.start);
    }
}
