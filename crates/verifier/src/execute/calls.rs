//! Calls that are known by name alone: `printf`, assertions, and functions with no body.

use clscope_ir::{Inst, Space, Type, Value};
use clscope_passes::Root;

use super::Executor;
use super::state::Symbolic;
use crate::annotations::Annotation;
use crate::objects::{NULL, ObjectId};
use crate::term::{BOOL, Varies};
use crate::trace::BugKind;
use crate::wording;

impl Executor<'_> {
    /// Models a call to a function with no body, which may change any private memory that it can
    /// reach.
    pub(super) fn external(&mut self, name: &str, args: &[Value]) {
        self.trace.add_premise(wording::external(name));
        let mut reached = Vec::new();
        for &arg in args {
            let Symbolic::Pointer(pointer) = self.value(arg) else { continue };
            for (id, when) in self.targets(&pointer) {
                if self.objects[id].space == Space::Private {
                    reached.push(self.objects[id].root);
                } else if id != NULL && self.constant_contents(id).is_none() {
                    let what = format!(
                        "what `{name}`, which has no body, does to {}",
                        self.objects[id].name
                    );
                    self.unmodelled(when, &what);
                }
            }
        }
        reached.extend(&self.analysis.pointers.escaped);
        for root in reached {
            if let Root::Variable(variable) = root {
                self.havoc_variable(variable);
            }
        }
    }

    /// One result of a function with no body.
    pub(super) fn external_result(&mut self, ty: Type) -> Symbolic {
        let value = self.anything(ty);
        if ty != Type::Ptr {
            return value;
        }
        let (is_null, null) = (self.arbitrary(BOOL, Varies::ByItem), self.start_of(Root::Null));
        self.select(is_null, &null, &value)
    }

    pub(super) fn print(&mut self, inst: &Inst) -> Symbolic {
        let format = self.text(inst.args[0]);
        let function = self.function;
        let mut pointers = inst.args[1..].iter().filter(|&&arg| function[arg].ty == Type::Ptr);
        let reads_nothing_else = format.as_ref().is_some_and(|format| !format.contains('s'))
            || pointers.all(|&text| self.text(text).is_some());
        let is_unmodelled = self.terms.truth(format.is_none() || !reads_nothing_else);
        self.unmodelled(is_unmodelled, "printing a string that is no literal");
        self.anything(Type::I32)
    }

    pub(super) fn assertion(&mut self, text: Value) {
        let (text, always) = (self.text(text).unwrap_or_default(), self.terms.truth(true));
        match Annotation::of(&text) {
            Annotation::Assumption => {
                let broken = self.here().guard;
                self.trace.assumptions.push(self.terms.not(broken));
                self.trace.add_premise(text);
            }
            Annotation::Invariant => {
                self.user_invariants.push((self.counters.clone(), self.state.path.clone()));
                self.error_point(always, BugKind::Assertion);
            }
            Annotation::Assertion => self.error_point(always, BugKind::Assertion),
            Annotation::Unsupported => self.unmodelled(always, &format!("GPUVerify's `{text}`")),
        }
    }

    /// The text of the string literal that a pointer points into, if that is known.
    fn text(&mut self, pointer: Value) -> Option<String> {
        let pointer = self.pointer(pointer);
        let id = self.terms.known(pointer.object)? as ObjectId;
        let (contents, start) = (self.constant_contents(id)?, self.terms.known(pointer.offset)?);
        let text = contents.get(start as usize..)?.split(|&byte| byte == 0).next()?;
        let is_ended = Some(start + (text.len() as u64)) < self.objects[id].bytes;
        is_ended.then(|| String::from_utf8_lossy(text).into_owned())
    }
}
