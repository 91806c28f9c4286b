//! Prints a pack's stores, and writes the log by which they are undone.

use clscope_abi::{Overwritten, field};
use clscope_ir::{BinaryOp, Function, Machine, Op, Type, Value};

use crate::places::Places;
use crate::printer::Printer;
use crate::text::{Operand, Ty, unaligned};

/// The most stores that are done as one, which is a limit on the size of their log entry.
const MAX_JOINED: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Store {
    address: Value,
    offset: i32,
    value: Value,
    ty: Type,
    mask: Option<Value>,
    is_logged: bool,
}

impl Store {
    pub fn of(function: &Function, inst: Value) -> Option<Store> {
        let (offset, is_logged) = match function[inst].op {
            Op::Machine(Machine::Store(offset)) => (offset, true),
            Op::Machine(Machine::UnloggedStore(offset)) => (offset, false),
            _ => return None,
        };
        let (&[address, value], mask) = function[inst].split_mask() else { return None };
        Some(Store { address, offset, value, ty: function[value].ty, mask, is_logged })
    }

    /// Whether this is like the earlier stores, and writes the next element.
    pub fn continues(self, earlier: &[Store]) -> bool {
        let next = |last: &Store| Store {
            offset: last.offset + last.ty.bytes() as i32,
            value: self.value,
            ..*last
        };
        earlier.len() < MAX_JOINED && earlier.last().map(next) == Some(self)
    }
}

impl Printer<'_> {
    /// Each of the stores must continue those before it.
    pub(crate) fn store(&mut self, stores: &[Store]) {
        let Some(&Store { address, offset, ty, mask, is_logged, .. }) = stores.first() else {
            return;
        };
        let stored = |it: &Store| {
            let value = self.get(it.value, self.lanes);
            if ty == Type::Bool { self.text.resize(&value, Type::I8) } else { value }
        };
        let (values, bytes): (Vec<Operand>, _) =
            (stores.iter().map(stored).collect(), ty.bytes() as i64);
        let (places, all_bytes) = (self.places(address, offset), bytes * values.len() as i64);
        let one = |this: &mut Self, value: &Operand, places: &Places, mask: Option<Value>| {
            if is_logged {
                this.log_old_contents(value.ty, places, mask);
            }
            this.write(value, places, mask);
        };
        let each = |this: &mut Self, places: &Places| {
            for (index, value) in (0..).zip(&values) {
                let places = this.moved(places, index * bytes);
                one(this, value, &places, mask);
            }
            None
        };
        let whole = |this: &mut Self, first: &Operand| {
            let joined = this.interleave(&values);
            one(this, &joined, &Places::Strided(first.clone(), bytes), None);
            None
        };
        self.access(&places, all_bytes, |this, places| match (places, mask) {
            (Places::Strided(first, stride), None) if *stride == all_bytes => whole(this, first),
            // A store under a mask is slow, even if the mask is full.
            (Places::Strided(first, stride), Some(mask)) if *stride == all_bytes => {
                let mask = this.get(mask, this.lanes);
                let is_full = this.text.all(&mask);
                this.either(&is_full, |this| whole(this, first), |this| each(this, places))
            }
            _ => each(this, places),
        });
    }

    pub(crate) fn accumulate(
        &mut self,
        how: BinaryOp,
        address: Value,
        value: Value,
        mask: Option<Value>,
    ) {
        let (places, values) = (self.places(address, 0), self.get(value, self.lanes));
        self.log_old_contents(values.ty, &places, mask);
        let mask = mask.map(|mask| self.get(mask, self.lanes));
        for (lane, pointer) in self.each_pointer(&places, mask.as_ref()).iter().enumerate() {
            let value = self.text.lane(&values, lane);
            let old = self.text.load(value.ty, pointer);
            let new = self.binary(how, &old, &value, None);
            self.text.store(&new, pointer);
        }
    }

    /// The first lane of each vector, then the second lane of each, and so on.
    fn interleave(&mut self, vectors: &[Operand]) -> Operand {
        let (count, lanes) = (vectors.len(), self.lanes);
        if count == 1 {
            return vectors[0].clone();
        }
        let [low, high] = [0, 2].map(|first| {
            let [a, b] = [first, first + 1].map(|index| &vectors[index.min(count - 1)]);
            self.text.shuffle(a, b, 2 * lanes, |lane| lane)
        });
        self.text.shuffle(&low, &high, count * lanes, |at| at % count * lanes + at / count)
    }

    fn write(&mut self, value: &Operand, places: &Places, mask: Option<Value>) {
        let mask = mask.map(|mask| self.get(mask, self.lanes));
        let mask = mask.as_ref();
        let (ty, bytes) = (value.ty, value.ty.element.bytes());
        let (void, align) = (Ty::scalar(Type::Void), unaligned());
        match (places, mask) {
            (Places::Strided(first, stride), None) if *stride == bytes as i64 => {
                self.text.store(value, first)
            }
            (Places::Strided(first, stride), Some(mask))
                if *stride == bytes as i64 && self.processor.masks(bytes) =>
            {
                let name = format!("masked.store.{}.p0", ty.suffix());
                self.text.intrinsic(&name, void, &[value, first, &align, mask]);
            }
            _ if self.processor.scatters(bytes) => {
                let (pointers, all) = (self.pointers(places), ty.of(Type::Bool).splat(1));
                let name = format!("masked.scatter.{}.{}", ty.suffix(), pointers.ty.suffix());
                self.text.intrinsic(&name, void, &[value, &pointers, &align, mask.unwrap_or(&all)]);
            }
            _ => {
                for (lane, pointer) in self.each_pointer(places, mask).iter().enumerate() {
                    let value = self.text.lane(value, lane);
                    self.text.store(&value, pointer);
                }
            }
        }
    }

    fn log_old_contents(&mut self, ty: Ty, places: &Places, mask: Option<Value>) {
        let [top_field, limit] =
            [field!(Context.undo_top), field!(Context.undo_limit)].map(|it| self.context(it));
        let [top, limit] = [&top_field, &limit].map(|field| self.text.load(field.ty, field));
        let has_room = self.text.compare("icmp ult", &top, &limit);
        self.abandon_unless(&has_room);
        let (bytes, lanes) = (ty.element.bytes() as u16, ty.lanes as u16);
        let (shape, pointers) = match (places, mask) {
            (Places::Strided(first, stride), None) if *stride == i64::from(bytes) => {
                (Overwritten { places: 1, bytes: bytes * lanes }, first.clone())
            }
            _ => (Overwritten { places: lanes, bytes }, self.pointers(places)),
        };
        let trailer = match mask {
            Some(mask) => {
                let mask = self.get(mask, self.lanes);
                let written = self.text.ballot(&mask);
                let written = self.text.resize(&written, Type::I64);
                self.text.binary_with("or", &written, shape.trailer(0))
            }
            None => Ty::scalar(Type::I64).splat(shape.trailer((1 << shape.places) - 1)),
        };
        let old = self.read(ty, places, mask);
        for (part, at) in
            [(old, 0), (pointers, shape.addresses_at()), (trailer, shape.trailer_at())]
        {
            let pointer = self.text.offset(&top, at as i64);
            self.text.store(&part, &pointer);
        }
        let top = self.text.offset(&top, shape.size() as i64);
        self.text.store(&top, &top_field);
    }
}
