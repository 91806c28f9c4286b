//! The fast paths of loads and stores, including their updates of the definedness shadow.

use clscope_abi::{Request, field};
use clscope_analysis::local_stride;
use clscope_base::ObjectId;
use clscope_ir::{Access, BinaryOp, Block, Comparison, Edge, Space, Type, Value};
use clscope_passes::Root;

use crate::address::{Address, element};
use crate::instrumenter::Instrumenter;
use crate::lowered::Lowered;
use crate::place::{Exits, Intent};
use crate::shadow_needs::Shadowed;
use crate::tracked::TrackedAccess;

/// Splits `bytes` bytes into the widest integers that fit, and gives each one's offset and type.
pub(crate) fn chunks(bytes: u64) -> impl Iterator<Item = (u64, Type)> {
    let chunk =
        move |at: u64| Some((at, Type::integer(1 << (bytes - at).checked_ilog2()?.min(3))?));
    std::iter::successors(chunk(0), move |&(at, ty)| chunk(at + ty.bytes()))
}

impl Instrumenter<'_> {
    pub(crate) fn load(&mut self, inst: Value, access: Access) -> Vec<Lowered> {
        let old = self.kernel.function[inst].args[0];
        let (pointer, slow) = (self.get(old), self.cold_block());
        let ty = if access.ty == Type::Ptr { Type::I64 } else { access.ty };
        let merge = self.merge_for(inst, ty, access.lanes);
        let offsets = (0..access.lanes).map(|lane| u64::from(lane) * ty.bytes());
        let give_zero = |this: &mut Self| {
            let zero = this.b.constant(ty, 0);
            this.leave_poisoned(merge, zero);
        };
        let exits =
            Exits { slow, dropped: Some(&give_zero), is_tracked: self.may_be_tracked(inst, old) };
        self.guard_place(old, &pointer, access, Intent::READ, exits);
        if let Some(tracked) = self.track_access(inst, old, &pointer, access, slow) {
            offsets.clone().for_each(|at| self.record_lane_read(tracked, at, ty, slow));
        }
        let address = self.address(old, &pointer);
        let only = self.only_object(old);
        self.with_shadow(old, &pointer, |this, shadow| {
            let undefined = only.map_or(slow, |id| {
                this.load_undefined(merge, (id, pointer.descriptor()), [address, shadow], slow)
            });
            this.guard_bits(shadow, access.bytes(), undefined);
        });
        let lanes: Vec<Value> = offsets.map(|at| address.plus(at).load(&mut self.b, ty)).collect();
        self.leave_with_defined(merge, &lanes);

        self.b.block = slow;
        let operands = self.pointer_operands(old);
        self.request(Request::Load(access), &operands);
        let lanes = self.finish_with_answer(merge);
        if access.ty == Type::Ptr {
            lanes.iter().map(|lane| self.look_up(lane)).collect()
        } else {
            lanes
        }
    }

    fn only_buffer(&self, pointer: Value) -> Option<ObjectId> {
        self.only_object(pointer).filter(|&id| self.kernel.objects.all[id].space == Space::Global)
    }

    pub(crate) fn store(&mut self, inst: Value, access: Access) {
        let args = &self.kernel.function[inst].args;
        let lanes: Vec<Lowered> = args[1..].iter().map(|&lane| self.get(lane)).collect();
        lanes.iter().for_each(|lane| self.note_if_out_of_bounds(lane));
        let (old, pointer) = (args[0], self.get(args[0]));
        let (slow, checked, done) = (self.cold_block(), self.b.new_block(), self.b.new_block());
        let (origin, skip) = (self.any_origin(&lanes), |this: &mut Self| this.b.jump(done, &[]));
        let exits =
            Exits { slow, dropped: Some(&skip), is_tracked: self.may_be_tracked(inst, old) };
        self.guard_place(old, &pointer, access, Intent::WRITE, exits);
        let defined = self.b.compare_with(Comparison::Eq, origin, 0);
        let may_repeat = self.only_buffer(old).is_some()
            && self.b.known(defined) != Some(1)
            && self.has_rare_paths();
        let taint = may_repeat.then(|| self.b.function.add_param(checked, Type::I64));
        if may_repeat {
            let undefined = self.repeat_undefined_store((&lanes, origin), checked, slow);
            let args = vec![self.word(0)];
            self.b.branch(defined, Edge { block: checked, args }, undefined);
        } else {
            self.b.branch(defined, checked, slow);
        }
        self.b.block = checked;
        if self.cluster(inst, old).is_replicated {
            // The first lanes of the first two sub-groups stand for all.
            let others = !u64::from(self.plan.sub_group_size);
            let others = self.b.binary_with(BinaryOp::And, self.item, others);
            let stands_for_all = self.b.compare_with(Comparison::Eq, others, 0);
            self.guard(stands_for_all, done);
        }
        let tracked = self.track_access(inst, old, &pointer, access, slow);
        let values: Vec<Value> = lanes.iter().map(|lane| self.stored_form(lane)).collect();
        self.write(inst, &pointer, &values, tracked, slow);
        taint.into_iter().for_each(|taint| self.taint_stored((old, &pointer), &lanes, taint));
        self.b.jump(done, &[]);

        self.b.block = slow;
        let mut operands = self.pointer_operands(old);
        lanes.iter().for_each(|lane| operands.extend(self.scalar_operands(lane)));
        self.request(Request::Store(access), &operands);
        self.join(done);
    }

    /// Stores defined scalars at consecutive addresses, through the instruction's first operand.
    pub(crate) fn write(
        &mut self,
        inst: Value,
        pointer: &Lowered,
        values: &[Value],
        tracked: Option<TrackedAccess>,
        slow: Block,
    ) {
        let old = self.kernel.function[inst].args[0];
        let (address, skips_undo, mut at) =
            (self.address(old, pointer), self.skips_undo(inst, old), 0);
        for &value in values {
            match tracked {
                Some(tracked) => self.store_lane(tracked, address, at, value, slow),
                None => address.plus(at).store_as(&mut self.b, value, skips_undo),
            }
            at += self.b.ty(value).bytes();
        }
        // A pack that has read this shadow found it all defined, so there is nothing to undo. The
        // exception is a pack that loads undefined values.
        let skips_undo = skips_undo || !self.packs_load_undefined();
        self.with_shadow(old, pointer, |this, shadow| this.fill(shadow, at, u64::MAX, skips_undo));
    }

    /// Whether a pack need not undo this store, because the work-item never reads the old contents.
    fn skips_undo(&self, inst: Value, pointer: Value) -> bool {
        self.only_object(pointer).is_some_and(|id| {
            match self.kernel.accesses.cluster_of(inst, id) {
                Some(cluster) => !self.plan.clusters[cluster].is_read,
                None => self.reuses_frame(),
            }
        })
    }

    fn reuses_frame(&self) -> bool {
        !self.plan.suspends
    }

    fn fill(&mut self, start: Address, bytes: u64, bits: u64, skips_undo: bool) {
        for (at, ty) in chunks(bytes) {
            let value = self.b.constant(ty, bits);
            start.plus(at).store_as(&mut self.b, value, skips_undo);
        }
    }

    /// Fills bytes with zeros, in a loop if they are many.
    fn clear(&mut self, start: Address, bytes: u64, skips_undo: bool) {
        const MAX_UNROLLED: u64 = 256;
        const STEP: u64 = 64;
        let looped = if bytes > MAX_UNROLLED { bytes / STEP * STEP } else { 0 };
        if looped > 0 {
            let (again, done, zero) = (self.b.new_block(), self.b.new_block(), self.word(0));
            self.b.jump(again, &[zero]);
            self.b.block = again;
            let step = self.b.function.add_param(again, Type::I64);
            let piece = Address(element(&mut self.b, start.0, step, STEP), start.1);
            self.fill(piece, STEP, 0, skips_undo);
            let next = self.b.binary_with(BinaryOp::Add, step, 1);
            let more = self.b.compare_with(Comparison::ULt, next, looped / STEP);
            self.b.branch(more, Edge { block: again, args: vec![next] }, done);
            self.b.block = done;
        }
        self.fill(start.plus(looped), bytes - looped, 0, skips_undo);
    }

    /// The bitwise OR of the values' origins, which is zero if all the values are defined.
    fn any_origin(&mut self, values: &[Lowered]) -> Value {
        let none = self.b.constant(Type::I32, 0);
        values.iter().fold(none, |any, it| self.b.binary(BinaryOp::Or, any, it.shadow.origin))
    }

    pub(crate) fn guard_defined(&mut self, values: &[Lowered], undefined: Block) {
        let origin = self.any_origin(values);
        let defined = self.b.compare_with(Comparison::Eq, origin, 0);
        self.guard(defined, undefined);
    }

    pub(crate) fn guard_bits(&mut self, shadow: Address, bytes: u64, undefined: Block) {
        for (at, ty) in chunks(bytes) {
            let bits = shadow.plus(at).load(&mut self.b, ty);
            let defined = self.b.compare_with(Comparison::Eq, bits, u64::MAX);
            self.guard(defined, undefined);
        }
    }

    /// Calls `emit` with the address of the definedness shadow that a pointer leads to. The emitted
    /// code is skipped for an object that has no shadow.
    pub(crate) fn with_shadow(
        &mut self,
        old: Value,
        pointer: &Lowered,
        emit: impl FnOnce(&mut Self, Address),
    ) {
        let (object, objects) = (pointer.descriptor(), &self.kernel.objects);
        let declared = self.only_object(old).map(|id| &objects.all[id]);
        let distance = declared.and_then(|declared| match declared.space {
            Space::Private => Some(objects.private_bytes),
            Space::Local => declared.bytes.map(local_stride),
            _ => None,
        });
        if let Some(distance) = distance {
            let shadow = self.address(old, pointer).plus(distance);
            return emit(self, shadow);
        }
        let done = self.b.new_block();
        let mut bits = match self.needs.shadowed(self.kernel, old) {
            Shadowed::Never => return,
            Shadowed::Always => self.fixed(object, field!(Descriptor.bits)),
            Shadowed::Maybe => {
                let bits = Address(object, field!(Descriptor.bits)).load(&mut self.b, Type::I64);
                let absent = self.b.compare_with(Comparison::Eq, bits, 0);
                self.skip_if(absent, done);
                bits
            }
        };
        if declared.is_none() {
            bits = self.absolute(object, bits);
        }
        let shadow = Address(self.b.binary(BinaryOp::Add, bits, pointer.value), 0);
        emit(self, shadow);
        self.join(done);
    }

    /// Begins a private variable's lifetime, and marks its contents as undefined.
    pub(crate) fn begin(&mut self, root: Root) {
        const MAX_INLINE: u64 = 4096;
        let (objects, variable) = (&self.kernel.objects, self.kernel.objects.of(root));
        let (Some(place), Some(bytes)) = (variable.place, variable.bytes) else { return };
        self.set_death_flag(root, false);
        let mut simple = self.b.boolean(false);
        if bytes <= MAX_INLINE {
            let shadow = Address(self.frame, (objects.private_bytes + place) as i32);
            self.clear(shadow, bytes, self.reuses_frame());
            let origins =
                Address(self.context, field!(Context.has_origins)).load(&mut self.b, Type::I64);
            simple = self.b.compare_with(Comparison::Eq, origins, 0);
        }
        self.unless(simple, |this| this.request(Request::Begin(objects.id(root)), &[]));
    }

    pub(crate) fn set_death_flag(&mut self, root: Root, dead: bool) {
        if let Some(flag) = self.kernel.objects.of(root).death_flag {
            self.fill(Address(self.frame, flag as i32), 1, dead.into(), self.reuses_frame());
        }
    }
}
