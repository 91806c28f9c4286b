//! Private memory, modelled as a log of writes that each read searches backwards.

use clscope_ir::{Space, Type, VariableId};
use clscope_passes::Root;

use super::state::Symbolic;
use super::{Executor, SymbolKey};
use crate::objects::ObjectId;
use crate::term::{Arithmetic, Term, Varies};

/// A read that may see more writes than this returns an arbitrary value for the older ones.
const MOST_CHOICES: usize = 64;

pub struct Entry {
    object: ObjectId,
    /// The write happened if all of these hold.
    path: Vec<Term>,
    offset: Term,
    bytes: Term,
    content: Content,
}

#[derive(Clone)]
pub enum Content {
    Value(Symbolic),
    Fill(Term),
    Copy {
        sources: Vec<(ObjectId, Term)>,
        offset: Term,
        logged: usize,
    },
    /// Arbitrary contents, which are the same at each read. The term identifies this havoc.
    Havoc(Term),
}

/// A range of bytes: the object, the offset and the length.
pub type Extent = (ObjectId, u64, u64);

impl Executor<'_> {
    pub(super) fn havoc_content(&mut self) -> Content {
        Content::Havoc(self.arbitrary(1, Varies::ByItem))
    }

    pub(super) fn havoc(&mut self, (object, offset, bytes): Extent) {
        let (offset, bytes) = (self.terms.word(offset), self.terms.word(bytes));
        let (always, content) = (self.terms.truth(true), self.havoc_content());
        self.write_private(&[(object, always)], offset, bytes, content);
    }

    pub(super) fn havoc_variable(&mut self, variable: VariableId) {
        let (object, _) = self.objects.at(Root::Variable(variable));
        self.havoc((object, 0, self.function.variables[variable].bytes));
    }

    /// The bytes that a logged write may have changed.
    pub(super) fn extent(&self, entry: &Entry) -> Extent {
        let known = self.terms.known(entry.offset).zip(self.terms.known(entry.bytes));
        let (offset, bytes) = known.unwrap_or((0, self.objects[entry.object].bytes.unwrap_or(0)));
        (entry.object, offset, bytes)
    }

    pub(super) fn write_private(
        &mut self,
        targets: &[(ObjectId, Term)],
        offset: Term,
        bytes: Term,
        content: Content,
    ) {
        for &(object, when) in targets {
            if self.objects[object].space == Space::Private {
                let mut path = self.state.path.clone();
                path.extend((self.terms.known(when) != Some(1)).then_some(when));
                self.log.push(Entry { object, path, offset, bytes, content: content.clone() });
            }
        }
    }

    pub(super) fn read_private(
        &mut self,
        object: ObjectId,
        offset: Term,
        ty: Type,
        logged: usize,
    ) -> Symbolic {
        let size = self.terms.word(ty.bytes());
        let mut choices = Vec::new();
        self.steps += logged / 16;
        for at in (0..logged).rev() {
            let entry = &self.log[at];
            if entry.object != object {
                continue;
            }
            let overlaps = self.terms.overlap((offset, size), (entry.offset, entry.bytes));
            let shared =
                entry.path.iter().zip(&self.state.path).take_while(|(a, b)| a == b).count();
            let happened = self.terms.all(&entry.path[shared..]);
            let applies = self.terms.and(happened, overlaps);
            if self.terms.is_false(applies) {
                continue;
            }
            let (inside, room) =
                (self.terms.sub(offset, entry.offset), self.terms.sub(entry.bytes, size));
            let parts = [self.terms.ule(size, entry.bytes), self.terms.ule(inside, room)];
            let covers = self.terms.all(&parts);
            let value = match self.terms.known(covers) {
                Some(0) if self.terms.known(inside).is_some() && ty.bytes() > 1 => {
                    return self.read_bytewise((object, offset), ty, logged);
                }
                Some(0) => self.anything(ty),
                _ => {
                    let whole = self.part_of(entry.content.clone(), offset, inside, ty);
                    let mixed = if self.terms.known(covers).is_some() {
                        whole.clone()
                    } else {
                        self.anything(ty)
                    };
                    self.select(covers, &whole, &mixed)
                }
            };
            choices.push((applies, value));
            if self.terms.known(applies).is_some() || choices.len() == MOST_CHOICES {
                break;
            }
        }
        let mut value = match choices.pop_if(|(applies, _)| self.terms.known(*applies).is_some()) {
            Some((_, certain)) => certain,
            None => self.anything(ty),
        };
        for (applies, newer) in choices.into_iter().rev() {
            value = self.select(applies, &newer, &value);
        }
        value
    }

    /// Reads a value that several writes have a share in.
    fn read_bytewise(
        &mut self,
        (object, offset): (ObjectId, Term),
        ty: Type,
        logged: usize,
    ) -> Symbolic {
        let byte = |ahead| {
            let offset = self.terms.with(Arithmetic::Add, offset, ahead);
            let byte = self.read_private(object, offset, Type::I8, logged);
            self.bits_of(&byte)
        };
        let bytes: Vec<Term> = (0..ty.bytes()).map(byte).collect();
        let bits = self.terms.concat(&bytes);
        self.typed(bits, ty)
    }

    /// Reads a value that lies wholly within one write, `inside` bytes from its start.
    fn part_of(&mut self, content: Content, offset: Term, inside: Term, ty: Type) -> Symbolic {
        let width = 8 * ty.bytes() as u32;
        let bits = match content {
            Content::Value(pointer @ Symbolic::Pointer(_)) if ty == Type::Ptr => return pointer,
            Content::Value(value) => {
                let bits = self.bits_of(&value);
                match self.terms.width(bits) <= width {
                    true => self.terms.resize(bits, width),
                    false => {
                        let (wide, count) = (
                            self.terms.resize(bits, 64),
                            self.terms.with(Arithmetic::Mul, inside, 8),
                        );
                        let moved = self.terms.op(Arithmetic::LShr, wide, count);
                        self.terms.resize(moved, width)
                    }
                }
            }
            Content::Fill(byte) => self.terms.concat(&vec![byte; ty.bytes() as usize]),
            Content::Copy { sources, offset, logged } => {
                let offset = self.terms.add(offset, inside);
                return self.read_one_of(&sources, offset, ty, logged);
            }
            Content::Havoc(when) => {
                let symbol =
                    self.shared_symbol(SymbolKey::AfterHavoc(when, width), width, Varies::ByItem);
                let mut args = self.terms.node(when).args.to_vec();
                args.push(offset);
                self.terms.apply(symbol, &args)
            }
        };
        self.typed(bits, ty)
    }
}
