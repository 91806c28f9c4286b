//! The fast paths of loads that find undefined bits, and of undefined stores that have been reported.

use clscope_abi::{Repeat, field, origin};
use clscope_base::ObjectId;
use clscope_ir::{BinaryOp, Block, Comparison, Space, Type, Value};

use crate::access::chunks;
use crate::address::Address;
use crate::instrumenter::Instrumenter;
use crate::lowered::{Lowered, Shadow};
use crate::results::Merge;

impl Instrumenter<'_> {
    /// Whether this is pack code that keeps running after it loads an undefined value, so as to
    /// count the repeated uses of that value.
    pub(crate) fn packs_load_undefined(&self) -> bool {
        self.expects(Repeat::UndefinedStore) || self.expects(Repeat::Fault)
    }

    /// Emits a block that loads a value with its undefined bits. The block goes to `slow` if the
    /// bytes may differ in their origin.
    pub(crate) fn load_undefined(
        &mut self,
        merge: Merge,
        (object, descriptor): (ObjectId, Value),
        [data, shadow]: [Address; 2],
        slow: Block,
    ) -> Block {
        let is_expected = self.packs_load_undefined();
        let (resume, start) = (self.b.block, self.block_cold_unless(is_expected));
        self.b.block = start;
        let [none, own] =
            [0, self.origin_of(object)].map(|origin| self.b.constant(Type::I32, origin.into()));
        let (origin, is_only) = match self.kernel.objects.all[object].space {
            Space::Private | Space::Local => {
                let origins = Address(self.context, field!(Context.has_origins));
                let origins = origins.load(&mut self.b, Type::I64);
                (own, self.b.compare_with(Comparison::Eq, origins, 0))
            }
            _ => {
                let taints = self.taints(descriptor, shadow);
                self.origin_by_taints(taints, u64::from(merge.count) * merge.ty.bytes(), own)
            }
        };
        let next = self.block_cold_unless(is_expected);
        self.b.branch(is_only, next, slow);
        self.b.block = next;
        let mut lanes = Vec::new();
        for at in (0..u64::from(merge.count)).map(|lane| lane * merge.ty.bytes()) {
            let value = data.plus(at).load(&mut self.b, merge.ty);
            let defined = shadow.plus(at).load(&mut self.b, merge.ty.as_integer());
            let bits = self.b.not(defined);
            let any = self.b.compare_with(Comparison::Ne, bits, 0);
            let shadow = Shadow { origin: self.b.select(any, origin, none), bits: Some(bits) };
            lanes.push(Lowered { shadow, ..self.defined(value) });
        }
        self.leave_with(merge, &lanes);
        self.b.block = resume;
        start
    }

    fn taints(&mut self, descriptor: Value, shadow: Address) -> Address {
        let distance = self.fixed(descriptor, field!(Descriptor.to_taints));
        Address(self.b.binary(BinaryOp::Add, shadow.0, distance), shadow.1)
    }

    /// The origin that the first of these taints stands for, and whether the others are the same.
    fn origin_by_taints(&mut self, taints: Address, bytes: u64, own: Value) -> (Value, Value) {
        let first = taints.load(&mut self.b, Type::I8);
        let wide = self.b.resize(first, Type::I64, false);
        let repeated = self.b.binary_with(BinaryOp::Mul, wide, u64::from_ne_bytes([1; 8]));
        let is_same = |(at, ty)| {
            let found = taints.plus(at).load(&mut self.b, ty);
            let expected = self.b.resize(repeated, ty, false);
            self.b.compare(Comparison::Eq, found, expected)
        };
        let are_same: Vec<Value> = chunks(bytes).map(is_same).collect();
        let taint = self.b.resize(first, Type::I32, false);
        let tainted = self.b.binary_with(BinaryOp::Or, taint, origin::SHOWN.into());
        let is_clean = self.b.compare_with(Comparison::Eq, taint, 0);
        (self.b.select(is_clean, own, tainted), self.combine(BinaryOp::And, &are_same))
    }

    /// Emits a block that counts a repeated store of undefined lanes, and then passes their taint to
    /// `checked`. `origin` is the bitwise OR of their origins.
    pub(crate) fn repeat_undefined_store(
        &mut self,
        (lanes, origin): (&[Lowered], Value),
        checked: Block,
        slow: Block,
    ) -> Block {
        let detail = |this: &mut Self| {
            let has_another = |lane: &Lowered| {
                let is_undefined = this.b.compare_with(Comparison::Ne, lane.shadow.origin, 0);
                let differs = this.b.compare(Comparison::Ne, lane.shadow.origin, origin);
                this.b.binary(BinaryOp::And, is_undefined, differs)
            };
            let doubts: Vec<Value> = lanes.iter().map(has_another).collect();
            this.detail_unless(origin, &doubts)
        };
        self.repeat_or(slow, Repeat::UndefinedStore, detail, |this| {
            let slot = field!(Context.repeat_taints[this.latest_repeat_slot()]);
            let taint = Address(this.context, slot).load(&mut this.b, Type::I64);
            this.b.jump(checked, &[taint]);
        })
    }

    /// Gives the lanes that have just been stored their undefined bits and a taint, unless it is 0.
    pub(crate) fn taint_stored(
        &mut self,
        (old, pointer): (Value, &Lowered),
        lanes: &[Lowered],
        taint: Value,
    ) {
        let (tainted, done) =
            (self.block_cold_unless(self.expects(Repeat::UndefinedStore)), self.b.new_block());
        let is_clean = self.b.compare_with(Comparison::Eq, taint, 0);
        self.b.branch(is_clean, done, tainted);
        self.b.block = tainted;
        self.with_shadow(old, pointer, |this, shadow| {
            let (taints, mut at) = (this.taints(pointer.descriptor(), shadow), 0);
            for lane in lanes {
                let bits = this.undefined_bits(lane);
                let (defined, ty) = (this.b.not(bits), this.b.ty(bits));
                let taint = this.b.resize(taint, ty, false);
                shadow.plus(at).store_as(&mut this.b, defined, false);
                taints.plus(at).store_as(&mut this.b, taint, false);
                at += ty.bytes();
            }
        });
        self.join(done);
    }
}
