//! The symbolic value that a read of memory returns.

use clscope_ir::{Space, Type};
use clscope_passes::Root;
use clscope_report::ArgumentShape;

use super::inputs::little_endian;
use super::state::Symbolic;
use super::{Executor, SymbolKey};
use crate::objects::{NULL, ObjectId, WILD};
use crate::term::{Arithmetic, Term, Varies};
use crate::trace::AccessKind;

/// A constant table with more entries than this is treated as holding arbitrary values.
const MOST_TABLE_ENTRIES: u64 = 256;

impl<'a> Executor<'a> {
    /// Reads from whichever of the targets the pointer has. Private memory is read as it was when
    /// its write log had `logged` entries.
    pub(super) fn read_one_of(
        &mut self,
        targets: &[(ObjectId, Term)],
        offset: Term,
        ty: Type,
        logged: usize,
    ) -> Symbolic {
        let mut value = None;
        for &(id, when) in targets {
            let own = match self.objects[id].space {
                _ if id == NULL || id == WILD => self.anything(ty),
                Space::Private => self.read_private(id, offset, ty, logged),
                Space::Global | Space::Constant | Space::Local => self.read_shared(id, offset, ty),
            };
            value = Some(match value {
                Some(others) => self.select(when, &own, &others),
                None => own,
            });
        }
        value.expect("a pointer has a target")
    }

    fn read_shared(&mut self, id: ObjectId, offset: Term, ty: Type) -> Symbolic {
        let (object, width) = (&self.objects[id], 8 * ty.bytes() as u32);
        if let (Root::Argument(index), Some(offset)) = (object.root, self.terms.known(offset))
            && let ArgumentShape::Value { .. } = self.problem.launch.arguments[index as usize]
            && offset.checked_add(ty.bytes()).is_some_and(|end| Some(end) <= object.bytes)
        {
            return self.argument_field(index, offset, ty);
        }
        let (symbol, mut args) = if self.written.contains(&object.memory) {
            // Within a snapshot, all the group's reads of one address return the same value. If a
            // write came between two of them, that write races with one, and is reported.
            let snapshot = self.snapshots.entry((id, width));
            (
                *snapshot.or_insert_with(|| self.terms.declare(width, Varies::ByGroup)),
                self.counters.clone(),
            )
        } else {
            let varies = if object.space == Space::Local { Varies::ByGroup } else { Varies::Never };
            (self.shared_symbol(SymbolKey::Contents(id, width), width, varies), Vec::new())
        };
        args.push(offset);
        self.trace.contents.insert(symbol, id);
        if object.space == Space::Local && !self.written.contains(&object.memory) {
            self.trace.undefined.insert(symbol);
        }
        let mut bits = self.terms.apply(symbol, &args);
        if let Some((when, stored)) = self.own_store(id, offset, width) {
            bits = self.terms.ite(when, stored, bits);
        }
        if let Some(contents) = self.constant_contents(id) {
            let entries = object.bytes.unwrap_or(0) / ty.bytes();
            let places = match self.terms.known(offset) {
                Some(offset) => vec![offset],
                None if entries > MOST_TABLE_ENTRIES => Vec::new(),
                None => (0..entries).map(|entry| entry * ty.bytes()).collect(),
            };
            for at in places {
                let entry = self.terms.constant(width, little_endian(contents, at, ty.bytes()));
                let is_it = self.terms.is(offset, at);
                bits = self.terms.ite(is_it, entry, bits);
            }
        }
        self.typed(bits, ty)
    }

    /// Store forwarding: returns the condition under which a read sees this work-item's latest
    /// write to the memory, and the value of that write.
    fn own_store(&mut self, id: ObjectId, offset: Term, width: u32) -> Option<(Term, Term)> {
        let (objects, recent) = (self.objects, &self.trace.accesses[self.recent..]);
        let write = recent
            .iter()
            .rfind(|it| it.writes && objects[it.object].memory == objects[id].memory)?;
        let AccessKind::Plain(Some(lanes)) = &write.kind else { return None };
        let &[stored] = &lanes[..] else { return None };
        (self.terms.width(stored) == width).then_some(())?;
        let offset = self.terms.with(Arithmetic::Add, offset, objects[id].start);
        let is_there = self.terms.eq(offset, write.offset);
        Some((self.terms.and(write.at.guard, is_there), stored))
    }

    /// Discards what is known of shared memory that the kernel writes.
    pub(super) fn havoc_shared(&mut self) {
        self.snapshots.clear();
        self.recent = self.trace.accesses.len();
    }

    pub(super) fn constant_contents(&self, id: ObjectId) -> Option<&'a [u8]> {
        match self.objects[id].root {
            Root::Global(id) => {
                let global = &self.problem.module.globals[id];
                (global.space == Space::Constant && global.pointers.is_empty())
                    .then_some(&global.contents)
            }
            Root::Argument(index) => {
                let argument = &self.problem.launch.arguments[index as usize];
                let ArgumentShape::Value { bytes, .. } = argument else { return None };
                bytes.as_deref()
            }
            Root::Null | Root::Field { .. } | Root::Variable(_) => None,
        }
    }
}
