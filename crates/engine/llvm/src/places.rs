//! Finds how the lanes of a load or store lie in memory.

use clscope_ir::{BinaryOp, Conversion, Machine, Op, Type, Value};

use crate::printer::Printer;
use crate::text::{Operand, Ty};

/// Where an access's lanes are.
pub(crate) enum Places {
    /// The first lane's pointer, and the bytes from each lane to the next.
    Strided(Operand, i64),
    /// A pointer, and a vector of `i32` offsets from it.
    Indexed(Operand, Operand),
    /// A vector of pointers.
    Scattered(Operand),
}

impl Printer<'_> {
    pub(crate) fn pointer(&mut self, address: Value, offset: i32) -> Operand {
        let address = self.get(address, self.ty(address).lanes);
        let pointer = self.text.cast("inttoptr", &address, Type::Ptr);
        self.text.offset(&pointer, offset.into())
    }

    pub(crate) fn places(&mut self, address: Value, offset: i32) -> Places {
        let inst = &self.function[address];
        match (&inst.op, &inst.args[..]) {
            _ if !self.varies[address] => Places::Strided(self.pointer(address, offset), 0),
            (&Op::Machine(Machine::Strided(stride)), &[first]) => {
                Places::Strided(self.pointer(first, offset), stride)
            }
            (Op::Binary(BinaryOp::Add), &[base, wide])
                if !self.varies[base]
                    && self.function[wide].op == Op::Convert(Conversion::SignExtend)
                    && let narrow = self.function[wide].args[0]
                    && self.function[narrow].ty == Type::I32 =>
            {
                Places::Indexed(self.pointer(base, offset), self.get(narrow, self.lanes))
            }
            _ => Places::Scattered(self.pointer(address, offset)),
        }
    }

    pub(crate) fn moved(&mut self, places: &Places, bytes: i64) -> Places {
        match places {
            Places::Strided(first, stride) => {
                Places::Strided(self.text.offset(first, bytes), *stride)
            }
            Places::Indexed(base, offsets) => {
                Places::Indexed(self.text.offset(base, bytes), offsets.clone())
            }
            Places::Scattered(pointers) => Places::Scattered(self.text.offset(pointers, bytes)),
        }
    }

    pub(crate) fn pointers(&mut self, places: &Places) -> Operand {
        let ty = Ty { element: Type::Ptr, lanes: self.lanes };
        let (base, offsets) = match places {
            Places::Strided(first, stride) => {
                let is_near = i32::try_from(stride.saturating_mul(self.lanes as i64)).is_ok();
                let offsets = ty.of(if is_near { Type::I32 } else { Type::I64 });
                (first, offsets.constant(|lane| stride.wrapping_mul(lane as i64) as u64))
            }
            Places::Indexed(base, offsets) => (base, offsets.clone()),
            Places::Scattered(pointers) => return pointers.clone(),
        };
        self.text.emit(ty, format_args!("getelementptr i8, {base}, {offsets}"))
    }

    /// A pointer for each lane. Those that are masked off point to scratch memory, which spares
    /// each lane a branch that the processor could not predict.
    pub(crate) fn each_pointer(&mut self, places: &Places, mask: Option<&Operand>) -> Vec<Operand> {
        let lanes = 0..self.lanes;
        match (places, mask) {
            (Places::Strided(first, stride), None) => lanes
                .map(|lane| self.text.offset(first, stride.wrapping_mul(lane as i64)))
                .collect(),
            (Places::Indexed(base, offsets), None) => {
                let pointer = |lane| {
                    let offset = self.text.lane(offsets, lane);
                    self.text.emit(base.ty, format_args!("getelementptr i8, {base}, {offset}"))
                };
                lanes.map(pointer).collect()
            }
            _ => {
                let mut pointers = self.pointers(places);
                if let Some(mask) = mask {
                    let scratch = self.text.broadcast(&self.scratch(), self.lanes);
                    pointers = self.text.select(mask, &pointers, &scratch);
                }
                lanes.map(|lane| self.text.lane(&pointers, lane)).collect()
            }
        }
    }

    /// Emits an access of `bytes` in each lane. Offsets that can't be proved to be adjacent often
    /// are, so the code tests for that, and has a form for each case.
    pub(crate) fn access(
        &mut self,
        places: &Places,
        bytes: i64,
        emit: impl Fn(&mut Self, &Places) -> Option<Operand>,
    ) -> Option<Operand> {
        let Places::Indexed(base, offsets) = places else { return emit(self, places) };
        let first = self.text.lane(offsets, 0);
        // Offsets that wrap around are not adjacent.
        let start = self.text.generic(
            "smin",
            &[&first, &first.ty.splat(i32::MAX as u64 - self.lanes as u64 * bytes as u64)],
        );
        let (start, ramp) = (
            self.text.broadcast(&start, self.lanes),
            offsets.ty.constant(|lane| lane as u64 * bytes as u64),
        );
        let expected = self.text.binary("add", &start, &ramp);
        let adjacent = self.text.compare("icmp eq", offsets, &expected);
        let are_adjacent = self.text.all(&adjacent);
        let plain = |this: &mut Self| {
            let first = this.text.emit(base.ty, format_args!("getelementptr i8, {base}, {first}"));
            emit(this, &Places::Strided(first, bytes))
        };
        self.either(&are_adjacent, plain, |this| emit(this, places))
    }
}
