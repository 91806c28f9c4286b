//! A text form of functions, for developers.

use std::fmt::{Display, Formatter, Result};

use crate::{Function, Op, Value};

impl Function {
    fn operand_list(&self, values: &[Value]) -> String {
        let operand = |&value: &Value| match self[value].op {
            Op::Const(bits) => format!("{bits:#x}"),
            Op::Undef(_) => "undef".to_owned(),
            _ => value.to_string(),
        };
        values.iter().map(operand).collect::<Vec<_>>().join(", ")
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> Result {
        writeln!(out, "function {}", self.name)?;
        for (block, data) in &self.blocks {
            let cold = if data.cold { " cold" } else { "" };
            writeln!(out, "{block}({}){cold}:", self.operand_list(&data.params))?;
            for &value in &data.insts {
                let inst = &self[value];
                let args = self.operand_list(&inst.args);
                writeln!(out, "    {value}: {:?} = {:?} {args}", inst.ty, inst.op)?;
            }
            write!(out, "    {:?} {}", data.exit.kind, self.operand_list(&data.exit.args))?;
            for edge in &data.exit.edges {
                write!(out, " {}({})", edge.block, self.operand_list(&edge.args))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
