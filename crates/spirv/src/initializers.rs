//! Writes the initial contents of program-scope variables.

use clscope_ir::GlobalId;
use spirv::Op;

use crate::linker::{Linker, QualifiedId};
use crate::lower::{self, Constant};
use crate::types::Ty;
use crate::{Result, require};

impl<'a> Linker<'a> {
    pub fn initialise(&mut self, initializer: QualifiedId, global: GlobalId) -> Result<()> {
        let object = &self.objects[initializer.unit];
        let ty = object.ty(object.definition(initializer.id)?.word(0)?)?;
        require(ty.bytes <= self.module.globals[global].bytes, "an initializer is too large")?;
        self.write_constant(initializer, ty, global, 0)
    }

    fn write_constant(
        &mut self,
        item: QualifiedId,
        ty: &'a Ty,
        global: GlobalId,
        at: u64,
    ) -> Result<()> {
        self.spend(1)?;
        let object = &self.objects[item.unit];
        if let Some(bits) = object.integer(item.id) {
            return self.write_bits(global, at, bits, ty.bytes);
        }
        let inst = object.definition(item.id)?;
        match inst.op {
            Op::ConstantNull | Op::Undef => Ok(()),
            Op::ConstantComposite | Op::SpecConstantComposite => {
                (0..).zip(object.parts(inst)).try_for_each(|(index, &id)| {
                    let (offset, part) = ty.part(index)?;
                    self.write_constant(QualifiedId { id, ..item }, part, global, at + offset)
                })
            }
            _ => match lower::evaluate_constant(self, item)? {
                Constant::Bits(bits) => self.write_bits(global, at, bits, ty.bytes),
                Constant::Address(target, offset) => {
                    require(ty.bytes == 8, "an address does not fit its place")?;
                    let pointer = clscope_ir::PointerTarget { at, global: target, offset };
                    self.module.globals[global].pointers.push(pointer);
                    Ok(())
                }
            },
        }
    }

    fn write_bits(&mut self, global: GlobalId, at: u64, bits: u64, bytes: u64) -> Result<()> {
        require(bytes <= 8, "a constant does not fit its type")?;
        if bits == 0 {
            return Ok(());
        }
        let (end, length) = (at + bytes, self.module.globals[global].contents.len() as u64);
        self.spend(end.saturating_sub(length) / 64)?;
        let contents = &mut self.module.globals[global].contents;
        contents.resize(end.max(length) as usize, 0);
        contents[at as usize..end as usize].copy_from_slice(&bits.to_le_bytes()[..bytes as usize]);
        Ok(())
    }
}
