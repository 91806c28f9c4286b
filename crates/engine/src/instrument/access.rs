//! The fast paths of loads and stores: bounds, alignment and definedness.

use clscope_ir::{Access, BinaryOp, Block, Comparison, Space, Type, Value};
use clscope_passes::Root;

use super::emit::Address;
use super::facts::{Level, Shadowed};
use super::{Instrumenter, Lowered};
use crate::abi::{Request, field};
use crate::kernel::local_stride;

/// Cuts a range into scalars, as wide as they can be.
pub(super) fn chunks(bytes: u64) -> impl Iterator<Item = (u64, Type)> {
    let chunk =
        move |at: u64| Some((at, Type::integer(1 << (bytes - at).checked_ilog2()?.min(3))?));
    std::iter::successors(chunk(0), move |&(at, ty)| chunk(at + ty.bytes()))
}

impl Instrumenter<'_> {
    pub(super) fn load(&mut self, inst: Value, access: Access) -> Vec<Lowered> {
        let old = self.kernel.function[inst].args[0];
        let (pointer, slow) = (self.get(old), self.cold_block());
        let ty = if access.ty == Type::Ptr { Type::I64 } else { access.ty };
        let offsets = (0..access.lanes).map(|lane| u64::from(lane) * ty.bytes());
        self.guard_place(old, &pointer, access, &[field!(Descriptor.readable)], slow);
        self.guard_defined(old, &pointer, access.bytes(), slow);
        let watch = self.watch(inst, old, &pointer, access, slow);
        offsets.clone().for_each(|at| self.record_read(watch, at, slow));
        let address = self.address(old, &pointer);
        let lanes: Vec<Value> = offsets.map(|at| address.plus(at).load(&mut self.b, ty)).collect();
        let lanes = self.merge_with_slow_path(inst, &lanes, slow, |this| {
            let operands = this.pointer_operands(old);
            this.request(Request::Load(access), &operands);
        });
        if access.ty == Type::Ptr {
            lanes.iter().map(|lane| self.look_up(lane)).collect()
        } else {
            lanes
        }
    }

    /// Joins the fast path's results, which are defined, with those of a request.
    pub(super) fn merge_with_slow_path(
        &mut self,
        inst: Value,
        fast: &[Value],
        slow: Block,
        request: impl FnOnce(&mut Self),
    ) -> Vec<Lowered> {
        let (level, done) = (self.facts.levels[inst], self.b.new_block());
        let jump = |this: &mut Self, results: Vec<Lowered>| {
            let mut args = Vec::new();
            for result in &results {
                args.push(result.value);
                this.pass_shadow(level, result, &mut args);
            }
            this.b.jump(done, &args);
        };
        let results = fast.iter().map(|&value| self.defined(value)).collect();
        jump(self, results);
        self.b.block = slow;
        request(self);
        let from_scratch =
            |(index, &like)| self.scalar_result(self.scratch(), index, self.b.ty(like));
        let results = (0..).zip(fast).map(from_scratch).collect();
        jump(self, results);
        self.b.block = done;
        let param = |&like: &Value| {
            let ty = self.b.ty(like);
            let value = self.b.function.add_param(done, ty);
            Lowered { shadow: self.shadow_params(done, level, ty), ..self.defined(value) }
        };
        fast.iter().map(param).collect()
    }

    pub(super) fn store(&mut self, inst: Value, access: Access) {
        let args = &self.kernel.function[inst].args;
        let lanes: Vec<Lowered> = args[1..].iter().map(|&lane| self.get(lane)).collect();
        lanes.iter().for_each(|lane| self.note_if_stray(lane));
        let (old, pointer) = (args[0], self.get(args[0]));
        let (slow, done) = (self.cold_block(), self.b.new_block());
        self.guard_place(old, &pointer, access, &[field!(Descriptor.writable)], slow);
        self.guard_operands(&lanes, slow);
        let watch = self.watch(inst, old, &pointer, access, slow);
        let address = self.address(old, &pointer);
        for (lane, at) in lanes.iter().zip((0..).step_by(access.ty.bytes() as usize)) {
            let value = self.stored_form(lane);
            self.record_write(watch, at, slow, |this| address.plus(at).store(&mut this.b, value));
        }
        self.with_shadow(old, &pointer, |this, shadow| {
            chunks(access.bytes())
                .for_each(|(at, ty)| shadow.plus(at).store_constant(&mut this.b, ty, u64::MAX));
        });
        self.b.jump(done, &[]);

        self.b.block = slow;
        let mut operands = self.pointer_operands(old);
        lanes.iter().for_each(|lane| operands.extend(self.scalar_operands(lane)));
        self.request(Request::Store(access), &operands);
        self.join(done);
    }

    pub(super) fn guard_operands(&mut self, operands: &[Lowered], slow: Block) {
        let none = self.b.constant(Type::I32, 0);
        let any =
            operands.iter().fold(none, |any, it| self.b.binary(BinaryOp::Or, any, it.shadow.taint));
        let defined = self.b.compare_with(Comparison::Eq, any, 0);
        self.guard(defined, slow);
    }

    /// `limits` are the fields of the descriptor that bound this kind of access.
    pub(super) fn guard_place(
        &mut self,
        old: Value,
        pointer: &Lowered,
        access: Access,
        limits: &[i32],
        slow: Block,
    ) {
        let allowed = self.b.boolean(self.plan.fast_paths);
        self.guard(allowed, slow);
        let defined = self.is_defined(pointer);
        self.guard(defined, slow);
        let only = self.only_object(old);
        let declared = only.map(|id| &self.kernel.objects.all[id]);
        let own = declared.filter(|object| matches!(object.space, Space::Private | Space::Local));
        for &limit in limits {
            let bytes = match own.and_then(|object| object.bytes) {
                Some(bytes) => self.word(bytes),
                None => self.fixed(pointer.descriptor(), limit),
            };
            self.guard_fits(pointer.value, access.bytes(), bytes, slow);
        }
        for window in &pointer.windows {
            let offset = self.b.binary(BinaryOp::Sub, pointer.value, window.start);
            self.guard_fits(offset, access.bytes(), window.bytes, slow);
        }
        if let Some(flag) = declared.and_then(|object| object.death_flag) {
            let dead = Address(self.frame, flag as i32).load(&mut self.b, Type::I8);
            let alive = self.b.compare_with(Comparison::Eq, dead, 0);
            self.guard(alive, slow);
        }
        let aligned_base = only.is_some_and(|id| self.plan.object(id).align >= access.align);
        let position = if aligned_base {
            pointer.value
        } else {
            self.address(old, pointer).value(&mut self.b)
        };
        let position = self.b.binary_with(BinaryOp::Sub, position, access.skew.into());
        if self.zero_bits(position, 8) < access.align.trailing_zeros() {
            let excess = self.b.binary_with(BinaryOp::And, position, (access.align - 1).into());
            let aligned = self.b.compare_with(Comparison::Eq, excess, 0);
            self.guard(aligned, slow);
        }
    }

    fn guard_fits(&mut self, offset: Value, bytes: u64, size: Value, slow: Block) {
        let size = self.b.binary_with(BinaryOp::UMax, size, bytes - 1);
        let starts = self.b.binary_with(BinaryOp::Sub, size, bytes - 1);
        if self.b.known(starts).is_some_and(|starts| self.upper_bound(offset, 10) < starts) {
            return;
        }
        let fits = self.b.compare(Comparison::ULt, offset, starts);
        self.guard(fits, slow);
    }

    pub(super) fn guard_defined(&mut self, old: Value, pointer: &Lowered, bytes: u64, slow: Block) {
        self.with_shadow(old, pointer, |this, shadow| {
            for (at, ty) in chunks(bytes) {
                let bits = shadow.plus(at).load(&mut this.b, ty);
                let defined = this.b.compare_with(Comparison::Eq, bits, u64::MAX);
                this.guard(defined, slow);
            }
        });
    }

    /// Emits code on the shadow of what a pointer points to, for when there is one.
    fn with_shadow(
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
        let mut bits = match self.facts.shadowed(self.kernel, old) {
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

    /// A variable comes to life, undefined.
    pub(super) fn begin(&mut self, root: Root) {
        const MOST_INLINE: u64 = 256;
        let (objects, variable) = (&self.kernel.objects, self.kernel.objects.of(root));
        let (Some(place), Some(bytes)) = (variable.place, variable.bytes) else { return };
        self.set_death_flag(root, false);
        let mut simple = self.b.boolean(false);
        if bytes <= MOST_INLINE {
            let shadow = Address(self.frame, (objects.private_bytes + place) as i32);
            chunks(bytes).for_each(|(at, ty)| shadow.plus(at).store_constant(&mut self.b, ty, 0));
            let origins =
                Address(self.context, field!(Context.has_origins)).load(&mut self.b, Type::I64);
            simple = self.b.compare_with(Comparison::Eq, origins, 0);
        }
        self.unless(simple, |this| this.request(Request::Begin(objects.id(root)), &[]));
    }

    pub(super) fn set_death_flag(&mut self, root: Root, dead: bool) {
        if let Some(flag) = self.kernel.objects.of(root).death_flag {
            Address(self.frame, flag as i32).store_constant(&mut self.b, Type::I8, dead.into());
        }
    }

    /// A request's result, with no shadow where it can have none.
    pub(super) fn result_of(
        &mut self,
        inst: Value,
        area: Address,
        index: u64,
        ty: Type,
    ) -> Lowered {
        let result = self.scalar_result(area, index, ty);
        if self.facts.levels[inst] == Level::Defined { self.defined(result.value) } else { result }
    }
}
