//! Memory accesses: checks their bounds, and records them for the search for races.

use clscope_ir::sync::{Atomic, AtomicOp, Combine};
use clscope_ir::{Space, Type, Value};
use clscope_race::Scope;

use super::private::Content;
use super::state::{Pointer, Symbolic};
use super::{Executor, width_of};
use crate::objects::{NULL, ObjectId, WILD};
use crate::term::{Arithmetic, Term, Varies};
use crate::trace::{Access, AccessKind, BugKind};

impl Executor<'_> {
    /// Checks and records an access that is made if the condition holds. Returns each object that
    /// it may reach, with the condition for that.
    pub(super) fn check_access(
        &mut self,
        pointer: &Pointer,
        bytes: Term,
        condition: Term,
        writes: bool,
        kind: &AccessKind,
    ) -> Vec<(ObjectId, Term)> {
        let is_something = self.terms.is_not(bytes, 0);
        let condition = self.terms.and(condition, is_something);
        let targets = self.targets(pointer);
        for &(id, when) in &targets {
            let (object, when) = (&self.objects[id], self.terms.and(when, condition));
            if id == WILD {
                self.unmodelled(
                    when,
                    "a pointer that was loaded from memory, made from an integer or never set",
                );
                continue;
            }
            let whole = object.bytes.map(|size| [self.terms.word(0), self.terms.word(size)]);
            let mut fits = self.terms.truth(true);
            for &[start, size] in pointer.windows.iter().chain(&whole) {
                let (offset, room) =
                    (self.terms.sub(pointer.offset, start), self.terms.sub(size, bytes));
                let parts = [fits, self.terms.ule(bytes, size), self.terms.ule(offset, room)];
                fits = self.terms.all(&parts);
            }
            let goes_outside = self.terms.not(fits);
            let goes_outside = self.terms.and(when, goes_outside);
            self.error_point(goes_outside, BugKind::Bounds(id));
            if writes && object.space == Space::Constant {
                self.unmodelled(when, "a write to constant memory");
            } else if id != NULL && object.space != Space::Private {
                let offset = self.terms.with(Arithmetic::Add, pointer.offset, object.start);
                self.record(id, [offset, bytes], when, writes, kind.clone());
            }
        }
        targets
    }

    pub(super) fn record(
        &mut self,
        object: ObjectId,
        [offset, bytes]: [Term; 2],
        when: Term,
        writes: bool,
        kind: AccessKind,
    ) {
        if self.terms.is_false(when) {
            return;
        }
        if writes {
            let memory = self.objects[object].memory;
            self.snapshots.retain(|&(other, _), _| self.objects[other].memory != memory);
        }
        let access = Access {
            at: self.point(when),
            object,
            offset,
            bytes,
            writes,
            kind,
            interval: self.state.interval(&self.objects[object], Scope::Group),
            sub_group_interval: self.state.interval(&self.objects[object], Scope::SubGroup),
            counters: self.counters.clone(),
            pending: self.state.pending.clone(),
        };
        self.trace.accesses.push(access);
    }

    fn access(
        &mut self,
        pointer: &Pointer,
        bytes: Term,
        writes: bool,
        kind: AccessKind,
    ) -> Vec<(ObjectId, Term)> {
        let (always, is_something) = (self.terms.truth(true), self.terms.is_not(bytes, 0));
        self.check_start(pointer, is_something);
        self.check_access(pointer, bytes, always, writes, &kind)
    }

    pub(super) fn load(&mut self, pointer: Value, access: clscope_ir::Access) -> Symbolic {
        let (pointer, bytes) = (self.pointer(pointer), self.terms.word(access.bytes()));
        let targets = self.access(&pointer, bytes, false, AccessKind::Plain(None));
        let lane = |lane: u32| {
            let ahead = u64::from(lane) * access.ty.bytes();
            let offset = self.terms.with(Arithmetic::Add, pointer.offset, ahead);
            self.read_one_of(&targets, offset, access.ty, self.log.len())
        };
        Symbolic::Parts((0..access.lanes).map(lane).collect())
    }

    pub(super) fn store(&mut self, access: clscope_ir::Access, args: &[Value]) {
        let (pointer, bytes) = (self.pointer(args[0]), self.terms.word(access.bytes()));
        let lanes: Vec<Symbolic> = args[1..].iter().map(|&lane| self.value(lane)).collect();
        let stored = (access.ty != Type::Ptr && !self.problem.uniform_writes)
            .then(|| lanes.iter().map(|it| self.bits_of(it)).collect());
        let targets = self.access(&pointer, bytes, true, AccessKind::Plain(stored));
        let size = self.terms.word(access.ty.bytes());
        for (ahead, lane) in (0..).step_by(access.ty.bytes() as usize).zip(lanes) {
            let offset = self.terms.with(Arithmetic::Add, pointer.offset, ahead);
            self.write_private(&targets, offset, size, Content::Value(lane));
        }
    }

    pub(super) fn copy(&mut self, args: &[Value]) {
        let (to, from, bytes) = (self.pointer(args[0]), self.pointer(args[1]), self.bits(args[2]));
        let sources = self.access(&from, bytes, false, AccessKind::Plain(None));
        let targets = self.access(&to, bytes, true, AccessKind::Plain(None));
        // A copy is read lazily from its source, which is wrong if the kernel writes that source.
        let is_unwritten =
            sources.iter().all(|&(id, _)| !self.written.contains(&self.objects[id].memory));
        let content = match is_unwritten {
            true => Content::Copy { sources, offset: from.offset, logged: self.log.len() },
            false => self.havoc_content(),
        };
        self.write_private(&targets, to.offset, bytes, content);
    }

    pub(super) fn fill(&mut self, args: &[Value]) {
        let (to, byte, bytes) = (self.pointer(args[0]), self.bits(args[1]), self.bits(args[2]));
        let targets = self.access(&to, bytes, true, AccessKind::Plain(None));
        self.write_private(&targets, to.offset, bytes, Content::Fill(byte));
    }

    pub(super) fn atomic(&mut self, atomic: Atomic, args: &[Value]) -> Symbolic {
        let (pointer, scope) = (self.pointer(args[0]), self.bits(args[1]));
        let old = self.arbitrary(width_of(atomic.ty), Varies::ByItem);
        let step = args.get(3).and_then(|&step| self.function.constant(step));
        let adds = atomic.op == AtomicOp::Update(Combine::Add);
        let increment = step.filter(|&step| adds && step > 0).map(|step| (old, step));
        let writes = match atomic.op {
            AtomicOp::Load => false,
            AtomicOp::Store
            | AtomicOp::Exchange
            | AtomicOp::CompareExchange
            | AtomicOp::Sub
            | AtomicOp::Update(_) => true,
        };
        let bytes = self.terms.word(atomic.ty.bytes());
        let targets = self.access(&pointer, bytes, writes, AccessKind::Atomic { scope, increment });
        let content = self.havoc_content();
        self.write_private(&targets, pointer.offset, bytes, content);
        self.typed(old, atomic.ty)
    }
}
