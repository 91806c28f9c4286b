//! The fast paths of images, for one unfiltered texel of a plain format inside the image.

use clscope_abi::{Request, field};
use clscope_analysis::copy_unit;
use clscope_builtins::image::{FILTERS_OR_SCALES, PlainFormat};
use clscope_ir::{
    Access, BinaryOp, Block, Comparison, Conversion, ImageOp, Op, TexelKind, Type, UnaryOp, Value,
};

use crate::instrumenter::Instrumenter;
use crate::lowered::Lowered;
use crate::place::{Exits, Intent};

/// A texel as an access, in the same units in which the run-time checks it for races.
fn texel_access(format: PlainFormat) -> Access {
    let unit = copy_unit(8, Some(format.texel_bytes()));
    let ty = Type::integer(unit).expect("a unit is a scalar");
    Access::new(ty, (format.texel_bytes() / unit) as u32, 1)
}

impl Instrumenter<'_> {
    pub(crate) fn image(&mut self, inst: Value, op: ImageOp) -> Vec<Lowered> {
        let args = &self.kernel.function[inst].args;
        let (ty, count) = match op {
            ImageOp::Sample { texel, .. } | ImageOp::Read(texel) => {
                (if texel == TexelKind::Float { Type::F32 } else { Type::I32 }, 4)
            }
            ImageOp::Query(_) => (Type::I64, 1),
            ImageOp::Write(_) => (Type::Void, 0),
        };
        let (merge, slow) = (self.merge_for(inst, ty, count), self.cold_block());
        match self.only_object(args[0]).and_then(|id| self.plan.object(id).image) {
            Some(format) => {
                let results = self.image_inline(inst, op, format, slow);
                let results: Vec<_> =
                    results.iter().map(|&it| self.b.reinterpret(it, ty)).collect();
                self.leave_with_defined(merge, &results);
            }
            None => self.b.jump(slow, &[]),
        }
        self.b.block = slow;
        let operands = self.operands(args, |_| true);
        self.request(Request::Image(op), &operands);
        self.finish_with_answer(merge)
    }

    fn image_inline(
        &mut self,
        inst: Value,
        op: ImageOp,
        format: PlainFormat,
        slow: Block,
    ) -> Vec<Value> {
        let args = &self.kernel.function[inst].args;
        let (old, mut pointer) = (args[0], self.get(args[0]));
        let table = self.fixed(pointer.descriptor(), field!(Descriptor.image));
        let mut operands: Vec<Lowered> = args[1..].iter().map(|&arg| self.get(arg)).collect();
        match op {
            ImageOp::Query(property) => {
                return vec![self.fixed(table, field!(ImageTable.properties[property]))];
            }
            ImageOp::Sample { .. } => {
                let sampler = operands.remove(0).value;
                let special = self.b.binary_with(BinaryOp::And, sampler, FILTERS_OR_SCALES.into());
                let is_plain = self.b.compare_with(Comparison::Eq, special, 0);
                self.guard(is_plain, slow);
            }
            ImageOp::Read(_) | ImageOp::Write(_) => {}
        }
        let (coordinates, texel) = operands.split_at(3);
        self.guard_defined(coordinates, slow);
        for (axis, coordinate) in coordinates[..format.axes].iter().enumerate() {
            let index = self.texel_index(coordinate.value, axis < format.dimensions);
            let size = self.fixed(table, field!(ImageTable.sizes[axis]));
            let is_inside = self.b.compare(Comparison::ULt, index, size);
            self.guard(is_inside, slow);
            let pitch = match axis {
                0 => self.word(format.texel_bytes()),
                _ => self.fixed(table, field!(ImageTable.pitches[axis])),
            };
            let offset = self.b.binary(BinaryOp::Mul, index, pitch);
            pointer.value = self.b.binary(BinaryOp::Add, pointer.value, offset);
        }
        if texel.is_empty() {
            return self.read_texel(inst, old, &pointer, format, slow).into();
        }
        let stored: Vec<Lowered> = format.lanes.iter().map(|&lane| texel[lane].clone()).collect();
        self.guard_defined(&stored, slow);
        let texel = std::array::from_fn(|lane| self.b.reinterpret(texel[lane].value, Type::I32));
        let channels = format.encode(&mut self.b, texel);
        self.write_texel(inst, &pointer, texel_access(format), &channels, slow);
        Vec::new()
    }

    fn texel_index(&mut self, mut coordinate: Value, is_dimension: bool) -> Value {
        if self.b.ty(coordinate).is_float() {
            let rounding = if is_dimension { UnaryOp::Floor } else { UnaryOp::Nearest };
            let whole = self.b.unary(rounding, coordinate);
            coordinate = self.b.convert(Conversion::FloatToSigned, whole, Type::I32);
        }
        self.b.resize(coordinate, Type::I64, true)
    }

    fn read_texel(
        &mut self,
        inst: Value,
        old: Value,
        pointer: &Lowered,
        format: PlainFormat,
        slow: Block,
    ) -> [Value; 4] {
        let access = texel_access(format);
        self.guard_place(old, pointer, access, Intent::READ, Exits::only(slow));
        if let Some(tracked) = self.track_access(inst, old, pointer, access, slow) {
            let offsets = (0..access.bytes()).step_by(access.ty.bytes() as usize);
            offsets.for_each(|at| self.record_lane_read(tracked, at, access.ty, slow));
        }
        self.with_shadow(old, pointer, |this, it| this.guard_bits(it, access.bytes(), slow));
        let address = self.address(old, pointer);
        let ty = if access.ty == Type::I64 { Type::I32 } else { access.ty };
        let word = |at| {
            let word = address.plus(at).load(&mut self.b, ty);
            self.b.resize(word, Type::I32, false)
        };
        let words: Vec<Value> = (0..access.bytes()).step_by(4).map(word).collect();
        format.decode(&mut self.b, &words)
    }

    fn write_texel(
        &mut self,
        inst: Value,
        pointer: &Lowered,
        access: Access,
        channels: &[Value],
        slow: Block,
    ) {
        let old = self.kernel.function[inst].args[0];
        self.guard_place(old, pointer, access, Intent::WRITE, Exits::only(slow));
        let scalars = channels.chunks(channels.len() / access.lanes as usize);
        let scalars: Vec<_> = scalars.map(|it| self.b.emit(Op::Concat, it, access.ty)).collect();
        let tracked = self.track_access(inst, old, pointer, access, slow);
        self.write(inst, pointer, &scalars, tracked, slow);
    }
}
