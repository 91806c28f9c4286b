//! Prints a pack's loads.

use clscope_ir::{Type, Value};

use crate::places::Places;
use crate::printer::Printer;
use crate::text::{Operand, Ty};

/// Up to this many elements apart, lanes are loaded with what lies between them.
const MAX_SKIPPED: i64 = 4;

impl Printer<'_> {
    pub(crate) fn load(
        &mut self,
        ty: Ty,
        address: Value,
        offset: i32,
        mask: Option<Value>,
    ) -> Operand {
        let stored = if ty.element == Type::Bool { ty.of(Type::I8) } else { ty };
        let loaded = if ty.is_vector() {
            let places = self.places(address, offset);
            let read = |this: &mut Self, places: &Places, mask: Option<&Operand>| {
                Some(this.read(stored, places, mask))
            };
            self.access(&places, stored.element.bytes() as i64, mask, read)
                .expect("a load has a result")
        } else {
            let pointer = self.pointer(address, offset);
            self.text.load(stored, &pointer)
        };
        self.text.cast("trunc", &loaded, ty.element)
    }

    pub(crate) fn read(&mut self, ty: Ty, places: &Places, mask: Option<&Operand>) -> Operand {
        let (bytes, zeros) = (ty.element.bytes(), ty.splat(0));
        let (step, align) = (bytes as i64, Ty::scalar(Type::I32).splat(1));
        match (places, mask) {
            (Places::Strided(first, stride), None) if *stride == step => self.text.load(ty, first),
            (Places::Strided(first, stride), None)
                if *stride != 0 && stride % step == 0 && (stride / step).abs() <= MAX_SKIPPED =>
            {
                self.read_spaced(ty, first, stride / step)
            }
            (Places::Strided(first, stride), Some(mask))
                if *stride == step && self.processor.masks(bytes) =>
            {
                let name = format!("masked.load.{}.p0", ty.suffix());
                self.text.intrinsic(&name, ty, &[first, &align, mask, &zeros])
            }
            _ if self.processor.gathers(bytes) => {
                let (pointers, all) = (self.pointers(places), ty.of(Type::Bool).splat(1));
                let name = format!("masked.gather.{}.{}", ty.suffix(), pointers.ty.suffix());
                self.text.intrinsic(&name, ty, &[&pointers, &align, mask.unwrap_or(&all), &zeros])
            }
            _ => self.each_pointer(places, mask).iter().enumerate().fold(
                zeros,
                |all, (lane, pointer)| {
                    let value = self.text.load(Ty::scalar(ty.element), pointer);
                    self.text.emit(ty, format_args!("insertelement {all}, {value}, i32 {lane}"))
                },
            ),
        }
    }

    /// Loads lanes that are `spacing` elements apart, and touches nothing beyond the outer two.
    fn read_spaced(&mut self, ty: Ty, first: &Operand, spacing: i64) -> Operand {
        let (lanes, bytes) = (ty.lanes as i64, ty.element.bytes() as i64);
        let (lowest, highest) = ((spacing * (lanes - 1)).min(0), (spacing * (lanes - 1)).max(0));
        let mut result = ty.splat(0);
        for piece in 0..spacing.abs() {
            let start = (lowest + piece * lanes).min(highest + 1 - lanes);
            let pointer = self.text.offset(first, start * bytes);
            let loaded = self.text.load(ty, &pointer);
            let source = |lane: usize| match lane as i64 * spacing - start {
                at if (0..lanes).contains(&at) => (lanes + at) as usize,
                _ => lane,
            };
            result = self.text.shuffle(&result, &loaded, ty.lanes, source);
        }
        result
    }
}
